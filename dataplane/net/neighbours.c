/* The neighbour table. A held packet always belongs to an entry that is being asked for, so it is
 * sent or counted within NEIGHBOUR_TRIES * NEIGHBOUR_RETRY. */
#include "dataplane/net/neighbours.h"

#include "proto/base/mem.h"

struct neighbour {
    uint32_t address; /* 0 for a free entry */
    struct mac mac;
    bool known;
    unsigned tries; /* questions still unanswered */
    uint64_t heard, used, retry;
};

struct held {
    const struct neighbour *neighbour; /* NULL for a free place */
    size_t len;
    uint8_t packet[IPV4_PACKET_MAX];
};

struct neighbours {
    struct ethernet *ethernet;
    uint64_t due; /* no later than any retry */
    size_t oldest_held;
    struct neighbour entries[NEIGHBOURS_MAX];
    struct held held[NEIGHBOURS_HELD_MAX];
};

struct neighbours *neighbours_new(struct ethernet *ethernet)
{
    struct neighbours *table = mem_new(1, sizeof *table);
    table->ethernet = ethernet;
    table->due = NEVER;
    return table;
}

void neighbours_free(struct neighbours *table)
{
    free(table);
}

static struct neighbour *find(struct neighbours *table, uint32_t address)
{
    for (size_t i = 0; i < NEIGHBOURS_MAX; i++)
        if (table->entries[i].address == address)
            return &table->entries[i];
    return NULL;
}

static void hold(struct neighbours *table, const struct neighbour *neighbour, const uint8_t *packet,
                 size_t len)
{
    struct held *held = &table->held[table->oldest_held++ % NEIGHBOURS_HELD_MAX];
    if (held->neighbour)
        counter_add(&table->ethernet->counters[ETHERNET_HOLD_FULL], 1);
    held->neighbour = neighbour;
    held->len = len;
    memcpy(held->packet, packet, len);
}

/* Sends what waits for the neighbour, in order, or drops it if the neighbour is unknown. */
static void release(struct neighbours *table, const struct neighbour *neighbour)
{
    for (size_t i = 0; i < NEIGHBOURS_HELD_MAX; i++) {
        struct held *held = &table->held[(table->oldest_held + i) % NEIGHBOURS_HELD_MAX];
        if (held->neighbour != neighbour)
            continue;
        held->neighbour = NULL;
        if (neighbour->known)
            ethernet_send_ipv4(table->ethernet, neighbour->mac, held->packet, held->len);
        else
            counter_add(&table->ethernet->counters[ETHERNET_NO_NEIGHBOUR], 1);
    }
}

static void forget(struct neighbours *table, struct neighbour *neighbour)
{
    *neighbour = (struct neighbour){0};
    release(table, neighbour);
}

/* Unanswered entries give way first, so a scan of the network cannot push the gateway out. */
static struct neighbour *add(struct neighbours *table, uint32_t address)
{
    struct neighbour *spare = table->entries;
    for (struct neighbour *n = spare; spare->address && n < table->entries + NEIGHBOURS_MAX; n++)
        if (!n->address || (n->known == spare->known ? n->used < spare->used : spare->known))
            spare = n;
    forget(table, spare);
    spare->address = address;
    return spare;
}

static void ask(struct neighbours *table, struct neighbour *neighbour, uint64_t now)
{
    arp_send(table->ethernet, ARP_REQUEST, MAC_BROADCAST, neighbour->address);
    counter_add(&table->ethernet->counters[ETHERNET_ARP_ASKED], 1);
    neighbour->tries++;
    neighbour->retry = now + NEIGHBOUR_RETRY;
    table->due = MIN(table->due, neighbour->retry);
}

void neighbours_send(struct neighbours *table, uint32_t next_hop, const uint8_t *packet, size_t len,
                     uint64_t now)
{
    struct neighbour *neighbour = find(table, next_hop);
    if (!neighbour)
        neighbour = add(table, next_hop);
    neighbour->used = now;
    if (now >= neighbour->heard + NEIGHBOUR_STALE)
        neighbour->known = false;

    if (neighbour->known)
        ethernet_send_ipv4(table->ethernet, neighbour->mac, packet, len);
    else
        hold(table, neighbour, packet, len);
    if (!neighbour->tries && (!neighbour->known || now >= neighbour->heard + NEIGHBOUR_FRESH))
        ask(table, neighbour, now);
}

void neighbours_learn(struct neighbours *table, uint32_t address, struct mac mac, uint64_t now)
{
    struct neighbour *neighbour = address ? find(table, address) : NULL;
    if (!neighbour)
        return;
    neighbour->mac = mac;
    neighbour->known = true;
    neighbour->tries = 0;
    neighbour->heard = now;
    release(table, neighbour);
}

uint64_t neighbours_tick(struct neighbours *table, uint64_t now)
{
    if (now < table->due)
        return table->due;
    table->due = NEVER;
    for (struct neighbour *n = table->entries; n < table->entries + NEIGHBOURS_MAX; n++) {
        if (!n->tries)
            continue;
        if (now < n->retry)
            table->due = MIN(table->due, n->retry);
        else if (n->tries < NEIGHBOUR_TRIES)
            ask(table, n, now);
        else
            forget(table, n);
    }
    return table->due;
}
