#include "proto/base/ring.h"

#include <assert.h>
#include <stdatomic.h>

#include "proto/base/mem.h"

#define CACHE_LINE 64

struct ring {
    size_t capacity, item_size;
    uint8_t *items;
    uint8_t gap_before[CACHE_LINE];
    _Atomic size_t published;
    uint8_t gap_between[CACHE_LINE];
    _Atomic size_t released;
};

struct ring *ring_new(size_t capacity, size_t item_size)
{
    assert(capacity && (capacity & (capacity - 1)) == 0);
    struct ring *ring = mem_new(1, sizeof *ring);
    ring->capacity = capacity;
    ring->item_size = item_size;
    ring->items = mem_new(capacity, item_size);
    return ring;
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    mem_wipe(ring->items, MIN(ring->published + 1, ring->capacity) * ring->item_size);
    free(ring->items);
    free(ring);
}

static void *item_at(const struct ring *ring, size_t position)
{
    return ring->items + (position & (ring->capacity - 1)) * ring->item_size;
}

void *ring_claim(struct ring *ring)
{
    size_t published = atomic_load_explicit(&ring->published, memory_order_relaxed);
    size_t released = atomic_load_explicit(&ring->released, memory_order_acquire);
    return published - released < ring->capacity ? item_at(ring, published) : NULL;
}

void ring_publish(struct ring *ring)
{
    size_t published = atomic_load_explicit(&ring->published, memory_order_relaxed);
    atomic_store_explicit(&ring->published, published + 1, memory_order_release);
}

size_t ring_count(const struct ring *ring)
{
    return atomic_load_explicit(&ring->published, memory_order_acquire) -
           atomic_load_explicit(&ring->released, memory_order_relaxed);
}

void *ring_peek(const struct ring *ring, size_t index)
{
    if (index >= ring_count(ring))
        return NULL;
    return item_at(ring, atomic_load_explicit(&ring->released, memory_order_relaxed) + index);
}

void ring_release(struct ring *ring, size_t count)
{
    assert(count <= ring_count(ring));
    size_t released = atomic_load_explicit(&ring->released, memory_order_relaxed);
    atomic_store_explicit(&ring->released, released + count, memory_order_release);
}
