/* Ballots, their tally, and the proof with which a secret is opened. */
#include "proto/crypto/ballot.h"
#include "proto/crypto/curve.h"
#include "tests/unit/crypto/support.h"

#define GUARDS 3
#define MEMBERS 4

static struct keypair guards[GUARDS], owner, stranger;
static uint8_t guard_points[GUARDS * POINT_SIZE], base[POINT_SIZE];
static struct ballot_terms terms = {{1}, guard_points, GUARDS, base, owner.point};

static int make_keys(void **state)
{
    int failed = start_crypto(state);
    random_points(base, 1);
    for (size_t i = 0; i < GUARDS; i++) {
        failed |= !group_keypair(&guards[i], group_base, test_rng);
        memcpy(guard_points + i * POINT_SIZE, guards[i].point, POINT_SIZE);
    }
    return failed || !group_keypair(&owner, base, test_rng) ||
           !group_keypair(&stranger, base, test_rng);
}

static void cast(uint8_t *ballot, bool as_owner, const struct keypair *pair, uint64_t vote)
{
    assert_true(ballot_make(ballot, &terms, 0 - (uint64_t)as_owner, pair->secret, vote, test_rng));
}

static void only_the_owners_vote_counts(void **state)
{
    (void)state;
    static const uint64_t votes[] = {0, 1, 77, 1000, 1001};
    for (size_t i = 0; i < COUNT_OF(votes); i++) {
        uint8_t ballots[MEMBERS * BALLOT_SIZE], sum[BALLOT_SUM_SIZE], shares[GUARDS * POINT_SIZE];
        for (size_t j = 0; j < MEMBERS; j++) {
            bool owns = j == i % MEMBERS;
            cast(ballots + j * BALLOT_SIZE, owns, owns ? &owner : &stranger, owns ? votes[i] : 5);
            assert_true(ballot_verify(ballots + j * BALLOT_SIZE, &terms));
        }
        assert_true(ballot_sum(sum, ballots, MEMBERS));
        for (size_t j = 0; j < GUARDS; j++)
            assert_true(group_mul(shares + j * POINT_SIZE, guards[j].secret, sum));
        assert_int_equal(ballot_tally(sum, shares, GUARDS, 1000), votes[i] > 1000 ? 0 : votes[i]);
        assert_true(ballot_tally_is(sum, shares, GUARDS, votes[i]));
        assert_false(ballot_tally_is(sum, shares, GUARDS, votes[i] + 1));
        assert_false(ballot_tally_is(sum, shares, GUARDS - 1, votes[i]));
    }
}

static void a_stranger_cannot_vote(void **state)
{
    (void)state;
    uint8_t ballot[BALLOT_SIZE];
    cast(ballot, true, &stranger, 1);
    assert_false(ballot_verify(ballot, &terms));
}

/* Replaces each 32-byte element by another that is well formed, by zeros, and if it is a scalar by
 * its second encoding. */
static void assert_each_element_counts(uint8_t *bytes, size_t points, size_t scalars,
                                       bool (*verify)(void))
{
    for (size_t i = 0; i < points + scalars; i++) {
        uint8_t *element = bytes + i * POINT_SIZE, kept[POINT_SIZE];
        memcpy(kept, element, sizeof kept);
        if (i < points) {
            random_points(element, 1);
        } else {
            add_group_order(element);
            assert_false(verify());
            memcpy(element, kept, sizeof kept);
            flip_bit(element, 0);
        }
        assert_false(verify());
        memset(element, 0, sizeof kept);
        assert_false(verify());
        memcpy(element, kept, sizeof kept);
        assert_true(verify());
    }
}

static uint8_t cast_ballot[BALLOT_SIZE], opened[OPENED_SIZE];

static bool ballot_holds(void)
{
    return ballot_verify(cast_ballot, &terms);
}

static void a_changed_ballot_or_term_is_refused(void **state)
{
    (void)state;
    for (int owns = 0; owns < 2; owns++) {
        cast(cast_ballot, owns, owns ? &owner : &stranger, 9);
        assert_each_element_counts(cast_ballot, 2, 5, ballot_holds);
        assert_each_element_counts(guard_points, GUARDS, 0, ballot_holds);
        assert_each_element_counts(base, 1, 0, ballot_holds);
        assert_each_element_counts(owner.point, 1, 0, ballot_holds);
        assert_each_element_counts(terms.context, 1, 0, ballot_holds);
    }
}

