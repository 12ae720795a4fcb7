/* IPv4 packets. An edit touches only bytes that the parser has found to be there. */
#include "client-xdp/packet/ip.h"

#include <netinet/ip_icmp.h>

#include "client-xdp/bpf/shared.h"

#define VERSION_AND_LENGTH 0x45

/* Offsets in the IP header, and in the transport headers. */
enum { AT_TOS = 1, AT_ID = 4, AT_TTL = 8, AT_IP_SUM = 10, AT_ADDRESSES = 12 };
enum { AT_ICMP_SUM = 2, AT_ECHO_ID = 4, AT_UDP_SUM = 6, AT_TCP_SUM = 16 };

static uint16_t fold(uint32_t sum)
{
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)(sum + (sum >> 16));
}

static uint32_t sum_of(const uint8_t *bytes, size_t len)
{
    uint32_t sum = len % 2 ? (uint32_t)bytes[len - 1] << 8 : 0;
    for (size_t i = 0; i + 1 < len; i += 2)
        sum += bytes_load(bytes + i, 2);
    return sum;
}

static bool sum_is_right(const uint8_t *bytes, size_t len)
{
    return fold(sum_of(bytes, len)) == 0xffff;
}

static void seal(uint8_t *bytes, size_t len, size_t sum_at, uint32_t pseudo_header)
{
    bytes_store(bytes + sum_at, 2, 0);
    bytes_store(bytes + sum_at, 2, (uint16_t)~fold(pseudo_header + sum_of(bytes, len)));
}

static enum ip_verdict parse_tcp(struct ip_packet *packet, struct reader *r)
{
    struct segment *segment = &packet->segment;
    size_t len = packet->len - IP_HEADER;

    segment->seq = reader_uint(r, 4);
    segment->ack = reader_uint(r, 4);
    size_t header = (reader_uint(r, 1) >> 4) * 4;
    segment->flags = reader_uint(r, 1);
    if (header < TCP_HEADER || header > len)
        return IP_MALFORMED;
    segment->end =
        segment->seq + (len - header) + !!(segment->flags & TCP_SYN) + !!(segment->flags & TCP_FIN);
    return packet->more_fragments ? IP_UNSUPPORTED : IP_GOOD;
}

static enum ip_verdict parse_icmp(struct ip_packet *packet, struct reader *r)
{
    uint8_t type = reader_uint(r, 1);
    reader_take(r, 3);
    uint16_t id = reader_uint(r, 2);

    switch (type) {
    case ICMP_ECHO:
        packet->kind = KIND_ECHO_REQUEST;
        packet->port[END_SOURCE] = id;
        return IP_GOOD;
    case ICMP_ECHOREPLY:
        packet->kind = KIND_ECHO_REPLY;
        packet->port[END_DESTINATION] = id;
        return IP_GOOD;
    case ICMP_DEST_UNREACH:
    case ICMP_TIME_EXCEEDED:
    case ICMP_PARAMETERPROB:
        packet->kind = KIND_ICMP_ERROR;
        return packet->more_fragments ? IP_UNSUPPORTED : IP_GOOD;
    default:
        return IP_UNSUPPORTED;
    }
}

static enum ip_verdict parse(struct ip_packet *packet, uint8_t *bytes, size_t len, bool quoted)
{
    struct reader r = reader_of(bytes, len);

    *packet = (struct ip_packet){.bytes = bytes};
    uint8_t first = reader_uint(&r, 1);
    reader_take(&r, 1);
    size_t total = reader_uint(&r, 2);
    packet->id = reader_uint(&r, 2);
    uint16_t fragment = reader_uint(&r, 2);
    packet->ttl = reader_uint(&r, 1);
    packet->protocol = reader_uint(&r, 1);
    reader_take(&r, 2);
    packet->address[END_SOURCE] = reader_uint(&r, 4);
    packet->address[END_DESTINATION] = reader_uint(&r, 4);
    packet->dont_fragment = fragment & IP_DF;
    packet->more_fragments = fragment & IP_MF;
    packet->len = quoted ? len : total;

