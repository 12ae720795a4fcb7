/* Passes packets through NAT, and insists that they come out. */
#pragma once

#include "tests/unit/dataplane/checks.h"

static const struct site inner = {INNER_IP, 40000}, remote = {REMOTE_IP, 443};

static inline struct bytes sent_to_wan(void)
{
    if (bytes_load(record_last(&rig.sent[SIDE_WAN])->at + 12, 2) == ETHERNET_ARP) {
        answer_arp(ROUTER_IP, ROUTER_MAC);
        if (bytes_load(record_last(&rig.sent[SIDE_WAN])->at + 12, 2) == ETHERNET_ARP)
            rig.sent[SIDE_WAN].count--; /* it was only checked, after the packet had gone */
    }
    return packet_in(record_last(&rig.sent[SIDE_WAN]), ROUTER_MAC, WAN_MAC);
}

static inline struct bytes out(persona_t persona, struct bytes packet)
{
    size_t before = rig.sent[SIDE_WAN].count;
    from_slot(persona, packet);
    assert_true(rig.sent[SIDE_WAN].count > before);
    return sent_to_wan();
}

static inline struct bytes in(persona_t persona, struct bytes packet)
{
    size_t before = rig.delivered.count;
    from_wan(packet);
    assert_int_equal(rig.delivered.count, before + 1);
    assert_int_equal(rig.delivered_to, persona);
    return *record_last(&rig.delivered);
}

static inline struct site source_of(struct bytes packet)
{
    size_t port_at = packet.at[9] == IPPROTO_ICMP ? 24 : 20;
    return (struct site){(uint32_t)bytes_load(packet.at + 12, 4),
                         (uint16_t)bytes_load(packet.at + port_at, 2)};
}

static inline struct bytes segment(struct site from, struct site to, uint8_t flags)
{
    return tcp_packet(from, to, flags, "", 0);
}

static inline struct bytes ping(uint32_t from, uint32_t to, uint8_t type, uint16_t id)
{
    return icmp_packet(from, to, type, 0, (uint32_t)id << 16 | 9, (const uint8_t *)"abcde", 5);
}
