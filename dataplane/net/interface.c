/* Takes a port's frames apart. Each one is answered, passed on, or counted under one reason; only
 * ARP among others is overheard in silence. */
#include "dataplane/net/interface.h"

#include <netinet/ip_icmp.h>

void interface_init(struct interface *interface, const struct interface_options *options)
{
    *interface = (struct interface){
        .ethernet = {.outlet = options->outlet, .mac = options->mac, .subnet = options->subnet},
        .neighbours = neighbours_new(&interface->ethernet),
        .router = options->router,
    };
}

void interface_clear(struct interface *interface)
{
    neighbours_free(interface->neighbours);
    interface->neighbours = NULL;
}

/* False, as the frame goes no further. */
static bool count(struct interface *interface, size_t counter)
{
    counter_add(&interface->ethernet.counters[counter], 1);
    return false;
}

static bool receive_arp(struct interface *interface, const uint8_t *bytes, size_t len, uint64_t now)
{
    uint32_t ours = interface->ethernet.subnet.address;
    struct arp arp;
    if (!arp_parse(&arp, bytes, len))
        return count(interface, ETHERNET_ARP_MALFORMED);
    if (arp.sender == ours)
        return count(interface, ETHERNET_ARP_CONFLICT);
    neighbours_learn(interface->neighbours, arp.sender, arp.sender_mac, now);
    if (arp.operation != ARP_REQUEST || arp.target != ours)
        return false;
    arp_send(&interface->ethernet, ARP_REPLY, arp.sender_mac, arp.sender);
    return count(interface, ETHERNET_ARP_ANSWERED);
}

static bool answer_echo(struct interface *interface, struct mac to, const struct ipv4 *request)
{
    size_t len = request->len - IPV4_HEADER;
    if (len < ICMP_HEADER || request->len > IPV4_PACKET_MAX ||
        !checksum_holds(request->bytes + IPV4_HEADER, len))
        return count(interface, ETHERNET_ECHO_MALFORMED);
    uint8_t *reply = ethernet_claim(&interface->ethernet, to, ETHERNET_IPV4, request->len);
    if (!reply)
        return false;
    ipv4_write_header(reply, request->len, IPPROTO_ICMP, request->destination, request->source);
    uint8_t *icmp = memcpy(reply + IPV4_HEADER, request->bytes + IPV4_HEADER, len);
    icmp[0] = ICMP_ECHOREPLY;
    checksum_set(icmp, len, ICMP_CHECKSUM_AT);
    return count(interface, ETHERNET_ECHO_ANSWERED);
}

bool interface_receive(struct interface *interface, const uint8_t *frame, size_t len, uint64_t now,
                       struct ipv4 *packet)
{
    const struct ethernet *ethernet = &interface->ethernet;
    if (len < ETHERNET_HEADER)
        return count(interface, ETHERNET_RUNT);
    bool to_us = memcmp(frame, ethernet->mac.bytes, MAC_SIZE) == 0;
    uint64_t type = bytes_load(frame + ETHERNET_TYPE_AT, 2);
    if (type == ETHERNET_ARP && (to_us || mac_is_group(frame)))
        return receive_arp(interface, frame + ETHERNET_HEADER, len - ETHERNET_HEADER, now);
    if (!to_us)
        return count(interface, ETHERNET_OTHER_MAC);
    if (type != ETHERNET_IPV4)
        return count(interface, ETHERNET_OTHER_TYPE);

    enum ipv4_verdict verdict = ipv4_parse(packet, frame + ETHERNET_HEADER, len - ETHERNET_HEADER);
    if (verdict != IPV4_GOOD)
        return count(interface, ETHERNET_IP_MALFORMED + verdict);
    if (packet->destination != ethernet->subnet.address)
        return count(interface, ETHERNET_OTHER_ADDRESS);
    if (mac_is_group(frame + ETHERNET_SOURCE_AT) || !ipv4_is_host(packet->source) ||
        packet->source == packet->destination)
        return count(interface, ETHERNET_BAD_SOURCE);
    if (packet->protocol == IPPROTO_ICMP && packet->len > IPV4_HEADER &&
        packet->bytes[IPV4_HEADER] == ICMP_ECHO)
        return answer_echo(interface, mac_at(frame + ETHERNET_SOURCE_AT), packet);
    return true;
}

void interface_route(struct interface *interface, const uint8_t *packet, size_t len, uint64_t now)
{
    uint32_t to = (uint32_t)bytes_load(packet + IPV4_DESTINATION_AT, 4);
    uint32_t next_hop = subnet_contains(interface->ethernet.subnet, to) ? to : interface->router;
    if (next_hop)
        neighbours_send(interface->neighbours, next_hop, packet, len, now);
    else
        count(interface, ETHERNET_NO_ROUTE);
}

uint64_t interface_tick(struct interface *interface, uint64_t now)
{
    struct ethernet *ethernet = &interface->ethernet;
    if (now >= interface->next_announcement) {
        arp_send(ethernet, ARP_REQUEST, MAC_BROADCAST, ethernet->subnet.address);
        bool more = ++interface->announced < INTERFACE_ANNOUNCEMENTS;
        interface->next_announcement = more ? now + SECOND : NEVER;
    }
    uint64_t retry = neighbours_tick(interface->neighbours, now);
    return MIN(retry, interface->next_announcement);
}

struct counter_set interface_counters(const struct interface *interface, enum side side)
{
    static const char *const names[SIDES][ETHERNET_COUNTER_COUNT] = {
        {ETHERNET_COUNTERS(COUNTER_NAME, "lan")},
        {ETHERNET_COUNTERS(COUNTER_NAME, "wan")},
    };
    return (struct counter_set){names[side], interface->ethernet.counters, ETHERNET_COUNTER_COUNT};
}
