#include "proto/crypto/permutation.h"

#include <assert.h>

#include "proto/crypto/ct.h"

typedef uint64_t lane __attribute__((vector_size(16), aligned(1), may_alias));

#define LANES_WIDE 8
#define LANES_NARROW 2

/* Picks a slice of an item. `lanes` is a constant, so that the slice stays in registers. */
__attribute__((always_inline)) static inline void
pick_slice(lane *out, const lane *items, size_t count, size_t stride, uint32_t index, size_t lanes)
{
    lane picked[LANES_WIDE] = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t mask = ct_mask_equal(ct_opaque(i), index);
#pragma GCC unroll 8
        for (size_t k = 0; k < lanes; k++)
            picked[k] |= items[i * stride + k] & mask;
    }
#pragma GCC unroll 8
    for (size_t k = 0; k < lanes; k++)
        out[k] = picked[k];
}

void ct_pick(void *out, const void *items, size_t count, size_t size, uint32_t index)
{
    assert(size % (LANES_NARROW * sizeof(lane)) == 0);
    size_t stride = size / sizeof(lane), at = 0;
    for (; at + LANES_WIDE <= stride; at += LANES_WIDE)
        pick_slice((lane *)out + at, (const lane *)items + at, count, stride, index, LANES_WIDE);
    for (; at < stride; at += LANES_NARROW)
        pick_slice((lane *)out + at, (const lane *)items + at, count, stride, index, LANES_NARROW);
}

/* Fisher and Yates: each new value swaps with one of those so far, or stays. */
void permutation_random(uint32_t *order, size_t n, struct rng *rng)
{
    for (uint32_t last = 0; last < n; last++) {
        uint32_t chosen = rng_below(rng, last + 1);
        uint64_t displaced = last;
        for (uint32_t i = 0; i < last; i++) {
            uint64_t mask = ct_mask_equal(ct_opaque(i), chosen);
            displaced = ct_select(mask, order[i], displaced);
            order[i] = (uint32_t)ct_select(mask, last, order[i]);
        }
        order[last] = (uint32_t)displaced;
    }
}

void permutation_invert(uint32_t *inverse, const uint32_t *order, size_t n)
{
    for (size_t value = 0; value < n; value++) {
        uint64_t position = 0;
        for (size_t i = 0; i < n; i++)
            position |= i & ct_mask_equal(order[i], value);
        inverse[value] = (uint32_t)position;
    }
}
