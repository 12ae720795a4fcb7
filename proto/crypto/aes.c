/* The part of aes.h that both back ends share. */
#include "proto/crypto/aes.h"

#include <sodium.h>

bool aes_gmac_verify(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                     const uint8_t *bytes, size_t len, const uint8_t tag[AES_TAG_SIZE])
{
    uint8_t expected[AES_TAG_SIZE];
    aes_gmac(key, nonce, bytes, len, expected);
    return crypto_verify_16(expected, tag) == 0;
}
