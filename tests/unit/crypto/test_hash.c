/* Hashes, signatures and the request code. */
#include <openssl/evp.h>

#include "proto/crypto/hash.h"
#include "proto/crypto/request.h"
#include "proto/crypto/sign.h"
#include "tests/unit/crypto/support.h"

static void count_up(uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++)
        bytes[i] = (uint8_t)i;
}

/* RFC 7693, appendix A. It has no salt and no label, so it checks the call that hash.h is built on.
 */
static void blake2b_gives_the_published_value(void **state)
{
    (void)state;
    uint8_t out[64];
    crypto_generichash_blake2b_salt_personal(out, sizeof out, (const uint8_t *)"abc", 3, NULL, 0,
                                             NULL, NULL);
    assert_hex(out, "ba80a53f981c4d0d6a2797b69f12f6e94c212f14685ac4b74b12bb6fdbffa2d1"
                    "7d87c5392aab792dc252d5de4533cc9518d38aa8dbf1925ab92386edd4009923");
}

/* The values are from Python's hashlib.blake2b, with salt=b"tutti 1" and person=b"test". */
static void labelled_hashes_match_another_implementation(void **state)
{
    (void)state;
    uint8_t out[HASH_SIZE], input[KEY_SIZE + HASH_SIZE];
    hash_bytes(out, "test", "abc", 3);
    assert_hex(out, "1b6c0b9f1c65c7e9e9e2ca0494d0d6e37b161f32c99be4d0089d26a5038473c7");

    struct hasher hasher;
    hasher_init(&hasher, "test", HASH_SIZE);
    hasher_add(&hasher, "abc", 3);
    hasher_add(&hasher, NULL, 0);
    hasher_add_u64(&hasher, 258);
    hasher_final(&hasher, out);
    assert_hex(out, "8e72cf89a5689fe88d9c6ecbeeeb93f2ffd574e24b3e4b786806e5190e6d6242");

    count_up(input, sizeof input);
    kdf(out, 16, input, "test", input + KEY_SIZE);
    assert_hex(out, "48c5b00a516e76e5c3affcfb470712cf");
}

static void every_character_of_a_label_counts(void **state)
{
    (void)state;
    uint8_t one[HASH_SIZE], other[HASH_SIZE];
    hash_bytes(one, "sixteen letters!", "", 0);
    hash_bytes(other, "sixteen letters?", "", 0);
    assert_memory_not_equal(one, other, HASH_SIZE);
}

/* Aumasson and Bernstein, "SipHash: a fast short-input PRF", appendix A, in its bytes' order. */
static void siphash_gives_the_published_value(void **state)
{
    (void)state;
    uint8_t bytes[PRF_KEY_SIZE];
    count_up(bytes, sizeof bytes);
    assert_int_equal(prf(bytes, bytes, 15), __builtin_bswap64(0xa129ca6149be45e5));
}

static struct identity published_identity(void)
{
    uint8_t seed[KEY_SIZE];
    struct identity identity;
    from_hex(seed, sizeof seed, "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60");
    identity_from_seed(&identity, seed);
    return identity;
}

/* RFC 8032, section 7.1, test 1. None of its messages has the size of a hash. */
static void ed25519_gives_the_published_values(void **state)
{
    (void)state;
    struct identity identity = published_identity();
    uint8_t signature[SIGNATURE_SIZE];
    assert_hex(identity.key, "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a");
    crypto_sign_detached(signature, NULL, (const uint8_t *)"", 0, identity.secret);
    assert_hex(signature, "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
                          "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b");
}

static void signatures_match_openssl(void **state)
{
    (void)state;
    struct identity identity = published_identity();
    uint8_t hash[HASH_SIZE], ours[SIGNATURE_SIZE], theirs[SIGNATURE_SIZE];
    size_t len = sizeof theirs;
    rng_fill(test_rng, hash, sizeof hash);
    sign_hash(ours, &identity, hash);

    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, identity.secret, KEY_SIZE);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    assert_int_equal(EVP_DigestSignInit(context, NULL, NULL, NULL, key), 1);
    assert_int_equal(EVP_DigestSign(context, theirs, &len, hash, sizeof hash), 1);
    assert_memory_equal(ours, theirs, SIGNATURE_SIZE);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
}

