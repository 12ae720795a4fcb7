/* aes.h, on the back end that the build chose and on a renamed copy of the OpenSSL one. Both must
 * give published values, and the same bytes as each other. */
#include <openssl/evp.h>
#include <pthread.h>

#include "proto/base/bytes.h"
#include "proto/base/mem.h"
#include "proto/crypto/aes.h"
#include "tests/unit/crypto/support.h"

#define LEN_MAX 2100

#define OPERATIONS(X) X(ctr_set_key) X(ctr_xor) X(gcm_set_key) X(gcm_seal) X(gcm_open) X(gmac)
#define DECLARE_COPY(name) __typeof__(aes_##name) openssl_##name;
#define FIELD(name) __typeof__(aes_##name) *(name);
#define CHOSEN(name) aes_##name,
#define COPY(name) openssl_##name,

OPERATIONS(DECLARE_COPY)
bool openssl_start(struct error *err);

static const struct backend {
    OPERATIONS(FIELD)
} backends[] = {{OPERATIONS(CHOSEN)}, {OPERATIONS(COPY)}};
static const struct backend *const backends_end = backends + COUNT_OF(backends);

static int start_both(void **state)
{
    return openssl_start(NULL) ? start_crypto(state) : -1;
}

/* CTR as aes.h defines it, one block at a time. */
static void plain_ctr(const uint8_t key[KEY_SIZE], uint64_t stream, uint64_t block, uint8_t *bytes,
                      size_t len)
{
    EVP_CIPHER_CTX *ecb = EVP_CIPHER_CTX_new();
    assert_true(EVP_EncryptInit_ex(ecb, EVP_aes_256_ecb(), NULL, key, NULL));
    for (size_t at = 0; at < len; at += AES_BLOCK) {
        uint8_t counter[AES_BLOCK], pad[2 * AES_BLOCK];
        int written;
        bytes_store(counter, 8, stream);
        bytes_store(counter + 8, 8, block++);
        assert_true(EVP_EncryptUpdate(ecb, pad, &written, counter, sizeof counter));
        for (size_t i = 0; i < MIN(AES_BLOCK, len - at); i++)
            bytes[at + i] ^= pad[i];
    }
    EVP_CIPHER_CTX_free(ecb);
}

/* NIST SP 800-38A, F.5.5. Its counter is beyond any offset, so it checks the definition above. */
static void the_definition_of_ctr_gives_the_published_value(void **state)
{
    (void)state;
    uint8_t key[KEY_SIZE], text[32];
    from_hex(key, sizeof key, "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4");
    from_hex(text, sizeof text, "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51");
    plain_ctr(key, 0xf0f1f2f3f4f5f6f7, 0xf8f9fafbfcfdfeff, text, sizeof text);
    assert_hex(text, "601ec313775789a5b7a7f504bbf3d228f443e3ca4d62b59aca84e990cacaf5c5");
}

static void ctr_gives_published_values(void **state)
{
    (void)state;
    for (const struct backend *aes = backends; aes < backends_end; aes++) {
        struct aes_ctr_key key;
        uint8_t blocks[48] = {0}, block[16] = {0};
        aes->ctr_set_key(&key, (const uint8_t[KEY_SIZE]){0});
        /* McGrew and Viega, "The Galois/Counter Mode of Operation", case 14: H, E(Y0), E(Y1). */
        aes->ctr_xor(&key, 0, 0, blocks, sizeof blocks);
        assert_hex(blocks, "dc95c078a2408989ad48a21492842087530f8afbc74536b9a963b4f1c4cb738b"
                           "cea7403d4d606b6e074ec5d3baf39d18");
        /* NIST AESAVS, VarTxt for 256 bits, the first value. */
        aes->ctr_xor(&key, UINT64_C(1) << 63, 0, block, sizeof block);
        assert_hex(block, "ddc6bf790c15760d8d9aeb6f9a75fd4e");
    }
}

