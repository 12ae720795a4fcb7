/* AES-256 in CTR, GCM and GMAC, from Intel ipsec-mb or from OpenSSL: the bytes are the same.
 * A key is plain data, to be copied and wiped. Any number of threads may use one at once.
 * With ipsec-mb no call allocates or locks, but for a thread's first, or aes_thread_init(). */
#pragma once

#include <stdalign.h>

#include "proto/crypto/crypto.h"

#define AES_BLOCK 16
#define AES_NONCE_SIZE 12
#define AES_TAG_SIZE 16

struct aes_ctr_key {
    alignas(16) uint8_t opaque[240];
};

struct aes_gcm_key {
    alignas(64) uint8_t opaque[1024];
    uint8_t opaque_tail[256]; /* ipsec-mb 2.0 runs on into this */
};

const char *aes_backend_name(void);
void aes_thread_init(void);

void aes_ctr_set_key(struct aes_ctr_key *key, const uint8_t bytes[KEY_SIZE]);
/* XORs `len` bytes of a key stream into `bytes`, from `offset`, a multiple of AES_BLOCK.
 * Block i of a stream is AES(stream || i), each as 8 big-endian bytes. */
void aes_ctr_xor(const struct aes_ctr_key *key, uint64_t stream, uint64_t offset, uint8_t *bytes,
                 size_t len);

void aes_gcm_set_key(struct aes_gcm_key *key, const uint8_t bytes[KEY_SIZE]);
/* Writes `len` bytes of ciphertext and then the tag. `out` may be `plain`. */
void aes_gcm_seal(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                  const uint8_t *plain, size_t len, uint8_t *out);
/* `sealed` is `len` bytes of ciphertext and then the tag. `out` may be `sealed`; after a failure
 * it holds nothing to use. */
bool aes_gcm_open(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                  const uint8_t *sealed, size_t len, uint8_t *out) MUST_CHECK;

void aes_gmac(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
              const uint8_t *bytes, size_t len, uint8_t tag[AES_TAG_SIZE]);
bool aes_gmac_verify(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                     const uint8_t *bytes, size_t len, const uint8_t tag[AES_TAG_SIZE]) MUST_CHECK;
