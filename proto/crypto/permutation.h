/* Secret permutations and secret indices. No branch and no address depends on either: every lookup
 * reads the whole table. That is quadratic, and still small beside a shuffle's multiplications. */
#pragma once

#include "proto/crypto/rng.h"

/* out = items[index], among `count` items whose `size` is a multiple of 32 bytes. */
void ct_pick(void *out, const void *items, size_t count, size_t size, uint32_t index);

/* Puts 0 to n - 1 in a uniformly random order. */
void permutation_random(uint32_t *order, size_t n, struct rng *rng);
void permutation_invert(uint32_t *inverse, const uint32_t *order, size_t n);