    if (r.failed || first >> 4 != 4 || first < VERSION_AND_LENGTH)
        return IP_MALFORMED;
    if (first != VERSION_AND_LENGTH)
        return IP_HAS_OPTIONS;
    if (packet->len > len || packet->len <= IP_HEADER || fragment & IP_RF ||
        (!quoted && !sum_is_right(bytes, IP_HEADER)))
        return IP_MALFORMED;
    if (packet->protocol != IPPROTO_TCP && packet->protocol != IPPROTO_UDP &&
        packet->protocol != IPPROTO_ICMP)
        return IP_UNSUPPORTED;
    if (fragment & IP_OFFMASK) {
        packet->kind = KIND_LATER_FRAGMENT;
        return quoted || packet->protocol == IPPROTO_TCP ? IP_UNSUPPORTED : IP_GOOD;
    }
    if (packet->len < IP_HEADER + UDP_HEADER)
        return IP_MALFORMED;

    r = reader_of(bytes + IP_HEADER, packet->len - IP_HEADER);
    if (packet->protocol == IPPROTO_ICMP)
        return parse_icmp(packet, &r);
    packet->port[END_SOURCE] = reader_uint(&r, 2);
    packet->port[END_DESTINATION] = reader_uint(&r, 2);
    if (!packet->port[END_SOURCE] || !packet->port[END_DESTINATION])
        return IP_MALFORMED;
    packet->kind = packet->protocol == IPPROTO_TCP ? KIND_TCP : KIND_UDP;
    return packet->kind == KIND_TCP && !quoted ? parse_tcp(packet, &r) : IP_GOOD;
}

enum ip_verdict ip_parse(struct ip_packet *packet, uint8_t *bytes, size_t len)
{
    return parse(packet, bytes, len, false);
}

enum ip_verdict ip_parse_quote(struct ip_packet *quote, const struct ip_packet *error)
{
    size_t at = IP_HEADER + UDP_HEADER;

    if (!sum_is_right(error->bytes + IP_HEADER, error->len - IP_HEADER))
        return IP_MALFORMED;
    return parse(quote, error->bytes + at, error->len - at, true);
}

bool ip_is_unicast(uint32_t address)
{
    unsigned first = address >> 24;
    return first != 0 && first != IN_LOOPBACKNET && first < 224;
}

/* Stores a field, and returns what that adds to a sum over it (RFC 1624). */
static uint32_t replace(uint8_t *field, size_t width, uint32_t value)
{
    uint16_t before = fold(sum_of(field, width));
    bytes_store(field, width, value);
    return (uint16_t)~before + sum_of(field, width);
}

static void adjust(uint8_t *checksum, uint32_t change)
{
    uint16_t sum = ~bytes_load(checksum, 2);
    bytes_store(checksum, 2, (uint16_t)~fold(sum + change));
}

/* In UDP a zero stands for no checksum, and a ping that is all zeros sums only with the other form
 * of zero. */
static void adjust_to_nonzero(uint8_t *checksum, uint32_t change)
{
    adjust(checksum, change);
    if (!bytes_load(checksum, 2))
        bytes_store(checksum, 2, 0xffff);
}

static void adjust_udp(uint8_t *checksum, uint32_t change)
{
    if (bytes_load(checksum, 2))
        adjust_to_nonzero(checksum, change);
}

