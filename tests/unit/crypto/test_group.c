/* ristretto255: RFC 9496's values, libdecaf against libsodium, sums, and proofs of knowledge. */
#include "proto/base/mem.h"
#include "proto/crypto/knowledge.h"
#include "proto/crypto/msm.h"
#include "tests/unit/crypto/support.h"

static const uint8_t identity[POINT_SIZE];

static void assert_point(const point_t *point, const uint8_t expected[POINT_SIZE])
{
    uint8_t encoded[POINT_SIZE];
    point_encode(encoded, point);
    assert_memory_equal(encoded, expected, POINT_SIZE);
}

/* RFC 9496, A.1. */
static void multiples_of_the_base_are_as_published(void **state)
{
    (void)state;
    static const char *const multiples[] = {
        "e2f2ae0a6abc4e71a884a961c500515f58e30b6aa582dd8db6a65945e08d2d76",
        "6a493210f7499cd17fecb510ae0cea23a110e8d5b901f8acadd3095c73a3b919",
        "94741f5d5d52755ece4f23f044ee27d5d1ea1e2bd196b462166b16152a9d0259",
        "da80862773358b466ffadfe0b3293ab3d9fd53c5ea6c955358f568322daf6a57",
        "e882b131016b52c1d3337080187cf768423efccbb517bb495ab812c4160ff44e",
    };
    assert_hex(group_base, multiples[0]);
    for (size_t i = 0; i < COUNT_OF(multiples); i++) {
        uint8_t scalar[SCALAR_SIZE] = {(uint8_t)(i + 1)}, out[POINT_SIZE];
        assert_true(group_mul(out, scalar, group_base));
        assert_hex(out, multiples[i]);
    }
}

/* RFC 9496, A.2: some of each kind. */
static void published_bad_encodings_are_refused(void **state)
{
    (void)state;
    static const char *const encodings[] = {
        /* not canonical */
        "00ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
        "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "f3ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        /* negative */
        "0100000000000000000000000000000000000000000000000000000000000000",
        "01ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "ed57ffd8c914fb201471d1c3d245ce3c746fcbe63a3679d51b6a516ebebe0e20",
        /* x² is no square */
        "26948d35ca62e643e26a83177332e6b6afeb9d08e4268b650f1f5bbd8d81d371",
        "4eac077a713c57b4f4397629a4145982c661f48044dd3f96427d40b147d9742f",
        "de6a7b00deadc788eb6b6c8d20c0ae96c2f2019078fa604fee5b87d6e989ad7b",
        /* x·y is negative */
        "3eb858e78f5a7254d8c9731174a94f76755fd3941c0ac93735c07ba14579630e",
        "a45fdc55c76448c049a1ab33f17023edfb2be3581e9c7aade8a6125215e04220",
        "d483fe813c6ba647ebbfd3ec41adca1c6130c2beeee9d9bf065c8d151c5f396e",
        /* y is zero */
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    };
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        uint8_t point[POINT_SIZE];
        from_hex(point, sizeof point, encodings[i]);
        assert_false(group_valid(point));
    }
}

/* RFC 9496, A.3. */
static void the_map_to_the_group_is_as_published(void **state)
{
    (void)state;
    uint8_t wide[WIDE_HASH_SIZE], expected[POINT_SIZE];
    point_t point;
    from_hex(wide, sizeof wide,
             "5d1be09e3d0c82fc538112490e35701979d99e06ca3e2b5b54bffe8b4dc772c1"
             "4d98b696a1bbfb5ca32c436cc61c16563790306c79eaca7705668b47dffe5bb6");
    from_hex(expected, sizeof expected,
             "3066f82a1a747d45120d1740f14358531a8f04bbffe6a819f86dfe50f44a0a46");
    decaf_255_point_from_hash_uniform(&point, wide);
    assert_point(&point, expected);
}

static void hashes_become_the_same_points_and_scalars_as_in_libsodium(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 200; i++) {
        struct hasher hasher, for_point, for_scalar;
        uint8_t wide[WIDE_HASH_SIZE], expected[POINT_SIZE], encoded[SCALAR_SIZE];
        hasher_init(&hasher, "test", sizeof wide);
        hasher_add_u64(&hasher, i);
        for_point = for_scalar = hasher;
        hasher_final(&hasher, wide);

        point_t point;
        point_from_hasher(&point, &for_point);
        crypto_core_ristretto255_from_hash(expected, wide);
        assert_point(&point, expected);

        scalar_t scalar;
        scalar_from_hasher(&scalar, &for_scalar);
        scalar_encode(encoded, &scalar);
        crypto_core_ristretto255_scalar_reduce(expected, wide);
        assert_memory_equal(encoded, expected, SCALAR_SIZE);
    }
}

