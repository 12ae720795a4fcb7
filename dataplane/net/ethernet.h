/* Ethernet frames and ARP messages, on plain buffers, and the outlet by which frames leave. */
#pragma once

#include "dataplane/net/ipv4.h"
#include "proto/base/counter.h"

#define MAC_SIZE 6
#define ETHERNET_HEADER 14
#define ETHERNET_FRAME_MAX (ETHERNET_HEADER + IPV4_PACKET_MAX)
enum { ETHERNET_SOURCE_AT = 6, ETHERNET_TYPE_AT = 12 };
enum { ETHERNET_IPV4 = 0x0800, ETHERNET_ARP = 0x0806 };

enum side { SIDE_LAN, SIDE_WAN, SIDES };

#define ETHERNET_COUNTERS(X, side) \
    X(ETHERNET_RUNT, "drop_" side "_runt") \
    X(ETHERNET_OTHER_MAC, "drop_" side "_other_mac") \
    X(ETHERNET_OTHER_TYPE, "drop_" side "_other_ethertype") \
    X(ETHERNET_OTHER_ADDRESS, "drop_" side "_other_address") \
    X(ETHERNET_BAD_SOURCE, "drop_" side "_bad_source") \
    IPV4_COUNTERS(X, ETHERNET, side) \
    X(ETHERNET_ECHO_MALFORMED, "drop_" side "_echo_malformed") \
    X(ETHERNET_ECHO_ANSWERED, side "_echoes_answered") \
    X(ETHERNET_ARP_MALFORMED, "drop_" side "_arp_malformed") \
    X(ETHERNET_ARP_CONFLICT, "drop_" side "_arp_address_conflict") \
    X(ETHERNET_ARP_ANSWERED, side "_arp_answered") \
    X(ETHERNET_ARP_ASKED, side "_arp_asked") \
    X(ETHERNET_NO_ROUTE, "drop_" side "_no_route") \
    X(ETHERNET_NO_NEIGHBOUR, "drop_" side "_no_neighbour") \
    X(ETHERNET_HOLD_FULL, "drop_" side "_hold_full")

enum { ETHERNET_COUNTERS(COUNTER_ID, "") ETHERNET_COUNTER_COUNT };

struct mac {
    uint8_t bytes[MAC_SIZE];
};

#define MAC_BROADCAST ((struct mac){{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}})

struct outlet {
    /* Room for a frame, which counts as sent and is to be filled in before the next call. NULL if
     * there is none: the outlet has then counted the drop. */
    uint8_t *(*claim)(struct outlet *outlet, size_t len);
};

/* Our end of one Ethernet. */
struct ethernet {
    struct outlet *outlet;
    struct mac mac;
    struct subnet subnet;
    counter_t counters[ETHERNET_COUNTER_COUNT];
};

enum arp_operation { ARP_REQUEST = 1, ARP_REPLY = 2 };

struct arp {
    enum arp_operation operation;
    struct mac sender_mac;
    uint32_t sender, target;
};

static inline struct mac mac_at(const uint8_t *bytes)
{
    struct mac mac;
    memcpy(mac.bytes, bytes, MAC_SIZE);
    return mac;
}

static inline bool mac_is_group(const uint8_t *bytes)
{
    return bytes[0] & 1;
}

struct mac mac_of_group(uint32_t group);

/* Starts a frame, and returns the room for its `len` bytes of payload, or NULL. */
uint8_t *ethernet_claim(struct ethernet *ethernet, struct mac to, uint16_t type, size_t len);
void ethernet_send_ipv4(struct ethernet *ethernet, struct mac to, const uint8_t *packet,
                        size_t len);

bool arp_parse(struct arp *arp, const uint8_t *bytes, size_t len) MUST_CHECK;
void arp_send(struct ethernet *ethernet, enum arp_operation operation, struct mac to,
              uint32_t target);
