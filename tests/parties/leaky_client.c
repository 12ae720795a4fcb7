/* tutti-leaky-client: the real client, but each packet of its own holds up its next answer, as if
 * one thread did both jobs. The anonymity benchmark must catch it. */
#include "common/clock.h"
#include "proto/roles/client/state.h"
#include "tests/parties/wrap.h"

#define DELAY_PER_PACKET 5 /* microseconds */

static uint64_t packets_of(struct client *client)
{
    struct counter_set counters = endpoint_counters(client_endpoint(client));
    uint64_t packets = 0;

    for (size_t i = 0; i < counters.count; i++)
        if (strncmp(counters.names[i], "packets_", strlen("packets_")) == 0)
            packets += counter_get(&counters.values[i]);
    return packets;
}

WRAP(cell_send);

uint32_t wrap_cell_send(struct client *client, struct client_epoch *epoch, uint64_t round,
                        const struct grant_list *grants, struct moment now)
{
    static uint64_t paid_for;
    uint64_t packets = packets_of(client);
    uint64_t until = clock_us() + (packets - paid_for) * DELAY_PER_PACKET;

    paid_for = packets;
    while (clock_us() < until)
        continue;
    return real_cell_send(client, epoch, round, grants, now);
}
