/* One guard's step of the shuffle: (G, P_1..P_n) becomes (cG, cP_π(1)..cP_π(n)) for a secret c and
 * π, with a Terelius-Wikström proof. docs/shuffle.md gives the equations and the encoding.
 *
 * A list is n + 1 points back to back, the base first. Any thread may call these.
 * The lists and the proof do not overlap. Repeated keys pass: group_distinct() finds them. */
#pragma once

#include "proto/crypto/group.h"

#define SHUFFLE_MAX 1024

static inline size_t shuffle_list_size(size_t n)
{
    return (n + 1) * POINT_SIZE;
}

size_t shuffle_proof_size(size_t n);

/* Fails if n is not from 1 to SHUFFLE_MAX, or a point of `in` is not valid. Wipes c and π. */
bool shuffle_prove(const uint8_t context[HASH_SIZE], size_t n, const uint8_t *in, uint8_t *out,
                   uint8_t *proof, struct rng *rng, struct error *err) MUST_CHECK;

/* `proof` holds shuffle_proof_size(n) bytes. Also fails if any point of either list is not valid.
 */
bool shuffle_verify(const uint8_t context[HASH_SIZE], size_t n, const uint8_t *in,
                    const uint8_t *out, const uint8_t *proof, struct error *err) MUST_CHECK;