static void check_ctr(uint64_t block, size_t len)
{
    uint8_t secret[KEY_SIZE];
    uint64_t stream = rng_u64(test_rng);
    size_t size = len + AES_BLOCK; /* what follows must stay as it is */
    uint8_t *plain = mem_new(1, size);
    rng_fill(test_rng, secret, sizeof secret);
    rng_fill(test_rng, plain, size);
    uint8_t *expected = mem_copy(plain, size);
    plain_ctr(secret, stream, block, expected, len);
    for (const struct backend *aes = backends; aes < backends_end; aes++) {
        struct aes_ctr_key key;
        uint8_t *text = mem_copy(plain, size);
        aes->ctr_set_key(&key, secret);
        aes->ctr_xor(&key, stream, block * AES_BLOCK, text, len);
        assert_memory_equal(text, expected, size);
        free(text);
    }
    free(expected);
    free(plain);
}

static void ctr_follows_its_definition_at_every_length(void **state)
{
    (void)state;
    for (size_t len = 0; len <= LEN_MAX; len++)
        check_ctr(rng_u64(test_rng) >> 8, len);
    check_ctr(3, (1 << 20) + 5);
}

static void ctr_carries_out_of_every_byte_of_its_counter(void **state)
{
    (void)state;
    for (unsigned bits = 8; bits <= 56; bits += 8)
        for (uint64_t before = 0; before <= 70; before++) {
            check_ctr((UINT64_C(1) << bits) - before, before * AES_BLOCK + 1);
            check_ctr((UINT64_C(3) << bits) - before, LEN_MAX);
        }
}

static void *pad_in_thread(void *pad)
{
    struct aes_ctr_key key;
    aes_ctr_set_key(&key, (const uint8_t[KEY_SIZE]){7});
    for (int i = 0; i < 2001; i++)
        aes_ctr_xor(&key, 1, 0, pad, LEN_MAX);
    return NULL;
}

static void ctr_works_in_many_threads(void **state)
{
    (void)state;
    static uint8_t pads[4][LEN_MAX], expected[LEN_MAX];
    pthread_t threads[COUNT_OF(pads)];
    plain_ctr((const uint8_t[KEY_SIZE]){7}, 1, 0, expected, LEN_MAX);
    for (size_t i = 0; i < COUNT_OF(pads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, pad_in_thread, pads[i]), 0);
    for (size_t i = 0; i < COUNT_OF(pads); i++) {
        pthread_join(threads[i], NULL);
        assert_memory_equal(pads[i], expected, LEN_MAX);
    }
}

struct vector {
    const char *key, *nonce, *text, *result;
};

struct sample {
    struct aes_gcm_key key;
    uint8_t nonce[AES_NONCE_SIZE], text[128];
    size_t len;
};

static void load(struct sample *sample, const struct backend *aes, const struct vector *vector)
{
    uint8_t secret[KEY_SIZE];
    from_hex(secret, sizeof secret, vector->key);
    aes->gcm_set_key(&sample->key, secret);
    from_hex(sample->nonce, sizeof sample->nonce, vector->nonce);
    sample->len = from_hex(sample->text, sizeof sample->text, vector->text);
}

#define ZERO_KEY "0000000000000000000000000000000000000000000000000000000000000000"

/* McGrew and Viega, cases 13 to 15. */
static const struct vector gcm_vectors[] = {
    {ZERO_KEY, "000000000000000000000000", "", "530f8afbc74536b9a963b4f1c4cb738b"},
    {ZERO_KEY, "000000000000000000000000", "00000000000000000000000000000000",
     "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"},
    {"feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308", "cafebabefacedbaddecaf888",
     "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
     "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b391aafd255",
     "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
     "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662898015ad"
     "b094dac5d93471bdec1a502270e3cc6c"},
};

/* IEEE 802.1AE (MACsec) test vectors: authentication of a 54-byte packet with GCM-AES-256. */
static const struct vector gmac_vector = {
    "e3c08a8f06c6e3ad95a70557b23f75483ce33021a9c72b7025666204c69c0b72", "12153524c0895e81b2c28465",
    "d609b1f056637a0d46df998d88e5222ab2c2846512153524c0895e8108000f101112131415161718"
    "191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f30313233340001",
    "2f0bc5af409e06d609ea8b7d0fa5ea50"};

static void gcm_and_gmac_give_published_values(void **state)
{
    (void)state;
    for (const struct backend *aes = backends; aes < backends_end; aes++) {
        struct sample s;
        uint8_t out[sizeof s.text];
        for (size_t i = 0; i < COUNT_OF(gcm_vectors); i++) {
            load(&s, aes, &gcm_vectors[i]);
            aes->gcm_seal(&s.key, s.nonce, s.text, s.len, out);
            assert_hex(out, gcm_vectors[i].result);
        }
        load(&s, aes, &gmac_vector);
        aes->gmac(&s.key, s.nonce, s.text, s.len, out);
        assert_hex(out, gmac_vector.result);
    }
}

