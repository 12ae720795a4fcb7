/* Ed25519 identities. A signature is always on a labelled hash (hash.h), so one made for one
 * purpose serves no other. TLS signs with the same keys, but never a message of 32 bytes. */
#pragma once

#include "proto/crypto/crypto.h"

#define SIGNATURE_SIZE 64

struct identity {
    uint8_t key[KEY_SIZE]; /* public */
    uint8_t secret[64];    /* the seed, then the public key */
};

void identity_from_seed(struct identity *identity, const uint8_t seed[KEY_SIZE]);
/* Whether a public key is canonical and of prime order. */
bool identity_key_valid(const uint8_t key[KEY_SIZE]);

void sign_hash(uint8_t signature[SIGNATURE_SIZE], const struct identity *signer,
               const uint8_t hash[HASH_SIZE]);
bool sign_verify(const uint8_t signature[SIGNATURE_SIZE], const uint8_t key[KEY_SIZE],
                 const uint8_t hash[HASH_SIZE]) MUST_CHECK;
