/* IPv4 packets: the one parser, edits that keep checksums right, and the packets that the client
 * makes up itself. Addresses and ports are in host order. */
#pragma once

#include <netinet/in.h>

#include "proto/base/bytes.h"

#define IP_HEADER 20
#define TCP_HEADER 20
#define UDP_HEADER 8 /* an ICMP header is as long, and so is the least that an error quotes */
#define IP_USUAL_TTL 64
#define IP_ANSWER_MAX (2 * (IP_HEADER + UDP_HEADER))

enum { TCP_FIN = 0x01, TCP_SYN = 0x02, TCP_RST = 0x04, TCP_ACK = 0x10 };

enum ip_end { END_SOURCE, END_DESTINATION };

enum ip_kind {
    KIND_TCP,
    KIND_UDP,
    KIND_ECHO_REQUEST,
    KIND_ECHO_REPLY,
    KIND_ICMP_ERROR,
    KIND_LATER_FRAGMENT, /* of UDP or ICMP */
};

enum ip_verdict { IP_GOOD, IP_MALFORMED, IP_HAS_OPTIONS, IP_UNSUPPORTED };

struct segment {
    uint32_t seq, end; /* `end` counts SYN and FIN */
    uint32_t ack;
    uint8_t flags;
};

/* A view of bytes that it does not own. Edits change the bytes, and not the fields. */
struct ip_packet {
    uint8_t *bytes;
    size_t len;
    enum ip_kind kind;
    uint8_t protocol, ttl;
    uint16_t id;
    bool dont_fragment, more_fragments;
    uint32_t address[2];
    uint16_t port[2]; /* an echo's id is the port of the end that asks; the other end has 0 */
    struct segment segment;
};

/* Bytes past the length in the header are left out. */
enum ip_verdict ip_parse(struct ip_packet *packet, uint8_t *bytes, size_t len);
/* The start of a packet that a KIND_ICMP_ERROR quotes. It has no `segment`. */
enum ip_verdict ip_parse_quote(struct ip_packet *quote, const struct ip_packet *error);

bool ip_is_unicast(uint32_t address);

/* A transport checksum that was wrong stays wrong. `port` is ignored where there is none. */
void ip_set_end(struct ip_packet *packet, enum ip_end end, uint32_t address, uint16_t port);
/* Also clears TOS. */
void ip_set_header(struct ip_packet *packet, uint8_t ttl, uint16_t id);
/* After an edit of an error's quote. */
void ip_seal_error(struct ip_packet *error);

/* One conversation, as the application sees it. Its own address is always tutti0's. */
struct flow_key {
    uint32_t remote;
    uint16_t remote_port, local_port;
    uint32_t protocol; /* this wide so that there is no padding to hash */
};

/* Each writes a packet from the remote end to the application, and returns its length. */
size_t ip_make_reset(uint8_t out[IP_ANSWER_MAX], const struct flow_key *key, uint32_t seq,
                     uint32_t ack);
size_t ip_make_unreachable(uint8_t out[IP_ANSWER_MAX], const struct flow_key *key);
