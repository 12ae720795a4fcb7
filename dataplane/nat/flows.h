/* NAT's state. A mapping ties a persona's port to an outside port, whatever the destination. A flow
 * lets one remote end use a mapping, which lasts as long as it has a flow. All memory is taken at
 * the start. */
#pragma once

#include <sys/queue.h>

#include "dataplane/nat/transport.h"
#include "proto/crypto/rng.h"
#include "proto/roles/relay/relay.h"

#define FLOWS_MAX 131072
#define FLOWS_PER_PERSONA 4096
#define FLOWS_EXPIRED_AT_ONCE 64

enum flow_timer {
    FLOW_TCP_TRANSITORY, /* opening, or closed at one end */
    FLOW_TCP_ESTABLISHED,
    FLOW_UDP,
    FLOW_DNS,
    FLOW_PING,
    FLOW_SPENT, /* closed, or a lookup that was answered: it gives way when room is short */
    FLOW_TIMERS,
};

extern const uint64_t flow_timeouts[FLOW_TIMERS];

enum flow_refusal { FLOW_OVER_QUOTA, FLOW_TABLE_FULL, FLOW_NO_PORT };

/* These two are hashed whole, so they have no padding. */
struct mapping_key {
    persona_t persona;
    uint32_t address;
    uint16_t port, transport;
};

struct flow_key {
    uint32_t remote_address;
    uint16_t remote_port; /* 0 but in TCP: any port of a host that was addressed may answer */
    uint16_t outside_port;
    uint32_t transport;
};

struct flow {
    struct flow_key key;
    uint8_t timer;
    uint8_t state; /* the caller's own; 0 at first */
    uint64_t expires;
    TAILQ_ENTRY(flow) by_timer, by_persona;
};

struct flows;

/* `rng` outlives the table. */
struct flows *flows_new(struct rng *rng, struct error *err);
void flows_free(struct flows *flows);

struct flow *flows_find_outside(struct flows *flows, enum transport transport,
                                uint16_t outside_port, struct endpoint remote);
struct flow *flows_find_inside(struct flows *flows, const struct mapping_key *inside,
                               struct endpoint remote);
/* For a flow that is not there. It expires at once unless it is renewed. */
struct flow *flows_add(struct flows *flows, const struct mapping_key *inside,
                       struct endpoint remote, enum flow_refusal *refusal);
void flows_renew(struct flows *flows, struct flow *flow, enum flow_timer timer, uint64_t now);
const struct mapping_key *flows_inside(const struct flows *flows, const struct flow *flow);

/* Removes a few flows that are due. Returns when next to be called, or NEVER. */
uint64_t flows_expire(struct flows *flows, uint64_t now);
size_t flows_count(const struct flows *flows);
