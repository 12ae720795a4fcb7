/* The IPv4 packets that the data plane itself makes. None may be fragmented, so none needs an ID
 * (RFC 6864). */
#include "dataplane/net/ipv4.h"

#define OWN_TTL 64
#define ERROR_MAX 576

bool subnet_reserves(struct subnet subnet, uint32_t address)
{
    uint32_t last = ~subnet.mask, host = address & last;
    return last > 1 && subnet_contains(subnet, address) && (host == 0 || host == last);
}

void ipv4_write_header(uint8_t *out, size_t len, uint8_t protocol, uint32_t source,
                       uint32_t destination)
{
    memset(out, 0, IPV4_HEADER);
    out[0] = IPV4_PLAIN;
    bytes_store(out + IPV4_LENGTH_AT, 2, len);
    bytes_store(out + IPV4_FLAGS_AT, 2, IPV4_DONT_FRAGMENT);
    out[IPV4_TTL_AT] = OWN_TTL;
    out[IPV4_PROTOCOL_AT] = protocol;
    bytes_store(out + IPV4_SOURCE_AT, 4, source);
    bytes_store(out + IPV4_DESTINATION_AT, 4, destination);
    checksum_finish(out, IPV4_HEADER, IPV4_CHECKSUM_AT);
}

size_t ipv4_write_error(uint8_t *out, uint32_t source, const struct ipv4 *cause,
                        struct icmp_error error)
{
    struct writer w = writer_of(out + IPV4_HEADER, ERROR_MAX - IPV4_HEADER);
    writer_uint(&w, 1, error.type);
    writer_uint(&w, 1, error.code);
    writer_uint(&w, 4, 0);
    writer_uint(&w, 2, error.mtu);
    writer_put(&w, cause->bytes, MIN(cause->len, writer_room(&w)));
    checksum_finish(w.start, w.len, ICMP_CHECKSUM_AT);
    ipv4_write_header(out, IPV4_HEADER + w.len, IPPROTO_ICMP, source, cause->source);
    return IPV4_HEADER + w.len;
}
