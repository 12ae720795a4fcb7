/* TCP, UDP and ping as NAT sees them: a port at each end, which for ping is its identifier. Every
 * change keeps the checksums right, or as wrong as they were. */
#pragma once

#include "dataplane/net/ipv4.h"

#define TCP_HEADER 20
#define TRANSPORT_QUOTE_MIN 8 /* what an ICMP error surely quotes, which holds the ports */
enum { TCP_OFFSET_AT = 12, TCP_FLAGS_AT = 13, TCP_CHECKSUM_AT = 16 };
enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_ACK = 16 };

enum transport { TRANSPORT_TCP, TRANSPORT_UDP, TRANSPORT_PING, TRANSPORTS };
enum end { END_SOURCE, END_DESTINATION };

struct endpoint {
    uint32_t address;
    uint16_t port;
};

/* TRANSPORTS for any other IP protocol. */
enum transport transport_of(uint8_t protocol);
/* Whether the packet holds the whole header of its transport, with lengths that agree. */
bool transport_whole(enum transport transport, const struct ipv4 *packet);

/* These two need IPV4_HEADER + TRANSPORT_QUOTE_MIN bytes. */
struct endpoint transport_endpoint(enum transport transport, const uint8_t *packet, enum end end);
void transport_rewrite(enum transport transport, uint8_t *packet, size_t len, enum end end,
                       struct endpoint to);

/* These two need a whole packet. The first completes a checksum that the sender left to a network
 * card, as senders on veth and virtio do. */
void transport_finish_checksum(enum transport transport, uint8_t *packet, size_t len);
void transport_clamp_mss(uint8_t *packet, size_t mtu);
