/* The latest datagrams whose first fragment was let through in one direction. Later fragments have
 * no ports, so they pass only on the strength of that one, and only if they come after it. */
#pragma once

#include "client-xdp/packet/ip.h"

#define DATAGRAMS_MAX 64

/* Empty when zeroed. */
struct fragments {
    size_t next;
    struct datagram {
        uint64_t expires;
        uint32_t address[2];
        uint16_t id, new_id;
        uint8_t protocol;
    } datagrams[DATAGRAMS_MAX];
};

void fragments_admit(struct fragments *fragments, const struct ip_packet *first, uint16_t new_id,
                     uint64_t now);
/* The datagram that `later` is part of, or NULL. */
const struct datagram *fragments_find(const struct fragments *fragments,
                                      const struct ip_packet *later, uint64_t now);
