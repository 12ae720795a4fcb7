/* Ethernet framing, and ARP for IPv4 (RFC 826). Every byte of a claimed frame is written, so none
 * of a buffer's earlier contents leaves. */
#include "dataplane/net/ethernet.h"

#define PAYLOAD_MIN 46
#define ARP_SIZE 28
/* Hardware type and size of Ethernet, protocol type and size of IPv4. */
#define ARP_FORMAT UINT64_C(0x000108000604)

struct mac mac_of_group(uint32_t group)
{
    struct mac mac;
    bytes_store(mac.bytes, MAC_SIZE, UINT64_C(0x01005e000000) | (group & 0x7fffff));
    return mac;
}

uint8_t *ethernet_claim(struct ethernet *ethernet, struct mac to, uint16_t type, size_t len)
{
    struct outlet *outlet = ethernet->outlet;
    uint8_t *frame = outlet->claim(outlet, ETHERNET_HEADER + MAX(len, PAYLOAD_MIN));
    if (!frame)
        return NULL;
    memcpy(frame, to.bytes, MAC_SIZE);
    memcpy(frame + ETHERNET_SOURCE_AT, ethernet->mac.bytes, MAC_SIZE);
    bytes_store(frame + ETHERNET_TYPE_AT, 2, type);
    if (len < PAYLOAD_MIN)
        memset(frame + ETHERNET_HEADER, 0, PAYLOAD_MIN);
    return frame + ETHERNET_HEADER;
}

void ethernet_send_ipv4(struct ethernet *ethernet, struct mac to, const uint8_t *packet, size_t len)
{
    uint8_t *out = ethernet_claim(ethernet, to, ETHERNET_IPV4, len);
    if (out)
        memcpy(out, packet, len);
}

bool arp_parse(struct arp *arp, const uint8_t *bytes, size_t len)
{
    struct reader r = reader_of(bytes, len);
    uint64_t format = reader_uint(&r, 6), operation = reader_uint(&r, 2);
    const uint8_t *sender_mac = reader_take(&r, MAC_SIZE);
    uint32_t sender = (uint32_t)reader_uint(&r, 4);
    reader_take(&r, MAC_SIZE);
    uint32_t target = (uint32_t)reader_uint(&r, 4);
    if (r.failed || format != ARP_FORMAT || mac_is_group(sender_mac) ||
        (operation != ARP_REQUEST && operation != ARP_REPLY))
        return false;
    *arp = (struct arp){(enum arp_operation)operation, mac_at(sender_mac), sender, target};
    return true;
}

void arp_send(struct ethernet *ethernet, enum arp_operation operation, struct mac to,
              uint32_t target)
{
    uint8_t *out = ethernet_claim(ethernet, to, ETHERNET_ARP, ARP_SIZE);
    if (!out)
        return;
    struct mac target_mac = operation == ARP_REPLY ? to : (struct mac){{0}};
    struct writer w = writer_of(out, ARP_SIZE);
    writer_uint(&w, 6, ARP_FORMAT);
    writer_uint(&w, 2, operation);
    writer_put(&w, ethernet->mac.bytes, MAC_SIZE);
    writer_uint(&w, 4, ethernet->subnet.address);
    writer_put(&w, target_mac.bytes, MAC_SIZE);
    writer_uint(&w, 4, target);
}
