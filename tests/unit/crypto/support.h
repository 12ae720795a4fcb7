/* What the units in this folder share. Their randomness is seeded, so every run is the same. */
#pragma once

#include "proto/crypto/group.h"
#include "tests/unit/unit.h"

extern struct rng *const test_rng;

/* The setup of a group of tests. */
int start_crypto(void **state);

/* Returns the number of bytes. */
size_t from_hex(uint8_t *out, size_t size, const char *hex);
void assert_hex(const uint8_t *bytes, const char *hex);

/* Adds the order of the group: the same scalar, but not its canonical encoding. */
void add_group_order(uint8_t scalar[SCALAR_SIZE]);
void random_points(uint8_t *points, size_t count);

static inline void flip_bit(uint8_t *bytes, size_t bit)
{
    bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
}
