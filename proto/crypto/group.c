#include "proto/crypto/group.h"

#include <string.h>

#include "proto/base/mem.h"
#include "proto/crypto/ct.h"
#include "proto/crypto/curve.h"

const uint8_t group_base[POINT_SIZE] = {
    0xe2, 0xf2, 0xae, 0x0a, 0x6a, 0xbc, 0x4e, 0x71, 0xa8, 0x84, 0xa9, 0x61, 0xc5, 0x00, 0x51, 0x5f,
    0x58, 0xe3, 0x0b, 0x6a, 0xa5, 0x82, 0xdd, 0x8d, 0xb6, 0xa6, 0x59, 0x45, 0xe0, 0x8d, 0x2d, 0x76,
};

bool group_valid(const uint8_t point[POINT_SIZE])
{
    point_t decoded;
    return point_decode(&decoded, point);
}

static int compare_encodings(const void *a, const void *b)
{
    return memcmp(a, b, POINT_SIZE);
}

bool group_distinct(const uint8_t *points, size_t count)
{
    uint8_t *sorted = mem_copy(points, count * POINT_SIZE);
    qsort(sorted, count, POINT_SIZE, compare_encodings);
    bool distinct = true;
    for (size_t i = 1; distinct && i < count; i++)
        distinct = compare_encodings(sorted + (i - 1) * POINT_SIZE, sorted + i * POINT_SIZE) != 0;
    free(sorted);
    return distinct;
}

bool group_keypair(struct keypair *pair, const uint8_t base[POINT_SIZE], struct rng *rng)
{
    scalar_t secret;
    scalar_random(&secret, rng);
    bool valid = encoded_mul(pair->point, &secret, base);
    if (valid)
        scalar_encode(pair->secret, &secret);
    mem_wipe(&secret, sizeof secret);
    return valid;
}

bool group_mul(uint8_t out[POINT_SIZE], const uint8_t secret[SCALAR_SIZE],
               const uint8_t point[POINT_SIZE])
{
    scalar_t scalar;
    scalar_from_secret(&scalar, secret);
    bool valid = encoded_mul(out, &scalar, point);
    mem_wipe(&scalar, sizeof scalar);
    /* A secret that was wiped gives the identity, which everyone knows. */
    return valid && ct_public(!sodium_is_zero(out, POINT_SIZE));
}
