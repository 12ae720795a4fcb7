/* ristretto255, by its encodings. No function here accepts the identity. */
#pragma once

#include "proto/crypto/rng.h"

#define POINT_SIZE 32
#define SCALAR_SIZE 32

extern const uint8_t group_base[POINT_SIZE];

struct keypair {
    uint8_t secret[SCALAR_SIZE];
    uint8_t point[POINT_SIZE]; /* secret × base */
};

/* Whether the bytes are the canonical encoding of a point other than the identity. */
bool group_valid(const uint8_t point[POINT_SIZE]) MUST_CHECK;
/* Whether no two of `count` encodings, back to back, are equal. They are public. */
bool group_distinct(const uint8_t *points, size_t count) MUST_CHECK;

/* A fresh secret, never zero. Fails if `base` is not valid. */
bool group_keypair(struct keypair *pair, const uint8_t base[POINT_SIZE], struct rng *rng);
/* out = secret × point, in constant time. Fails if `point` is not valid. */
bool group_mul(uint8_t out[POINT_SIZE], const uint8_t secret[SCALAR_SIZE],
               const uint8_t point[POINT_SIZE]) MUST_CHECK;
