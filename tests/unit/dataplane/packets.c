/* Packets by the letter of RFC 768, 791, 792, 793 and 826, two bytes at a time. */
#include "tests/unit/dataplane/packets.h"

static uint16_t complement(uint32_t sum, const uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++)
        sum += i % 2 ? bytes[i] : bytes[i] * 256U;
    while (sum > 0xffff)
        sum = sum % 0x10000 + sum / 0x10000;
    return (uint16_t)~sum;
}

static uint16_t transport_complement(const uint8_t *packet, size_t len)
{
    uint32_t pseudo = (uint16_t)~complement(packet[9] + (uint32_t)len - 20, packet + 12, 8);
    return complement(packet[9] == IPPROTO_ICMP ? 0 : pseudo, packet + 20, len - 20);
}

void packet_seal_header(uint8_t *packet)
{
    bytes_store(packet + 10, 2, 0);
    bytes_store(packet + 10, 2, complement(0, packet, 20));
}

struct bytes packet_with(struct bytes packet, size_t at, size_t width, uint64_t value)
{
    bytes_store(packet.at + at, width, value);
    packet_seal_header(packet.at);
    uint8_t protocol = packet.at[9];
    uint8_t *field = packet.at + (protocol == IPPROTO_TCP ? 36 : protocol == IPPROTO_UDP ? 26 : 22);
    bytes_store(field, 2, 0);
    uint16_t sum = transport_complement(packet.at, packet.len);
    bytes_store(field, 2, sum || protocol != IPPROTO_UDP ? sum : 0xffff);
    return packet;
}

struct bytes packet_cut(struct bytes packet, size_t len)
{
    packet.len = len;
    bytes_store(packet.at + 2, 2, len);
    packet_seal_header(packet.at);
    return packet;
}

bool packet_sound(const uint8_t *packet, size_t len)
{
    if (len < 28 || bytes_load(packet + 2, 2) != len || complement(0, packet, 20))
        return false;
    return (packet[9] == IPPROTO_UDP && !bytes_load(packet + 26, 2)) ||
           !transport_complement(packet, len);
}

static struct bytes ip_packet(uint8_t protocol, uint32_t from, uint32_t to, size_t len)
{
    struct bytes packet = {20 + len, {0x45, [6] = 0x40, [8] = 64, protocol}};
    bytes_store(packet.at + 2, 2, packet.len);
    bytes_store(packet.at + 12, 4, from);
    bytes_store(packet.at + 16, 4, to);
    return packet;
}

struct bytes udp_packet(struct site from, struct site to, size_t len)
{
    struct bytes packet = ip_packet(IPPROTO_UDP, from.address, to.address, 8 + len);
    for (size_t i = 0; i < len; i++)
        packet.at[28 + i] = (uint8_t)(i * 7 + 1);
    bytes_store(packet.at + 24, 2, 8 + len);
    return packet_with(packet, 20, 4, (uint32_t)from.port << 16 | to.port);
}

struct bytes tcp_packet(struct site from, struct site to, uint8_t flags, const char *options,
                        size_t options_len)
{
    struct bytes packet = ip_packet(IPPROTO_TCP, from.address, to.address, 20 + options_len);
    bytes_store(packet.at + 24, 8, UINT64_C(0x0123456789abcdef));
    packet.at[32] = (uint8_t)((20 + options_len) / 4 << 4);
    packet.at[33] = flags;
    memcpy(packet.at + 40, options, options_len);
    return packet_with(packet, 20, 4, (uint32_t)from.port << 16 | to.port);
}

struct bytes icmp_packet(uint32_t from, uint32_t to, uint8_t type, uint8_t code, uint32_t rest,
                         const uint8_t *body, size_t len)
{
    struct bytes packet = ip_packet(IPPROTO_ICMP, from, to, 8 + len);
    packet.at[20] = type;
    packet.at[21] = code;
    memcpy(packet.at + 28, body, len);
    return packet_with(packet, 24, 4, rest);
}

struct bytes frame_of(uint64_t to, uint64_t from, uint16_t type, const struct bytes *payload)
{
    struct bytes frame = {.len = 14 + payload->len};
    bytes_store(frame.at, 6, to);
    bytes_store(frame.at + 6, 6, from);
    bytes_store(frame.at + 12, 2, type);
    memcpy(frame.at + 14, payload->at, payload->len);
    return frame;
}

struct bytes arp_frame(uint64_t to, uint16_t operation, uint64_t sender_mac, uint32_t sender,
                       uint64_t target_mac, uint32_t target)
{
    struct bytes arp = {46, {0, 1, 8, 0, 6, 4}};
    bytes_store(arp.at + 6, 2, operation);
    bytes_store(arp.at + 8, 6, sender_mac);
    bytes_store(arp.at + 14, 4, sender);
    bytes_store(arp.at + 18, 6, target_mac);
    bytes_store(arp.at + 24, 4, target);
    return frame_of(to, sender_mac, 0x0806, &arp);
}
