/* A ring of datagrams, searched from the newest: ids come round again. */
#include "client-xdp/packet/fragments.h"

#define DATAGRAM_LIFETIME (30 * SECOND)

void fragments_admit(struct fragments *fragments, const struct ip_packet *first, uint16_t new_id,
                     uint64_t now)
{
    fragments->datagrams[fragments->next++ % DATAGRAMS_MAX] = (struct datagram){
        .expires = now + DATAGRAM_LIFETIME,
        .address = {first->address[END_SOURCE], first->address[END_DESTINATION]},
        .id = first->id,
        .new_id = new_id,
        .protocol = first->protocol,
    };
}

const struct datagram *fragments_find(const struct fragments *fragments,
                                      const struct ip_packet *later, uint64_t now)
{
    for (size_t age = 1; age <= DATAGRAMS_MAX; age++) {
        const struct datagram *datagram =
            &fragments->datagrams[(fragments->next - age) % DATAGRAMS_MAX];
        if (now < datagram->expires && datagram->id == later->id &&
            datagram->protocol == later->protocol &&
            memcmp(datagram->address, later->address, sizeof(later->address)) == 0)
            return datagram;
    }
    return NULL;
}
