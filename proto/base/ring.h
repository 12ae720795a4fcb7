/* A bounded queue of equal items between one producer and one consumer, which may be two threads.
 * It takes no lock, and allocates only when it is made. */
#pragma once

#include "proto/base/util.h"

struct ring;

/* `capacity` is a power of two. */
struct ring *ring_new(size_t capacity, size_t item_size);
/* Wipes the items that were ever used. */
void ring_free(struct ring *ring);

/* Producer: the item to fill in, or NULL when the ring is full; then publish it. */
void *ring_claim(struct ring *ring);
void ring_publish(struct ring *ring);

/* Consumer: how many items wait; the one that is `index` from the front, or NULL; drop some. */
size_t ring_count(const struct ring *ring);
void *ring_peek(const struct ring *ring, size_t index);
void ring_release(struct ring *ring, size_t count);
