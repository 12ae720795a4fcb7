/* Each permutation is a Feistel network on two bytes, whose round functions are random tables. */
#include "client-xdp/packet/ports.h"

#include <netinet/in.h>

void ports_draw(struct ports *ports, struct rng *rng)
{
    rng_fill(rng, ports->rounds, sizeof(ports->rounds));
}

static uint16_t permute(const uint8_t rounds[PORT_ROUNDS][256], uint16_t port, bool backwards)
{
    uint8_t half[2] = {port >> 8, port & 0xff};

    for (size_t i = 0; i < PORT_ROUNDS; i++) {
        size_t round = backwards ? PORT_ROUNDS - 1 - i : i;
        half[round % 2] ^= rounds[round][half[1 - round % 2]];
    }
    return (uint16_t)(half[0] << 8 | half[1]);
}

static uint16_t map(const struct ports *ports, uint8_t protocol, uint16_t port, bool backwards)
{
    if (protocol == IPPROTO_ICMP)
        return permute(ports->rounds[0], port, backwards);
    if (!port)
        return 0;

    /* A second step leads past 0, and keeps the map one to one. */
    size_t which = protocol == IPPROTO_TCP ? 1 : 2;
    port = permute(ports->rounds[which], port, backwards);
    return port ? port : permute(ports->rounds[which], 0, backwards);
}

uint16_t ports_outer(const struct ports *ports, uint8_t protocol, uint16_t inner)
{
    return map(ports, protocol, inner, false);
}

uint16_t ports_inner(const struct ports *ports, uint8_t protocol, uint16_t outer)
{
    return map(ports, protocol, outer, true);
}
