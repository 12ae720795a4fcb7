/* Sizes that all the cryptography shares, and its start-up. */
#pragma once

#include "proto/base/error.h"

#define KEY_SIZE 32 /* any secret or public key */
#define HASH_SIZE 32

/* Call once, before any other function of proto/ and before starting a thread. */
bool crypto_init(struct error *err) MUST_CHECK;
