/* One round of a DC-net that cannot be jammed, after the ElGamal-style construction of Verdict
 * (Corrigan-Gibbs, Wolinsky and Ford, 2013), and the proof with which a shared secret is opened.
 *
 * A ballot is (R, C) = (rG, rB + vG), where B is the sum of the guards' keys. Its proof shows that
 * the sender knows r, and that v is 0 or else the sender knows the pseudonym's secret. */
#pragma once

#include "proto/crypto/group.h"

#define BALLOT_SUM_SIZE ((size_t)2 * POINT_SIZE)
#define BALLOT_SIZE (BALLOT_SUM_SIZE + 5 * SCALAR_SIZE)
#define OPENED_SIZE (POINT_SIZE + 2 * SCALAR_SIZE)

struct ballot_terms {
    uint8_t context[HASH_SIZE]; /* differs for each case and each sender */
    const uint8_t *guard_points;
    size_t guards;
    const uint8_t *base, *pseudonym;
};

/* `owner` is a mask (ct.h), and `vote` counts only under it. The work is the same for any `owner`,
 * `secret` and `vote`. Fails if a point of the terms is not valid. */
bool ballot_make(uint8_t ballot[BALLOT_SIZE], const struct ballot_terms *terms, uint64_t owner,
                 const uint8_t secret[SCALAR_SIZE], uint64_t vote, struct rng *rng) MUST_CHECK;
bool ballot_verify(const uint8_t ballot[BALLOT_SIZE], const struct ballot_terms *terms) MUST_CHECK;
/* Adds up `count` ballots, back to back. */
bool ballot_sum(uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *ballots, size_t count) MUST_CHECK;

/* `shares` has each guard's secret times the sum's first point, back to back. Gives the vote if it
 * is from 1 to `most`, else 0. */
uint64_t ballot_tally(const uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *shares, size_t guards,
                      uint64_t most);
bool ballot_tally_is(const uint8_t sum[BALLOT_SUM_SIZE], const uint8_t *shares, size_t guards,
                     uint64_t vote) MUST_CHECK;

/* Writes pair->secret × point, then Chaum and Pedersen's proof that it is. */
bool opened_make(uint8_t opened[OPENED_SIZE], const uint8_t context[HASH_SIZE],
                 const struct keypair *pair, const uint8_t point[POINT_SIZE],
                 struct rng *rng) MUST_CHECK;
/* `key` is the opener's public key. */
bool opened_verify(const uint8_t opened[OPENED_SIZE], const uint8_t context[HASH_SIZE],
                   const uint8_t key[POINT_SIZE], const uint8_t point[POINT_SIZE]) MUST_CHECK;
