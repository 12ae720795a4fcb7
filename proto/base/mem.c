#include "proto/base/mem.h"

#include <sodium.h>
#include <string.h>

void *mem_new(size_t count, size_t size)
{
    void *memory = calloc(MAX(count, 1), MAX(size, 1));
    if (!memory)
        abort();
    return memory;
}

void *mem_copy(const void *bytes, size_t len)
{
    void *copy = mem_new(1, len);
    if (len)
        memcpy(copy, bytes, len);
    return copy;
}

void *mem_new_secret(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
        abort();
    /* libsodium ends the block at a page boundary, so its size sets its alignment. */
    total = ROUND_UP(MAX(total, 1), 64);
    void *memory = sodium_malloc(total);
    if (!memory)
        abort();
    return memset(memory, 0, total);
}

void mem_free_secret(void *secret)
{
    sodium_free(secret);
}

void mem_wipe(void *bytes, size_t len)
{
    sodium_memzero(bytes, len);
}

struct blob blob_copy(const void *bytes, size_t len)
{
    return (struct blob){mem_copy(bytes, len), len};
}

void blob_clear(struct blob *blob)
{
    if (blob->data)
        mem_wipe(blob->data, blob->len);
    free(blob->data);
    *blob = (struct blob){0};
}
