#include "proto/crypto/shuffle_rules.h"

#include <pthread.h>
#include <stdlib.h>

#define WEIGHT_SIZE 16

static struct shuffle_generators generators;

static void hash_generator(point_t *generator, uint64_t index)
{
    struct hasher hasher;
    hasher_init(&hasher, "shuffle gen", WIDE_HASH_SIZE);
    hasher_add_u64(&hasher, index);
    point_from_hasher(generator, &hasher);
}

static decaf_255_precomputed_s *table_of(const point_t *point)
{
    size_t alignment = decaf_255_alignof_precomputed_s;
    decaf_255_precomputed_s *table =
        aligned_alloc(alignment, ROUND_UP(decaf_255_sizeof_precomputed_s, alignment));
    if (!table)
        abort();
    decaf_255_precompute(table, point);
    return table;
}

static void make_generators(void)
{
    hash_generator(&generators.g, 0);
    hash_generator(&generators.h, 1);
    for (size_t i = 0; i < SHUFFLE_MAX; i++)
        hash_generator(&generators.H[i], 2 + i);
    generators.g_table = table_of(&generators.g);
    generators.h_table = table_of(&generators.h);
}

const struct shuffle_generators *shuffle_generators(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_generators);
    return &generators;
}

struct shuffle_layout shuffle_layout(size_t n)
{
    struct shuffle_layout at = {.C = 0};
    at.D = at.C + n;
    at.A = at.D + n;
    at.T = at.A + n;
    at.a = at.T + EQ_COUNT;
    at.v = at.a + n;
    at.s = at.v + n;
    at.end = at.s + SECRET_COUNT;
    return at;
}

size_t shuffle_proof_size(size_t n)
{
    return shuffle_layout(n).end * ELEMENT_SIZE;
}

bool shuffle_size_valid(size_t n, struct error *err)
{
    if (n < 1 || n > SHUFFLE_MAX)
        return error_set(err, "a shuffle takes 1 to %d keys, not %zu", SHUFFLE_MAX, n);
    return true;
}

bool shuffle_decode_list(point_t *points, const uint8_t *list, size_t n, const char *name,
                         struct error *err)
{
    for (size_t i = 0; i <= n; i++)
        if (!point_decode(&points[i], list + i * POINT_SIZE))
            return error_set(err, "point %zu of the shuffle's %s is not valid", i, name);
    return true;
}

void shuffle_challenge_u(scalar_t *u, struct shuffle_seed *seed, const uint8_t context[HASH_SIZE],
                         size_t n, const uint8_t *in, const uint8_t *out, const uint8_t *proof)
{
    struct hasher hasher;
    hasher_init(&hasher, "shuffle seed", sizeof seed->bytes);
    hasher_add(&hasher, context, HASH_SIZE);
    hasher_add_u64(&hasher, n);
    hasher_add(&hasher, in, shuffle_list_size(n));
    hasher_add(&hasher, out, shuffle_list_size(n));
    hasher_add(&hasher, proof, shuffle_layout(n).D * ELEMENT_SIZE);
    hasher_final(&hasher, seed->bytes);

    for (size_t i = 0; i < n; i++) {
        hasher_init(&hasher, "shuffle u", WIDE_HASH_SIZE);
        hasher_add(&hasher, seed->bytes, sizeof seed->bytes);
        hasher_add_u64(&hasher, i + 1);
        scalar_from_hasher(&u[i], &hasher);
    }
}

void shuffle_challenge_e(scalar_t *e, const struct shuffle_seed *seed, size_t n,
                         const uint8_t *proof)
{
    struct shuffle_layout at = shuffle_layout(n);
    struct hasher hasher;
    hasher_init(&hasher, "shuffle e", WIDE_HASH_SIZE);
    hasher_add(&hasher, seed->bytes, sizeof seed->bytes);
    hasher_add(&hasher, proof + at.D * ELEMENT_SIZE, (at.a - at.D) * ELEMENT_SIZE);
    scalar_from_hasher(e, &hasher);
}

/* The responses go in too: whoever knew the weights first could make two errors cancel. */
void shuffle_weights(scalar_t *weights, const struct shuffle_seed *seed, size_t n,
                     const uint8_t *proof)
{
    uint8_t bytes[KEY_SIZE];
    struct hasher hasher;
    hasher_init(&hasher, "shuffle weights", sizeof bytes);
    hasher_add(&hasher, seed->bytes, sizeof seed->bytes);
    hasher_add(&hasher, proof, shuffle_proof_size(n));
    hasher_final(&hasher, bytes);

    struct rng_stream stream;
    rng_stream_seed(&stream, bytes);
    for (size_t i = 0; i < n + EQ_COUNT; i++) {
        rng_fill(&stream.rng, bytes, WEIGHT_SIZE);
        decaf_255_scalar_decode_long(&weights[i], bytes, WEIGHT_SIZE);
    }
}
