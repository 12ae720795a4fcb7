/* A ballot's proof is (e0, s0, e1, s1, t), with e0 + e1 the hash of the statement and of
 *
 *     s0·G + e0·R and s0·B + e0·C     "it holds nothing"
 *     s1·G + e1·R and t·G' + e1·Y     "I own the slot"
 *
 * R is in both branches: one who could choose R freely would have the guards decrypt anything. */
#include "proto/crypto/ballot.h"

#include "proto/base/mem.h"
#include "proto/crypto/ct.h"
#include "proto/crypto/curve.h"

enum { E0, S0, E1, S1, T, RESPONSES };

struct statement_points {
    point_t guards, base, pseudonym, r, c;
};

/* Adds up encodings that lie `step` bytes apart. */
static bool add_up(point_t *sum, const uint8_t *points, size_t count, size_t step)
{
    *sum = POINT_IDENTITY;
    for (size_t i = 0; i < count; i++) {
        point_t point;
        if (!point_decode(&point, points + i * step))
            return false;
        point_add(sum, sum, &point);
    }
    return true;
}

static bool decode_terms(struct statement_points *points, const struct ballot_terms *terms)
{
    return add_up(&points->guards, terms->guard_points, terms->guards, POINT_SIZE) &&
           point_decode(&points->base, terms->base) &&
           point_decode(&points->pseudonym, terms->pseudonym);
}

/* Adds s·base + e·point to the hash. */
static void hash_commitment(struct hasher *hasher, const scalar_t *s, const point_t *base,
                            const scalar_t *e, const point_t *point)
{
    point_t sum;
    uint8_t encoded[POINT_SIZE];
    decaf_255_point_double_scalarmul(&sum, base, s, point, e);
    point_encode(encoded, &sum);
    hasher_add(hasher, encoded, sizeof encoded);
}

/* The challenge, less the two halves that the proof has. */
static void ballot_shortfall(scalar_t *shortfall, const uint8_t ballot[BALLOT_SUM_SIZE],
                             const struct ballot_terms *terms, const struct statement_points *p,
                             const scalar_t proof[RESPONSES])
{
    struct hasher hasher;
    hasher_init(&hasher, "ballot", WIDE_HASH_SIZE);
    hasher_add(&hasher, terms->context, HASH_SIZE);
    hasher_add(&hasher, terms->guard_points, terms->guards * POINT_SIZE);
    hasher_add(&hasher, terms->base, POINT_SIZE);
    hasher_add(&hasher, terms->pseudonym, POINT_SIZE);
    hasher_add(&hasher, ballot, BALLOT_SUM_SIZE);
    hash_commitment(&hasher, &proof[S0], &POINT_BASE, &proof[E0], &p->r);
    hash_commitment(&hasher, &proof[S0], &p->guards, &proof[E0], &p->c);
    hash_commitment(&hasher, &proof[S1], &POINT_BASE, &proof[E1], &p->r);
    hash_commitment(&hasher, &proof[T], &p->base, &proof[E1], &p->pseudonym);
    scalar_from_hasher(shortfall, &hasher);
    scalar_sub(shortfall, shortfall, &proof[E0]);
    scalar_sub(shortfall, shortfall, &proof[E1]);
}

/* response -= amount·secret, which leaves a commitment as it was when its challenge grows by
 * `amount`. */
static void compensate(scalar_t *response, const scalar_t *amount, const scalar_t *secret)
{
    scalar_t product;
    scalar_mul(&product, amount, secret);
    scalar_sub(response, response, &product);
    mem_wipe(&product, sizeof product);
}

/* Both branches start as simulations. The true one then takes up the rest of the challenge. */
bool ballot_make(uint8_t ballot[BALLOT_SIZE], const struct ballot_terms *terms, uint64_t owner,
                 const uint8_t secret[SCALAR_SIZE], uint64_t vote, struct rng *rng)
{
    struct statement_points points;
    if (!decode_terms(&points, terms))
        return false;
    struct {
        scalar_t r, y, vote, shortfall, for_cover, for_owner, proof[RESPONSES];
        point_t message;
    } s;
    scalar_random(&s.r, rng);
    scalar_from_secret(&s.y, secret);
    decaf_255_scalar_set_unsigned(&s.vote, vote & owner);
    point_mul_base(&points.r, &s.r);
    point_mul_base(&s.message, &s.vote);
    point_mul(&points.c, &s.r, &points.guards);
    point_add(&points.c, &points.c, &s.message);
    point_encode(ballot, &points.r);
    point_encode(ballot + POINT_SIZE, &points.c);

    for (size_t i = 0; i < RESPONSES; i++)
        scalar_random(&s.proof[i], rng);
    ballot_shortfall(&s.shortfall, ballot, terms, &points, s.proof);
    decaf_255_scalar_set_unsigned(&s.for_owner, owner & 1);
    scalar_mul(&s.for_owner, &s.for_owner, &s.shortfall);
    scalar_sub(&s.for_cover, &s.shortfall, &s.for_owner);
    scalar_add(&s.proof[E0], &s.proof[E0], &s.for_cover);
    compensate(&s.proof[S0], &s.for_cover, &s.r);
    scalar_add(&s.proof[E1], &s.proof[E1], &s.for_owner);
    compensate(&s.proof[S1], &s.for_owner, &s.r);
    compensate(&s.proof[T], &s.for_owner, &s.y);
    for (size_t i = 0; i < RESPONSES; i++)
        scalar_encode(ballot + BALLOT_SUM_SIZE + i * SCALAR_SIZE, &s.proof[i]);
    mem_wipe(&s, sizeof s);
    return true;
}

