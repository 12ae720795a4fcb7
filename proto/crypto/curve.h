/* ristretto255 decoded, over libdecaf, for the proofs in this folder. All of it takes constant time
 * in scalars and decoded points; encodings that come in are public. A result may be an operand. */
#pragma once

#include <decaf/point_255.h>

#include "proto/crypto/group.h"
#include "proto/crypto/hash.h"

/* The size of a hash that becomes a scalar or a point without bias. */
#define WIDE_HASH_SIZE 64

typedef struct decaf_255_point_s point_t;
typedef struct decaf_255_scalar_s scalar_t;

#define point_add decaf_255_point_add
#define point_sub decaf_255_point_sub
#define point_double decaf_255_point_double
#define point_negate decaf_255_point_negate
#define point_encode decaf_255_point_encode
#define scalar_add decaf_255_scalar_add
#define scalar_sub decaf_255_scalar_sub
#define scalar_mul decaf_255_scalar_mul
#define scalar_encode decaf_255_scalar_encode

#define POINT_IDENTITY (*decaf_255_point_identity)
#define POINT_BASE (*decaf_255_point_base)
#define SCALAR_ZERO (*decaf_255_scalar_zero)
#define SCALAR_ONE (*decaf_255_scalar_one)

/* Room for points, which need more alignment than mem_new() gives. Not zeroed. For free(). */
point_t *points_new(size_t count);
/* Fails on the identity, and on all that is not a canonical encoding. */
bool point_decode(point_t *point, const uint8_t bytes[POINT_SIZE]) MUST_CHECK;
void point_mul(point_t *out, const scalar_t *scalar, const point_t *point);
/* scalar × the standard base, from a table. */
void point_mul_base(point_t *out, const scalar_t *scalar);
/* These two finish a hasher of WIDE_HASH_SIZE. Nobody knows the logarithm of such a point. */
void point_from_hasher(point_t *point, struct hasher *hasher);
void scalar_from_hasher(scalar_t *scalar, struct hasher *hasher);

/* Fails unless the number, little-endian, is below the order of the group. */
bool scalar_decode(scalar_t *scalar, const uint8_t bytes[SCALAR_SIZE]) MUST_CHECK;
/* Never zero. */
void scalar_random(scalar_t *scalar, struct rng *rng);
void scalar_negate(scalar_t *out, const scalar_t *scalar);
/* out = a·b + c */
void scalar_mul_add(scalar_t *out, const scalar_t *a, const scalar_t *b, const scalar_t *c);

/* Reduces a secret that is kept as bytes. */
void scalar_from_secret(scalar_t *scalar, const uint8_t secret[SCALAR_SIZE]);
/* out = scalar × point, between encodings. Fails if `point` is not valid. */
bool encoded_mul(uint8_t out[POINT_SIZE], const scalar_t *scalar, const uint8_t point[POINT_SIZE]);
