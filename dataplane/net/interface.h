/* An IPv4 host on one Ethernet. It answers ARP and ping by itself, and passes on only whole packets
 * from a single host to its own address. */
#pragma once

#include "dataplane/net/neighbours.h"

#define INTERFACE_ANNOUNCEMENTS 3 /* a second apart, as a link may be slow to come up */

struct interface_options {
    struct outlet *outlet;
    struct mac mac;
    struct subnet subnet;
    uint32_t router; /* 0 for none */
};

struct interface {
    struct ethernet ethernet;
    struct neighbours *neighbours;
    uint32_t router;
    unsigned announced;
    uint64_t next_announcement;
};

void interface_init(struct interface *interface, const struct interface_options *options);
void interface_clear(struct interface *interface);

/* True, with `packet` inside `frame`, for one that is left to the caller. */
bool interface_receive(struct interface *interface, const uint8_t *frame, size_t len, uint64_t now,
                       struct ipv4 *packet);
/* Sends a packet of up to IPV4_PACKET_MAX bytes towards the destination in its header. */
void interface_route(struct interface *interface, const uint8_t *packet, size_t len, uint64_t now);
/* Returns when next to be called, or NEVER. */
uint64_t interface_tick(struct interface *interface, uint64_t now);

struct counter_set interface_counters(const struct interface *interface, enum side side);
