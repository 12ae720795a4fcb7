/* Lets the polling thread sleep until a frame comes, a time is reached or another thread wakes it.
 * A wake is never lost: one that comes early ends the next sleep at once. */
#pragma once

#include "proto/base/error.h"

#define SLEEPER_NAP 200 /* the longest sleep beside a port that has no socket */

struct sleeper;

/* Watches every AF_XDP and AF_PACKET socket of the process, since DPDK does not tell which is a
 * port's. `naps` says that some port has none. */
struct sleeper *sleeper_new(bool naps, struct error *err);
/* NULL is allowed. */
void sleeper_free(struct sleeper *sleeper);

/* `duration` may be NEVER. */
void sleeper_sleep(struct sleeper *sleeper, uint64_t duration);
/* From any thread. */
void sleeper_wake(struct sleeper *sleeper);