void ip_set_end(struct ip_packet *packet, enum ip_end end, uint32_t address, uint16_t port)
{
    uint8_t *transport = packet->bytes + IP_HEADER;
    uint32_t change = replace(packet->bytes + AT_ADDRESSES + 4 * end, 4, address);

    seal(packet->bytes, IP_HEADER, AT_IP_SUM, 0);
    switch (packet->kind) {
    case KIND_TCP:
        change += replace(transport + 2 * end, 2, port);
        if (packet->len >= IP_HEADER + AT_TCP_SUM + 2) /* a quote may stop short of it */
            adjust(transport + AT_TCP_SUM, change);
        break;
    case KIND_UDP:
        adjust_udp(transport + AT_UDP_SUM, change + replace(transport + 2 * end, 2, port));
        break;
    case KIND_ECHO_REQUEST:
    case KIND_ECHO_REPLY:
        adjust_to_nonzero(transport + AT_ICMP_SUM, replace(transport + AT_ECHO_ID, 2, port));
        break;
    case KIND_ICMP_ERROR:
    case KIND_LATER_FRAGMENT:
        break;
    }
}

void ip_set_header(struct ip_packet *packet, uint8_t ttl, uint16_t id)
{
    packet->bytes[AT_TOS] = 0;
    packet->bytes[AT_TTL] = ttl;
    bytes_store(packet->bytes + AT_ID, 2, id);
    seal(packet->bytes, IP_HEADER, AT_IP_SUM, 0);
}

void ip_seal_error(struct ip_packet *error)
{
    seal(error->bytes + IP_HEADER, error->len - IP_HEADER, AT_ICMP_SUM, 0);
}

static void put_header(struct writer *w, uint8_t protocol, uint32_t from, uint32_t to, size_t body)
{
    uint8_t *header = w->start + w->len;

    writer_uint(w, 1, VERSION_AND_LENGTH);
    writer_uint(w, 1, 0);
    writer_uint(w, 2, IP_HEADER + body);
    writer_uint(w, 2, 0);
    writer_uint(w, 2, IP_DF);
    writer_uint(w, 1, IP_USUAL_TTL);
    writer_uint(w, 1, protocol);
    writer_uint(w, 2, 0);
    writer_uint(w, 4, from);
    writer_uint(w, 4, to);
    seal(header, IP_HEADER, AT_IP_SUM, 0);
}

size_t ip_make_reset(uint8_t out[IP_ANSWER_MAX], const struct flow_key *key, uint32_t seq,
                     uint32_t ack)
{
    struct writer w = writer_of(out, IP_ANSWER_MAX);

    put_header(&w, IPPROTO_TCP, key->remote, TUNNEL_ADDRESS, TCP_HEADER);
    writer_uint(&w, 2, key->remote_port);
    writer_uint(&w, 2, key->local_port);
    writer_uint(&w, 4, seq);
    writer_uint(&w, 4, ack);
    writer_uint(&w, 1, TCP_HEADER / 4 << 4);
    writer_uint(&w, 1, TCP_RST | TCP_ACK);
    writer_uint(&w, 6, 0); /* window, checksum and urgent pointer */
    seal(out + IP_HEADER, TCP_HEADER, AT_TCP_SUM,
         sum_of(out + AT_ADDRESSES, 8) + IPPROTO_TCP + TCP_HEADER);
    return w.len;
}

size_t ip_make_unreachable(uint8_t out[IP_ANSWER_MAX], const struct flow_key *key)
{
    struct writer w = writer_of(out, IP_ANSWER_MAX);

    put_header(&w, IPPROTO_ICMP, key->remote, TUNNEL_ADDRESS, IP_ANSWER_MAX - IP_HEADER);
    writer_uint(&w, 1, ICMP_DEST_UNREACH);
    writer_uint(&w, 1, ICMP_PORT_UNREACH); /* Linux tells a connected socket of hard errors only */
    writer_uint(&w, 6, 0);
    put_header(&w, IPPROTO_UDP, TUNNEL_ADDRESS, key->remote, UDP_HEADER);
    writer_uint(&w, 2, key->local_port);
    writer_uint(&w, 2, key->remote_port);
    writer_uint(&w, 2, UDP_HEADER);
    writer_uint(&w, 2, 0);
    seal(out + IP_HEADER, w.len - IP_HEADER, AT_ICMP_SUM, 0);
    return w.len;
}
