#include "proto/crypto/sign.h"

#include <sodium.h>

void identity_from_seed(struct identity *identity, const uint8_t seed[KEY_SIZE])
{
    crypto_sign_seed_keypair(identity->key, identity->secret, seed);
}

bool identity_key_valid(const uint8_t key[KEY_SIZE])
{
    return crypto_core_ed25519_is_valid_point(key) == 1;
}

void sign_hash(uint8_t signature[SIGNATURE_SIZE], const struct identity *signer,
               const uint8_t hash[HASH_SIZE])
{
    crypto_sign_detached(signature, NULL, hash, HASH_SIZE, signer->secret);
}

bool sign_verify(const uint8_t signature[SIGNATURE_SIZE], const uint8_t key[KEY_SIZE],
                 const uint8_t hash[HASH_SIZE])
{
    return crypto_sign_verify_detached(signature, hash, HASH_SIZE, key) == 0;
}
