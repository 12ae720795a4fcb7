/* The IPv4 packets that the data plane itself makes. None may be fragmented, so none needs an ID
 * (RFC 6864). */
#include "dataplane/net/ipv4.h"

#define OWN_TTL 64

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
