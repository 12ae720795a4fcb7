/* The one bounds-checked reader and writer for binary layouts. Integers are big-endian. An overrun
 * sets `failed` and yields zeros from then on, so a parser checks once, after its last read. */
#pragma once

#include <string.h>

#include "proto/base/util.h"

static inline uint64_t bytes_load(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        value = value << 8 | at[i];
    return value;
}

static inline void bytes_store(uint8_t *at, size_t width, uint64_t value)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        at[i] = (uint8_t)(value >> 8 * (width - 1 - i));
}

static inline bool bit_get(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

static inline void bit_set(uint8_t *bits, size_t index)
{
    bits[index / 8] |= (uint8_t)(1U << index % 8);
}

struct reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(const uint8_t *bytes, size_t len)
{
    return (struct reader){bytes, len, false};
}

/* The next `len` bytes in place, or NULL. */
static inline const uint8_t *reader_take(struct reader *r, size_t len)
{
    if (r->failed || len > r->left) {
        r->failed = true;
        r->left = 0;
        return NULL;
    }
    const uint8_t *taken = r->at;
    r->at += len;
    r->left -= len;
    return taken;
}

static inline uint64_t reader_uint(struct reader *r, size_t width)
{
    const uint8_t *at = reader_take(r, width);
    return at ? bytes_load(at, width) : 0;
}

/* Whether the reads so far took all the input and no more. */
static inline bool reader_done(const struct reader *r)
{
    return !r->failed && r->left == 0;
}

struct writer {
    uint8_t *start;
    size_t len, size;
    bool failed;
};

static inline struct writer writer_of(uint8_t *buffer, size_t size)
{
    return (struct writer){buffer, 0, size, false};
}

static inline size_t writer_room(const struct writer *w)
{
    return w->size - w->len;
}

/* Room for `len` more bytes, or NULL. */
static inline uint8_t *writer_claim(struct writer *w, size_t len)
{
    if (w->failed || len > writer_room(w)) {
        w->failed = true;
        return NULL;
    }
    w->len += len;
    return w->start + w->len - len;
}

static inline void writer_uint(struct writer *w, size_t width, uint64_t value)
{
    uint8_t *at = writer_claim(w, width);
    if (at)
        bytes_store(at, width, value);
}

static inline void writer_put(struct writer *w, const void *bytes, size_t len)
{
    uint8_t *at = writer_claim(w, len);
    if (at && len)
        memcpy(at, bytes, len);
}
