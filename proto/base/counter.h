/* Named counters. One thread writes each and any may read it. A module lists its own once:
 *
 *     #define NAT_COUNTERS(X) X(NAT_NO_PORT, "drop_nat_no_port") ...
 *     enum { NAT_COUNTERS(COUNTER_ID) NAT_COUNTER_COUNT };
 *     static const char *const names[] = {NAT_COUNTERS(COUNTER_NAME)};
 *
 * Every reason to drop a packet has its own counter, whose name starts with "drop_". */
#pragma once

#include <stdatomic.h>

#include "proto/base/util.h"

#define COUNTER_ID(id, name) id,
#define COUNTER_NAME(id, name) name,

typedef _Atomic uint64_t counter_t;

struct counter_set {
    const char *const *names;
    const counter_t *values;
    size_t count;
};

static inline uint64_t counter_get(const counter_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void counter_add(counter_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, counter_get(counter) + amount, memory_order_relaxed);
}
