/* A request is a size class `v` under a one-time code: a·v ⊕ b in GF(2^8), with a ≠ 0 and b drawn
 * from the slot's key for each round. To anyone else the byte is uniform, and a change to it is
 * noticed 16 times in 17. Neither direction branches on the key or the class. */
#pragma once

#include "proto/crypto/hash.h"

#define REQUEST_CLASSES 16

uint8_t request_encode(const uint8_t key[PRF_KEY_SIZE], uint64_t round, unsigned size_class);
/* The class, or REQUEST_CLASSES if the byte is no code word. */
unsigned request_decode(const uint8_t key[PRF_KEY_SIZE], uint64_t round, uint8_t byte);
