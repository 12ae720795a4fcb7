/* NAT between personas and one outside address, for TCP, UDP and ping. A packet leaves only from
 * its persona's own inner address, and comes in only from a host that the persona addressed. */
#pragma once

#include "dataplane/net/ipv4.h"
#include "proto/crypto/rng.h"
#include "proto/roles/relay/relay.h"

#define NAT_ERROR_INTERVAL MILLISECOND /* between ICMP errors to the WAN, on average */
#define NAT_ERROR_BURST 50

enum nat_way { NAT_NOWHERE, NAT_TO_WAN, NAT_TO_PERSONA };

/* The translated packet, or an ICMP error that goes back the way that its cause came. */
struct nat_result {
    persona_t persona;
    size_t len;
    uint8_t packet[IPV4_PACKET_MAX];
};

struct nat;

/* Needs DPDK's EAL. Draws from `rng` only here. */
struct nat *nat_new(struct subnet lan, struct subnet wan, struct rng *rng, struct error *err);
void nat_free(struct nat *nat);

/* The longest packet that a slot or the log carries, from MTU_MIN to MTU_MAX. */
void nat_set_mtu(struct nat *nat, size_t mtu);

/* Takes any bytes. `inner` is in host order. */
enum nat_way nat_outbound(struct nat *nat, persona_t persona, uint32_t inner, const uint8_t *bytes,
                          size_t len, uint64_t now, struct nat_result *result);
/* Takes a packet to the outside address. */
enum nat_way nat_inbound(struct nat *nat, const struct ipv4 *packet, uint64_t now,
                         struct nat_result *result);
/* Does a bounded share of expiry. Returns when next to be called, or NEVER. */
uint64_t nat_tick(struct nat *nat, uint64_t now);

struct counter_set nat_counters(const struct nat *nat);
