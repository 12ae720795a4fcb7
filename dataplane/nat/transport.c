/* Reads and rewrites transport headers, from one table of their layouts. */
#include "dataplane/nat/transport.h"

enum { OPTION_END = 0, OPTION_NOTHING = 1, OPTION_MSS = 2, OPTION_MSS_SIZE = 4 };

static const struct layout {
    uint8_t protocol, header, port_at[2], checksum_at;
    bool covers_addresses;
} layouts[TRANSPORTS] = {
    [TRANSPORT_TCP] = {IPPROTO_TCP, TCP_HEADER, {0, 2}, TCP_CHECKSUM_AT, true},
    [TRANSPORT_UDP] = {IPPROTO_UDP, UDP_HEADER, {0, 2}, UDP_CHECKSUM_AT, true},
    [TRANSPORT_PING] =
        {IPPROTO_ICMP, ICMP_HEADER, {ICMP_ID_AT, ICMP_ID_AT}, ICMP_CHECKSUM_AT, false},
};

static const uint8_t address_at[] = {IPV4_SOURCE_AT, IPV4_DESTINATION_AT};

enum transport transport_of(uint8_t protocol)
{
    enum transport transport = 0;
    while (transport < TRANSPORTS && layouts[transport].protocol != protocol)
        transport++;
    return transport;
}

static size_t tcp_header_size(const uint8_t *tcp)
{
    return (size_t)(tcp[TCP_OFFSET_AT] >> 4) * 4;
}

bool transport_whole(enum transport transport, const struct ipv4 *packet)
{
    const uint8_t *header = packet->bytes + IPV4_HEADER;
    size_t len = packet->len - IPV4_HEADER, least = layouts[transport].header, stated = least;
    if (len < least)
        return false;
    if (transport == TRANSPORT_TCP)
        stated = tcp_header_size(header);
    if (transport == TRANSPORT_UDP)
        stated = bytes_load(header + UDP_LENGTH_AT, 2);
    return stated >= least && stated <= len;
}

struct endpoint transport_endpoint(enum transport transport, const uint8_t *packet, enum end end)
{
    return (struct endpoint){
        (uint32_t)bytes_load(packet + address_at[end], 4),
        (uint16_t)bytes_load(packet + IPV4_HEADER + layouts[transport].port_at[end], 2),
    };
}

/* In UDP a zero says that there is no checksum, and a ping that is all zeros sums only with the
 * other form of zero. So both take that. */
static void avoid_zero(enum transport transport, uint8_t *checksum)
{
    if (transport != TRANSPORT_TCP && !bytes_load(checksum, 2))
        bytes_store(checksum, 2, UINT16_MAX);
}

void transport_rewrite(enum transport transport, uint8_t *packet, size_t len, enum end end,
                       struct endpoint to)
{
    const struct layout *layout = &layouts[transport];
    struct endpoint was = transport_endpoint(transport, packet, end);
    bytes_store(packet + address_at[end], 4, to.address);
    bytes_store(packet + IPV4_HEADER + layout->port_at[end], 2, to.port);
    checksum_replace(packet + IPV4_CHECKSUM_AT, was.address, to.address);

    /* A quote may end before TCP's checksum. */
    if (len < (size_t)IPV4_HEADER + layout->checksum_at + 2)
        return;
    uint8_t *checksum = packet + IPV4_HEADER + layout->checksum_at;
    if (transport == TRANSPORT_UDP && !bytes_load(checksum, 2))
        return;
    if (layout->covers_addresses)
        checksum_replace(checksum, was.address, to.address);
    checksum_replace(checksum, was.port, to.port);
    avoid_zero(transport, checksum);
}

/* An unfinished field holds the sum of the pseudo-header. A finished one that happens to hold the
 * same comes out unchanged. */
void transport_finish_checksum(enum transport transport, uint8_t *packet, size_t len)
{
    const struct layout *layout = &layouts[transport];
    uint8_t *header = packet + IPV4_HEADER;
    len -= IPV4_HEADER;
    if (transport == TRANSPORT_UDP)
        len = bytes_load(header + UDP_LENGTH_AT, 2);
    uint64_t pseudo = checksum_sum(packet + IPV4_SOURCE_AT, 8) + layout->protocol + len;
    if (!layout->covers_addresses ||
        bytes_load(header + layout->checksum_at, 2) != checksum_fold(pseudo))
        return;
    checksum_finish(header, len, layout->checksum_at);
    avoid_zero(transport, header + layout->checksum_at);
}

void transport_clamp_mss(uint8_t *packet, size_t mtu)
{
    uint8_t *tcp = packet + IPV4_HEADER;
    size_t size = tcp_header_size(tcp), most = mtu - IPV4_HEADER - TCP_HEADER;
    /* Summing the options whole is right at any alignment of the value. */
    uint64_t was = checksum_sum(tcp + TCP_HEADER, size - TCP_HEADER);
    bool changed = false;
    for (size_t at = TCP_HEADER; at + OPTION_MSS_SIZE <= size && tcp[at] != OPTION_END;) {
        size_t step = tcp[at] == OPTION_NOTHING ? 1 : MAX(tcp[at + 1], 2);
        if (tcp[at] == OPTION_MSS && step == OPTION_MSS_SIZE &&
            bytes_load(tcp + at + 2, 2) > most) {
            bytes_store(tcp + at + 2, 2, most);
            changed = true;
        }
        at += step;
    }
    if (changed)
        checksum_replace(tcp + TCP_CHECKSUM_AT, was,
                         checksum_sum(tcp + TCP_HEADER, size - TCP_HEADER));
}