static void back_ends_agree_on_gcm_and_gmac_at_every_length(void **state)
{
    (void)state;
    for (size_t len = 0; len <= LEN_MAX; len++) {
        uint8_t secret[KEY_SIZE], nonce[AES_NONCE_SIZE], plain[LEN_MAX];
        uint8_t sealed[2][LEN_MAX + AES_TAG_SIZE], tags[2][AES_TAG_SIZE];
        struct aes_gcm_key keys[2];
        rng_fill(test_rng, secret, sizeof secret);
        rng_fill(test_rng, nonce, sizeof nonce);
        rng_fill(test_rng, plain, len);
        for (size_t i = 0; i < 2; i++) {
            struct aes_gcm_key original;
            backends[i].gcm_set_key(&original, secret);
            keys[i] = original;
            mem_wipe(&original, sizeof original);
            memcpy(sealed[i], plain, len);
            backends[i].gcm_seal(&keys[i], nonce, sealed[i], len, sealed[i]);
            backends[i].gmac(&keys[i], nonce, plain, len, tags[i]);
        }
        assert_memory_equal(sealed[0], sealed[1], len + AES_TAG_SIZE);
        assert_memory_equal(tags[0], tags[1], AES_TAG_SIZE);
        for (size_t i = 0; i < 2; i++) {
            assert_true(backends[i].gcm_open(&keys[i], nonce, sealed[i], len, sealed[i]));
            assert_memory_equal(sealed[i], plain, len);
        }
    }
}

static void gcm_refuses_any_changed_bit_and_leaves_no_plaintext(void **state)
{
    (void)state;
    for (const struct backend *aes = backends; aes < backends_end; aes++) {
        struct sample s;
        uint8_t sealed[sizeof s.text], out[sizeof s.text], zeros[sizeof s.text] = {0};
        load(&s, aes, &gcm_vectors[2]);
        aes->gcm_seal(&s.key, s.nonce, s.text, s.len, sealed);
        for (size_t bit = 0; bit < 8 * (s.len + AES_TAG_SIZE); bit++) {
            flip_bit(sealed, bit);
            assert_false(aes->gcm_open(&s.key, s.nonce, sealed, s.len, out));
            assert_memory_equal(out, zeros, s.len);
            flip_bit(sealed, bit);
        }
        assert_true(aes->gcm_open(&s.key, s.nonce, sealed, s.len, out));
        flip_bit(s.nonce, 0);
        assert_false(aes->gcm_open(&s.key, s.nonce, sealed, s.len, out));
    }
}

static void gmac_refuses_any_changed_bit(void **state)
{
    (void)state;
    struct sample s;
    load(&s, backends, &gmac_vector);
    uint8_t *tag = s.text + s.len;
    aes_gmac(&s.key, s.nonce, s.text, s.len, tag);
    for (size_t bit = 0; bit < 8 * (s.len + AES_TAG_SIZE); bit++) {
        flip_bit(s.text, bit);
        assert_false(aes_gmac_verify(&s.key, s.nonce, s.text, s.len, tag));
        flip_bit(s.text, bit);
    }
    assert_true(aes_gmac_verify(&s.key, s.nonce, s.text, s.len, tag));
    assert_false(aes_gmac_verify(&s.key, s.nonce, s.text, s.len - 1, tag));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_definition_of_ctr_gives_the_published_value),
        cmocka_unit_test(ctr_gives_published_values),
        cmocka_unit_test(ctr_follows_its_definition_at_every_length),
        cmocka_unit_test(ctr_carries_out_of_every_byte_of_its_counter),
        cmocka_unit_test(ctr_works_in_many_threads),
        cmocka_unit_test(gcm_and_gmac_give_published_values),
        cmocka_unit_test(back_ends_agree_on_gcm_and_gmac_at_every_length),
        cmocka_unit_test(gcm_refuses_any_changed_bit_and_leaves_no_plaintext),
        cmocka_unit_test(gmac_refuses_any_changed_bit),
    };
    return cmocka_run_group_tests(tests, start_both, NULL);
}
