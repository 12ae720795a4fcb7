#include "proto/crypto/curve.h"

#include <stdalign.h>
#include <string.h>

#include "proto/base/mem.h"

point_t *points_new(size_t count)
{
    point_t *points = aligned_alloc(alignof(point_t), MAX(count, 1) * sizeof *points);
    if (!points)
        abort();
    return points;
}

bool point_decode(point_t *point, const uint8_t bytes[POINT_SIZE])
{
    return decaf_255_point_decode(point, bytes, DECAF_FALSE) == DECAF_SUCCESS;
}

void point_mul(point_t *out, const scalar_t *scalar, const point_t *point)
{
    decaf_255_point_scalarmul(out, point, scalar);
}

void point_mul_base(point_t *out, const scalar_t *scalar)
{
    decaf_255_precomputed_scalarmul(out, decaf_255_precomputed_base, scalar);
}

void point_from_hasher(point_t *point, struct hasher *hasher)
{
    uint8_t wide[WIDE_HASH_SIZE];
    hasher_final(hasher, wide);
    decaf_255_point_from_hash_uniform(point, wide);
}

static void reduce_and_wipe(scalar_t *scalar, uint8_t wide[WIDE_HASH_SIZE])
{
    decaf_255_scalar_decode_long(scalar, wide, WIDE_HASH_SIZE);
    mem_wipe(wide, WIDE_HASH_SIZE);
}

void scalar_from_hasher(scalar_t *scalar, struct hasher *hasher)
{
    uint8_t wide[WIDE_HASH_SIZE];
    hasher_final(hasher, wide);
    reduce_and_wipe(scalar, wide);
}

bool scalar_decode(scalar_t *scalar, const uint8_t bytes[SCALAR_SIZE])
{
    return decaf_255_scalar_decode(scalar, bytes) == DECAF_SUCCESS;
}

void scalar_random(scalar_t *scalar, struct rng *rng)
{
    uint8_t wide[WIDE_HASH_SIZE];
    rng_fill(rng, wide, sizeof wide);
    reduce_and_wipe(scalar, wide);
    scalar->limb[0] |= decaf_255_scalar_eq(scalar, &SCALAR_ZERO) & 1;
}

void scalar_negate(scalar_t *out, const scalar_t *scalar)
{
    scalar_sub(out, &SCALAR_ZERO, scalar);
}

void scalar_mul_add(scalar_t *out, const scalar_t *a, const scalar_t *b, const scalar_t *c)
{
    scalar_t product;
    scalar_mul(&product, a, b);
    scalar_add(out, &product, c);
    mem_wipe(&product, sizeof product);
}

void scalar_from_secret(scalar_t *scalar, const uint8_t secret[SCALAR_SIZE])
{
    decaf_255_scalar_decode_long(scalar, secret, SCALAR_SIZE);
}

bool encoded_mul(uint8_t out[POINT_SIZE], const scalar_t *scalar, const uint8_t point[POINT_SIZE])
{
    point_t product;
    if (memcmp(point, group_base, POINT_SIZE) == 0)
        point_mul_base(&product, scalar);
    else if (point_decode(&product, point))
        point_mul(&product, scalar, &product);
    else
        return false;
    point_encode(out, &product);
    mem_wipe(&product, sizeof product);
    return true;
}
