/* The polling thread, which alone touches the ports' queues and the gateway while it runs. */
#pragma once

#include "common/files/value.h"
#include "dataplane/dpdk/port.h"
#include "dataplane/gateway.h"

/* Frames from one port between two ticks: all that a round brings, but an end to a flood. */
#define POLLER_DRAIN_MAX 2048

/* Cells stay in their buffers for as long as blame might need them, oldest first. Both counts only
 * rise. Past the bound, the relay copies. */
struct held_frames {
    uint64_t count, released;
    struct rte_mempool *pool;
    struct rte_mbuf *frames[PORT_HELD_MAX];
};

struct poller_work {
    struct port *ports[SIDES];
    struct gateway *gateway;
    uint64_t (*clock)(void);
    struct held_frames held;
};

/* One turn of the loop. Returns when the next is due if no frame comes, or NEVER. */
uint64_t poller_turn(struct poller_work *work);

struct poller;

/* Starts the thread, on the one CPU in `cores`. With none there, a poller that sleeps runs
 * anywhere, and one that spins takes the last CPU. The calling thread leaves the CPU so taken. */
struct poller *poller_start(const struct poller_work *work, const struct core_list *cores,
                            bool sleep, struct error *err);
/* Has a turn taken soon. From any thread. */
void poller_wake(struct poller *poller);
/* Ends the thread. NULL is allowed. */
void poller_stop(struct poller *poller);