static void arithmetic_matches_libsodium(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        struct keypair a, b;
        uint8_t expected[POINT_SIZE], product[POINT_SIZE];
        assert_true(group_keypair(&a, group_base, test_rng));
        assert_true(group_keypair(&b, a.point, test_rng));
        assert_int_equal(crypto_scalarmult_ristretto255_base(expected, a.secret), 0);
        assert_memory_equal(a.point, expected, POINT_SIZE);
        assert_int_equal(crypto_scalarmult_ristretto255(expected, b.secret, a.point), 0);
        assert_memory_equal(b.point, expected, POINT_SIZE);
        assert_true(group_mul(product, b.secret, a.point));
        assert_memory_equal(product, expected, POINT_SIZE);

        point_t sum, addend;
        assert_true(point_decode(&sum, a.point) && point_decode(&addend, b.point));
        point_add(&sum, &sum, &addend);
        assert_int_equal(crypto_core_ristretto255_add(expected, a.point, b.point), 0);
        assert_point(&sum, expected);
    }
}

/* libsodium 1.0.18 ignores the top bit, which would give each point a second encoding. */
static void validity_matches_libsodium_and_the_top_bit_is_refused(void **state)
{
    (void)state;
    unsigned valid = 0;
    for (int i = 0; i < 4000; i++) {
        uint8_t point[POINT_SIZE];
        rng_fill(test_rng, point, sizeof point);
        point[31] |= 0x80;
        assert_false(group_valid(point));
        point[31] &= 0x7f;
        assert_int_equal(group_valid(point), crypto_core_ristretto255_is_valid_point(point));
        valid += group_valid(point);
    }
    assert_in_range(valid, 400, 600);
}

static void the_identity_goes_neither_in_nor_out(void **state)
{
    (void)state;
    struct keypair pair;
    uint8_t out[POINT_SIZE], one[SCALAR_SIZE] = {1}, zero[SCALAR_SIZE] = {0};
    assert_false(group_valid(identity));
    assert_false(group_keypair(&pair, identity, test_rng));
    assert_false(group_mul(out, one, identity));
    assert_false(group_mul(out, zero, group_base));
}

static void fill_zeros(struct rng *rng, void *out, size_t len)
{
    (void)rng;
    memset(out, 0, len);
}

static void a_secret_is_never_zero(void **state)
{
    (void)state;
    struct keypair pair;
    assert_true(group_keypair(&pair, group_base, &(struct rng){fill_zeros}));
    assert_true(group_valid(pair.point));
}

static void a_repeat_is_found_anywhere(void **state)
{
    (void)state;
    uint8_t points[6][POINT_SIZE], repeated[6][POINT_SIZE];
    random_points((uint8_t *)points, 6);
    assert_true(group_distinct(NULL, 0));
    assert_true(group_distinct((uint8_t *)points, 6));
    for (size_t i = 0; i < 6; i++)
        for (size_t j = 0; j < i; j++) {
            memcpy(repeated, points, sizeof points);
            memcpy(repeated[i], points[j], POINT_SIZE);
            assert_false(group_distinct((uint8_t *)repeated, 6));
        }
}

/* Mostly random, among scalars whose digits all vanish, all carry or lie at a window's edge. */
static void awkward_scalar(scalar_t *scalar, size_t index)
{
    static const uint8_t fills[] = {0x00, 0xff, 0x88, 0x77, 0x80, 0x11};
    size_t kind = index % 16;
    if (kind < COUNT_OF(fills)) {
        uint8_t bytes[SCALAR_SIZE];
        memset(bytes, fills[kind], sizeof bytes);
        bytes[31] &= 0x0f;
        assert_true(scalar_decode(scalar, bytes));
    } else if (kind == COUNT_OF(fills)) {
        scalar_negate(scalar, &SCALAR_ONE);
    } else {
        scalar_random(scalar, test_rng);
    }
}

static void sums_match_term_by_term_multiplication(void **state)
{
    (void)state;
    static const size_t counts[] = {
        0, 1, 2, 7, 31, 32, 33, MSM_PIPPENGER_MIN - 1, MSM_PIPPENGER_MIN, 700, 1500, 3500, 6200};
    size_t most = counts[COUNT_OF(counts) - 1], done = 0;
    point_t *points = points_new(most), total = POINT_IDENTITY, term;
    scalar_t *scalars = mem_new(most, sizeof *scalars);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (; done < counts[i]; done++) {
            awkward_scalar(&scalars[done], done + 1);
            points[done] = done % 50 == 20 ? POINT_IDENTITY : POINT_BASE;
            if (done % 3)
                point_add(&points[done], &points[done], &total);
            point_mul(&term, &scalars[done], &points[done]);
            point_add(&total, &total, &term);
        }
        uint8_t expected[POINT_SIZE];
        point_encode(expected, &total);
        msm_public(&term, scalars, points, done);
        assert_point(&term, expected);
        msm_secret(&term, scalars, points, done);
        assert_point(&term, expected);
    }
    free(scalars);
    free(points);
}

