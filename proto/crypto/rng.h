/* Randomness comes in as an argument: from the kernel in a daemon, from a seed in the simulator. */
#pragma once

#include "proto/crypto/crypto.h"

struct rng {
    void (*fill)(struct rng *rng, void *out, size_t len);
};

static inline void rng_fill(struct rng *rng, void *out, size_t len)
{
    rng->fill(rng, out, len);
}

uint64_t rng_u64(struct rng *rng);
/* Below `bound`, without a branch. Each value is within 2^-64 of its fair chance. */
uint32_t rng_below(struct rng *rng, uint32_t bound);

/* A ChaCha20 stream that erases its key as it goes: for a thread that must make no system call,
 * and for replay from a seed. Use `&stream.rng`, and wipe the struct when done. */
struct rng_stream {
    struct rng rng;
    size_t used;
    uint8_t buffer[512];
};

void rng_stream_seed(struct rng_stream *stream, const uint8_t seed[KEY_SIZE]);
void rng_stream_fork(struct rng_stream *stream, struct rng *parent);