bool ballot_verify(const uint8_t ballot[BALLOT_SIZE], const struct ballot_terms *terms)
{
    struct statement_points points;
    scalar_t proof[RESPONSES], shortfall;
    if (!decode_terms(&points, terms) || !point_decode(&points.r, ballot) ||
        !point_decode(&points.c, ballot + POINT_SIZE))
        return false;
    for (size_t i = 0; i < RESPONSES; i++)
        if (!scalar_decode(&proof[i], ballot + BALLOT_SUM_SIZE + i * SCALAR_SIZE))
            return false;
    ballot_shortfall(&shortfall, ballot, terms, &points, proof);
    return decaf_255_scalar_eq(&shortfall, &SCALAR_ZERO) != 0;
}

bool ballot_sum(uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *ballots, size_t count)
{
    for (size_t at = 0; at < BALLOT_SUM_SIZE; at += POINT_SIZE) {
        point_t total;
        if (!add_up(&total, ballots + at, count, BALLOT_SIZE))
            return false;
        point_encode(sum + at, &total);
    }
    return true;
}

static bool decrypt(point_t *message, const uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *shares,
                    size_t guards)
{
    point_t mask;
    if (!point_decode(message, sum + POINT_SIZE) || !add_up(&mask, shares, guards, POINT_SIZE))
        return false;
    point_sub(message, message, &mask);
    return true;
}

uint64_t ballot_tally(const uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *shares, size_t guards,
                      uint64_t most)
{
    point_t rest;
    if (!decrypt(&rest, sum, shares, guards))
        return 0;
    for (uint64_t vote = 0; vote <= most; vote++) {
        if (decaf_255_point_eq(&rest, &POINT_IDENTITY))
            return vote;
        point_sub(&rest, &rest, &POINT_BASE);
    }
    return 0;
}

bool ballot_tally_is(const uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *shares, size_t guards,
                     uint64_t vote)
{
    point_t message, expected;
    scalar_t scalar;
    decaf_255_scalar_set_unsigned(&scalar, vote);
    point_mul_base(&expected, &scalar);
    return decrypt(&message, sum, shares, guards) && decaf_255_point_eq(&message, &expected);
}

/* The proof is (e, s), with e the hash of the statement, s·G + e·key and s·point + e·product. */
static bool opened_challenge(scalar_t *challenge, const uint8_t product[POINT_SIZE],
                             const uint8_t context[HASH_SIZE], const uint8_t key[POINT_SIZE],
                             const uint8_t point[POINT_SIZE], const scalar_t *e, const scalar_t *s)
{
    point_t decoded_key, decoded_point, decoded_product;
    if (!point_decode(&decoded_key, key) || !point_decode(&decoded_point, point) ||
        !point_decode(&decoded_product, product))
        return false;
    struct hasher hasher;
    hasher_init(&hasher, "opening", WIDE_HASH_SIZE);
    hasher_add(&hasher, context, HASH_SIZE);
    hasher_add(&hasher, key, POINT_SIZE);
    hasher_add(&hasher, point, POINT_SIZE);
    hasher_add(&hasher, product, POINT_SIZE);
    hash_commitment(&hasher, s, &POINT_BASE, e, &decoded_key);
    hash_commitment(&hasher, s, &decoded_point, e, &decoded_product);
    scalar_from_hasher(challenge, &hasher);
    return true;
}

bool opened_make(uint8_t opened[OPENED_SIZE], const uint8_t context[HASH_SIZE],
                 const struct keypair *pair, const uint8_t point[POINT_SIZE], struct rng *rng)
{
    scalar_t secret, response, challenge;
    scalar_random(&response, rng);
    bool good =
        group_mul(opened, pair->secret, point) &&
        opened_challenge(&challenge, opened, context, pair->point, point, &SCALAR_ZERO, &response);
    if (good) {
        scalar_from_secret(&secret, pair->secret);
        compensate(&response, &challenge, &secret);
        scalar_encode(opened + POINT_SIZE, &challenge);
        scalar_encode(opened + POINT_SIZE + SCALAR_SIZE, &response);
    }
    mem_wipe(&secret, sizeof secret);
    mem_wipe(&response, sizeof response);
    return good;
}

bool opened_verify(const uint8_t opened[OPENED_SIZE], const uint8_t context[HASH_SIZE],
                   const uint8_t key[POINT_SIZE], const uint8_t point[POINT_SIZE])
{
    scalar_t challenge, response, expected;
    return scalar_decode(&challenge, opened + POINT_SIZE) &&
           scalar_decode(&response, opened + POINT_SIZE + SCALAR_SIZE) &&
           opened_challenge(&expected, opened, context, key, point, &challenge, &response) &&
           decaf_255_scalar_eq(&expected, &challenge);
}