struct claim {
    uint8_t proof[KNOWLEDGE_PROOF_SIZE], context[HASH_SIZE], base[POINT_SIZE], point[POINT_SIZE];
};

static struct claim true_claim(void)
{
    struct claim claim;
    struct keypair pair;
    rng_fill(test_rng, claim.context, HASH_SIZE);
    random_points(claim.base, 1);
    assert_true(group_keypair(&pair, claim.base, test_rng));
    memcpy(claim.point, pair.point, POINT_SIZE);
    knowledge_prove(claim.proof, claim.context, claim.base, &pair, test_rng);
    return claim;
}

static bool accepted(const struct claim *claim)
{
    return knowledge_verify(claim->proof, claim->context, claim->base, claim->point);
}

static void a_proof_of_knowledge_fails_after_any_change(void **state)
{
    (void)state;
    const struct claim claim = true_claim();
    assert_true(accepted(&claim));
    for (size_t bit = 0; bit < 8 * sizeof claim; bit++) {
        struct claim changed = claim;
        flip_bit((uint8_t *)&changed, bit);
        assert_false(accepted(&changed));
    }
    for (size_t at = 0; at < KNOWLEDGE_PROOF_SIZE; at += SCALAR_SIZE) {
        struct claim changed = claim;
        add_group_order(changed.proof + at);
        assert_false(accepted(&changed));
    }
}

/* Both keep s·base + e·point as it was, so they pass unless e hashes the point and the base. */
static void a_proof_of_knowledge_does_not_carry_over_to_a_related_key(void **state)
{
    (void)state;
    struct claim shifted = true_claim(), rebased = true_claim();
    uint8_t *response = shifted.proof + SCALAR_SIZE;
    assert_int_equal(crypto_core_ristretto255_add(shifted.point, shifted.point, shifted.base), 0);
    crypto_core_ristretto255_scalar_sub(response, response, shifted.proof);
    assert_false(accepted(&shifted));

    uint8_t half[SCALAR_SIZE];
    response = rebased.proof + SCALAR_SIZE;
    assert_int_equal(crypto_core_ristretto255_scalar_invert(half, (uint8_t[SCALAR_SIZE]){2}), 0);
    assert_true(group_mul(rebased.base, half, rebased.base));
    crypto_core_ristretto255_scalar_add(response, response, response);
    assert_false(accepted(&rebased));
}

static void knowing_zero_proves_nothing(void **state)
{
    (void)state;
    struct claim claim = true_claim();
    knowledge_prove(claim.proof, claim.context, claim.base, &(struct keypair){0}, test_rng);
    memset(claim.point, 0, POINT_SIZE);
    assert_false(accepted(&claim));
}

static void repeated_randomness_does_not_repeat_a_nonce(void **state)
{
    (void)state;
    struct keypair pair;
    uint8_t nonces[2][SCALAR_SIZE];
    assert_true(group_keypair(&pair, group_base, test_rng));
    for (uint8_t i = 0; i < 2; i++) {
        uint8_t proof[KNOWLEDGE_PROOF_SIZE], context[HASH_SIZE] = {i};
        knowledge_prove(proof, context, group_base, &pair, &(struct rng){fill_zeros});
        assert_true(knowledge_verify(proof, context, group_base, pair.point));
        crypto_core_ristretto255_scalar_mul(nonces[i], proof, pair.secret);
        crypto_core_ristretto255_scalar_add(nonces[i], nonces[i], proof + SCALAR_SIZE);
    }
    assert_memory_not_equal(nonces[0], nonces[1], SCALAR_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multiples_of_the_base_are_as_published),
        cmocka_unit_test(published_bad_encodings_are_refused),
        cmocka_unit_test(the_map_to_the_group_is_as_published),
        cmocka_unit_test(hashes_become_the_same_points_and_scalars_as_in_libsodium),
        cmocka_unit_test(arithmetic_matches_libsodium),
        cmocka_unit_test(validity_matches_libsodium_and_the_top_bit_is_refused),
        cmocka_unit_test(the_identity_goes_neither_in_nor_out),
        cmocka_unit_test(a_secret_is_never_zero),
        cmocka_unit_test(a_repeat_is_found_anywhere),
        cmocka_unit_test(sums_match_term_by_term_multiplication),
        cmocka_unit_test(a_proof_of_knowledge_fails_after_any_change),
        cmocka_unit_test(a_proof_of_knowledge_does_not_carry_over_to_a_related_key),
        cmocka_unit_test(knowing_zero_proves_nothing),
        cmocka_unit_test(repeated_randomness_does_not_repeat_a_nonce),
    };
    return cmocka_run_group_tests(tests, start_crypto, NULL);
}
