/* IPv4 headers, and the layouts of UDP and ICMP. Addresses are numbers, in host order. */
#pragma once

#include <netinet/in.h>

#include "proto/wire/checksum.h"

#define IPV4_HEADER 20
#define IPV4_PACKET_MAX 1500
#define IPV4_PLAIN 0x45 /* the first byte: version 4, no options */
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_FRAGMENT_BITS 0x3fff

enum {
    IPV4_LENGTH_AT = 2,
    IPV4_FLAGS_AT = 6,
    IPV4_TTL_AT = 8,
    IPV4_PROTOCOL_AT = 9,
    IPV4_CHECKSUM_AT = 10,
    IPV4_SOURCE_AT = 12,
    IPV4_DESTINATION_AT = 16,
};

#define UDP_HEADER 8
enum { UDP_SOURCE_AT = 0, UDP_DESTINATION_AT = 2, UDP_LENGTH_AT = 4, UDP_CHECKSUM_AT = 6 };

#define ICMP_HEADER 8
#define ICMP_CHECKSUM_AT 2

/* Whether one host on another machine can have the address: it is none of 0/8, loopback,
 * multicast, the reserved range and broadcast. */
static inline bool ipv4_is_host(uint32_t address)
{
    uint32_t first = address >> 24;
    return first != 0 && first != 127 && first < 224;
}

/* The header of a packet of our own, which is `len` bytes in all. */
void ipv4_write_header(uint8_t *out, size_t len, uint8_t protocol, uint32_t source,
                       uint32_t destination);