static bool opening_holds(void)
{
    return opened_verify(opened, terms.context, guards[0].point, stranger.point);
}

static void an_opening_shows_the_product_and_no_other(void **state)
{
    (void)state;
    uint8_t product[POINT_SIZE];
    assert_true(opened_make(opened, terms.context, &guards[0], stranger.point, test_rng));
    assert_true(group_mul(product, guards[0].secret, stranger.point));
    assert_memory_equal(opened, product, POINT_SIZE);
    assert_each_element_counts(opened, 1, 2, opening_holds);
    assert_each_element_counts(guards[0].point, 1, 0, opening_holds);
    assert_each_element_counts(stranger.point, 1, 0, opening_holds);
    assert_each_element_counts(terms.context, 1, 0, opening_holds);

    struct keypair impostor = guards[1];
    memcpy(impostor.point, guards[0].point, POINT_SIZE);
    assert_true(opened_make(opened, terms.context, &impostor, stranger.point, test_rng));
    assert_false(opening_holds());
}

/* Makes an owner's ballot as ballot.c describes it, but for R = r·G + `offset`. */
static void cast_with_offset(const point_t *offset)
{
    point_t r_point, b = POINT_IDENTITY, g, y, commitments[4];
    scalar_t r, secret, e0, s0, s1, t, e1;
    scalar_t *const drawn[] = {&r, &e0, &s0, &s1, &t};
    for (size_t i = 0; i < COUNT_OF(drawn); i++)
        scalar_random(drawn[i], test_rng);
    for (size_t i = 0; i < GUARDS; i++) {
        assert_true(point_decode(&g, guards[i].point));
        point_add(&b, &b, &g);
    }
    assert_true(point_decode(&g, base) && point_decode(&y, owner.point));
    point_mul_base(&r_point, &r);
    point_add(&r_point, &r_point, offset);
    point_encode(cast_ballot, &r_point);
    point_encode(cast_ballot + POINT_SIZE, &y);
    decaf_255_point_double_scalarmul(&commitments[0], &POINT_BASE, &s0, &r_point, &e0);
    decaf_255_point_double_scalarmul(&commitments[1], &b, &s0, &y, &e0);
    point_mul_base(&commitments[2], &s1);
    point_mul(&commitments[3], &t, &g);

    struct hasher hasher;
    hasher_init(&hasher, "ballot", WIDE_HASH_SIZE);
    hasher_add(&hasher, terms.context, HASH_SIZE);
    hasher_add(&hasher, guard_points, sizeof guard_points);
    hasher_add(&hasher, base, POINT_SIZE);
    hasher_add(&hasher, owner.point, POINT_SIZE);
    hasher_add(&hasher, cast_ballot, BALLOT_SUM_SIZE);
    for (size_t i = 0; i < COUNT_OF(commitments); i++) {
        uint8_t encoded[POINT_SIZE];
        point_encode(encoded, &commitments[i]);
        hasher_add(&hasher, encoded, sizeof encoded);
    }
    scalar_from_hasher(&e1, &hasher);
    scalar_sub(&e1, &e1, &e0);
    scalar_from_secret(&secret, owner.secret);
    scalar_mul(&r, &r, &e1);
    scalar_sub(&s1, &s1, &r);
    scalar_mul(&secret, &secret, &e1);
    scalar_sub(&t, &t, &secret);
    const scalar_t *proof[] = {&e0, &s0, &e1, &s1, &t};
    for (size_t i = 0; i < COUNT_OF(proof); i++)
        scalar_encode(cast_ballot + BALLOT_SUM_SIZE + i * SCALAR_SIZE, proof[i]);
}

/* Else the guards' shares would give it their keys times that offset. */
static void an_owner_must_know_its_randomness(void **state)
{
    (void)state;
    point_t foreign;
    cast_with_offset(&POINT_IDENTITY);
    assert_true(ballot_holds());
    assert_true(point_decode(&foreign, stranger.point));
    cast_with_offset(&foreign);
    assert_false(ballot_holds());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_owners_vote_counts),
        cmocka_unit_test(a_stranger_cannot_vote),
        cmocka_unit_test(a_changed_ballot_or_term_is_refused),
        cmocka_unit_test(an_opening_shows_the_product_and_no_other),
        cmocka_unit_test(an_owner_must_know_its_randomness),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
