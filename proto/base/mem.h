/* Allocation. Every size is bounded before it gets here, so running out of memory is no fault of
 * the input: it ends the process, which fails closed. */
#pragma once

#include <stdlib.h>

#include "proto/base/util.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed memory, for free(). */
void *mem_new(size_t count, size_t size) NEVER_NULL;
void *mem_copy(const void *bytes, size_t len) NEVER_NULL;

/* Zeroed memory for keys: aligned to 64 bytes, left out of core dumps, locked in RAM as far as the
 * process's limit allows, and wiped when freed. */
void *mem_new_secret(size_t count, size_t size) NEVER_NULL;
void mem_free_secret(void *secret);

void mem_wipe(void *bytes, size_t len);

#define CACHE_LINE 64

/* A hint that the bytes will be read soon. */
static inline void mem_prefetch(const void *bytes, size_t len)
{
    uintptr_t end = (uintptr_t)bytes + len;
    for (const char *at = bytes; (uintptr_t)at / CACHE_LINE * CACHE_LINE < end; at += CACHE_LINE)
        __builtin_prefetch(at);
}

/* Bytes on the heap, owned by whoever holds the blob. */
struct blob {
    uint8_t *data;
    size_t len;
};

struct blob blob_copy(const void *bytes, size_t len);
/* Wipes, frees and empties. */
void blob_clear(struct blob *blob);
