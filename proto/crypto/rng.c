#include "proto/crypto/rng.h"

#include <sodium.h>
#include <string.h>

uint64_t rng_u64(struct rng *rng)
{
    uint64_t value;
    rng_fill(rng, &value, sizeof value);
    return value;
}

uint32_t rng_below(struct rng *rng, uint32_t bound)
{
    uint64_t value = rng_u64(rng);
    return (uint32_t)(((value >> 32) * bound + ((value & UINT32_MAX) * bound >> 32)) >> 32);
}

/* The first KEY_SIZE bytes of the buffer are the key for the next one. */
static void refill(struct rng_stream *stream)
{
    uint8_t key[KEY_SIZE];
    memcpy(key, stream->buffer, sizeof key);
    randombytes_buf_deterministic(stream->buffer, sizeof stream->buffer, key);
    sodium_memzero(key, sizeof key);
    stream->used = KEY_SIZE;
}

static void stream_fill(struct rng *rng, void *out, size_t len)
{
    struct rng_stream *stream = CONTAINER_OF(rng, struct rng_stream, rng);
    for (uint8_t *to = out; len;) {
        if (stream->used == sizeof stream->buffer)
            refill(stream);
        size_t step = MIN(len, sizeof stream->buffer - stream->used);
        memcpy(to, stream->buffer + stream->used, step);
        memset(stream->buffer + stream->used, 0, step);
        stream->used += step;
        to += step;
        len -= step;
    }
}

void rng_stream_seed(struct rng_stream *stream, const uint8_t seed[KEY_SIZE])
{
    stream->rng.fill = stream_fill;
    memcpy(stream->buffer, seed, KEY_SIZE);
    refill(stream);
}

void rng_stream_fork(struct rng_stream *stream, struct rng *parent)
{
    uint8_t seed[KEY_SIZE];
    rng_fill(parent, seed, sizeof seed);
    rng_stream_seed(stream, seed);
    sodium_memzero(seed, sizeof seed);
}