static void a_signature_fails_after_any_change(void **state)
{
    (void)state;
    struct identity identity = published_identity();
    uint8_t all[SIGNATURE_SIZE + KEY_SIZE + HASH_SIZE] = {0};
    uint8_t *key = all + SIGNATURE_SIZE, *hash = key + KEY_SIZE;
    memcpy(key, identity.key, KEY_SIZE);
    sign_hash(all, &identity, hash);
    for (size_t bit = 0; bit < 8 * sizeof all; bit++) {
        flip_bit(all, bit);
        assert_false(sign_verify(all, key, hash));
        flip_bit(all, bit);
    }
    assert_true(sign_verify(all, key, hash));
    add_group_order(all + POINT_SIZE);
    assert_false(sign_verify(all, key, hash));
}

static void identity_keys_of_small_order_are_refused(void **state)
{
    (void)state;
    struct identity identity = published_identity();
    uint8_t neutral[KEY_SIZE] = {1}, of_order_four[KEY_SIZE] = {0}, mixed[KEY_SIZE];
    assert_int_equal(crypto_core_ed25519_add(mixed, identity.key, of_order_four), 0);
    assert_true(identity_key_valid(identity.key));
    assert_false(identity_key_valid(neutral));
    assert_false(identity_key_valid(of_order_four));
    assert_false(identity_key_valid(mixed));
}

#define ROUNDS 20000

static const uint8_t slot_key[PRF_KEY_SIZE] = {42};

/* So of the 255 ways to change a request, 15 pass and 240 are noticed: exactly 16 in 17. */
static void each_round_has_sixteen_code_words(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 2000; round++) {
        unsigned words = 0;
        for (unsigned byte = 0; byte < 256; byte++)
            words += request_decode(slot_key, round, (uint8_t)byte) != REQUEST_CLASSES;
        assert_int_equal(words, REQUEST_CLASSES);
        for (unsigned v = 0; v < REQUEST_CLASSES; v++)
            assert_int_equal(request_decode(slot_key, round, request_encode(slot_key, round, v)),
                             v);
    }
}

/* The ranges in these two are five standard deviations either way. */
static void no_change_to_a_request_passes_more_than_once_in_seventeen(void **state)
{
    (void)state;
    for (unsigned change = 1; change < 256; change++) {
        unsigned passed = 0;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint8_t sent = request_encode(slot_key, round, change % REQUEST_CLASSES);
            passed += request_decode(slot_key, round, sent ^ change) != REQUEST_CLASSES;
        }
        assert_in_range(passed, ROUNDS / 17 - 166, ROUNDS / 17 + 166);
    }
}

static void a_request_is_uniform_whatever_its_class(void **state)
{
    (void)state;
    for (unsigned v = 0; v < REQUEST_CLASSES; v++) {
        unsigned seen[256] = {0};
        for (uint64_t round = 0; round < ROUNDS; round++)
            seen[request_encode(slot_key, round, v)]++;
        for (size_t byte = 0; byte < COUNT_OF(seen); byte++)
            assert_in_range(seen[byte], ROUNDS / 256 - 44, ROUNDS / 256 + 44);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blake2b_gives_the_published_value),
        cmocka_unit_test(labelled_hashes_match_another_implementation),
        cmocka_unit_test(every_character_of_a_label_counts),
        cmocka_unit_test(siphash_gives_the_published_value),
        cmocka_unit_test(ed25519_gives_the_published_values),
        cmocka_unit_test(signatures_match_openssl),
        cmocka_unit_test(a_signature_fails_after_any_change),
        cmocka_unit_test(identity_keys_of_small_order_are_refused),
        cmocka_unit_test(each_round_has_sixteen_code_words),
        cmocka_unit_test(no_change_to_a_request_passes_more_than_once_in_seventeen),
        cmocka_unit_test(a_request_is_uniform_whatever_its_class),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
