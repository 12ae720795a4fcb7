/* Schnorr's proof that one knows the secret of a point, bound to a context. */
#pragma once

#include "proto/crypto/group.h"

#define KNOWLEDGE_PROOF_SIZE 64

/* `pair` was made on `base`. */
void knowledge_prove(uint8_t proof[KNOWLEDGE_PROOF_SIZE], const uint8_t context[HASH_SIZE],
                     const uint8_t base[POINT_SIZE], const struct keypair *pair, struct rng *rng);
/* Also fails if `base` or `point` is not valid. */
bool knowledge_verify(const uint8_t proof[KNOWLEDGE_PROOF_SIZE], const uint8_t context[HASH_SIZE],
                      const uint8_t base[POINT_SIZE], const uint8_t point[POINT_SIZE]) MUST_CHECK;
