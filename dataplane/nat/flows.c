/* The tables of mappings and flows. A flow in use is in one timer's queue, which is in order of
 * expiry as all its flows have one timeout, and in one list of its persona's account. */
#include "dataplane/nat/flows.h"

#include <rte_errno.h>
#include <rte_hash.h>
#include <rte_memory.h>
#include <stdio.h>

#include "dataplane/nat/port_pool.h"
#include "proto/crypto/hash.h"

/* At least what RFC 5382, 4787 and 5508 ask for, which allow less for DNS. */
const uint64_t flow_timeouts[FLOW_TIMERS] = {
    [FLOW_TCP_TRANSITORY] = 4 * MINUTE,
    [FLOW_TCP_ESTABLISHED] = 2 * HOUR + 4 * MINUTE,
    [FLOW_UDP] = 5 * MINUTE,
    [FLOW_DNS] = 30 * SECOND,
    [FLOW_PING] = MINUTE,
    [FLOW_SPENT] = 10 * SECOND,
};

TAILQ_HEAD(flow_list, flow);

struct mapping {
    struct mapping_key key;
    uint32_t flows;
    uint16_t outside_port;
};

struct account {
    persona_t persona;
    size_t count;
    struct flow_list live, spent;
};

struct flows {
    struct rng *rng;
    /* Personas and remote hosts choose the keys, and could make DPDK's own hashes collide. */
    uint8_t hash_key[PRF_KEY_SIZE];
    struct rte_hash *by_inside, *by_outside; /* mappings, and flows */
    size_t count;
    struct flow_list unused, timers[FLOW_TIMERS];
    struct account accounts[RELAY_PERSONAS];
    struct port_pool ports[TRANSPORTS];
    struct mapping mappings[TRANSPORTS][UINT16_MAX + 1]; /* by outside port */
    struct flow all[FLOWS_MAX];
};

static struct rte_hash *hash_new(uint32_t key_size, struct error *err)
{
    static unsigned made;
    char name[RTE_HASH_NAMESIZE];
    snprintf(name, sizeof name, "nat%u", made++);
    struct rte_hash *hash = rte_hash_create(&(struct rte_hash_parameters){
        .name = name,
        .entries = FLOWS_MAX,
        .key_len = key_size,
        .socket_id = SOCKET_ID_ANY,
        .extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE, /* so that all the entries fit */
    });
    if (hash)
        rte_hash_reset(hash); /* touches its pages now, and not on the polling core */
    else
        error_format(err, "cannot make the NAT table: %s", rte_strerror(rte_errno));
    return hash;
}

struct flows *flows_new(struct rng *rng, struct error *err)
{
    struct flows *flows = mem_new(1, sizeof *flows);
    mem_wipe(flows, sizeof *flows); /* likewise */
    flows->rng = rng;
    rng_fill(rng, flows->hash_key, sizeof flows->hash_key);
    TAILQ_INIT(&flows->unused);
    for (size_t i = 0; i < FLOWS_MAX; i++)
        TAILQ_INSERT_TAIL(&flows->unused, &flows->all[i], by_timer);
    for (size_t i = 0; i < FLOW_TIMERS; i++)
        TAILQ_INIT(&flows->timers[i]);
    for (size_t i = 0; i < RELAY_PERSONAS; i++) {
        TAILQ_INIT(&flows->accounts[i].live);
        TAILQ_INIT(&flows->accounts[i].spent);
    }
    for (size_t i = 0; i < TRANSPORTS; i++)
        port_pool_init(&flows->ports[i], rng);

    flows->by_inside = hash_new(sizeof(struct mapping_key), err);
    flows->by_outside = hash_new(sizeof(struct flow_key), err);
    if (flows->by_inside && flows->by_outside)
        return flows;
    flows_free(flows);
    return NULL;
}

void flows_free(struct flows *flows)
{
    if (!flows)
        return;
    rte_hash_free(flows->by_inside);
    rte_hash_free(flows->by_outside);
    free(flows);
}

#define SIGNATURE(flows, key) ((hash_sig_t)prf((flows)->hash_key, key, sizeof *(key)))

static struct mapping *find_mapping(struct flows *flows, const struct mapping_key *key)
{
    void *found = NULL;
    rte_hash_lookup_with_hash_data(flows->by_inside, key, SIGNATURE(flows, key), &found);
    return found;
}

static struct flow_key key_of(enum transport transport, uint16_t outside_port,
                              struct endpoint remote)
{
    uint16_t remote_port = transport == TRANSPORT_TCP ? remote.port : 0;
    return (struct flow_key){remote.address, remote_port, outside_port, transport};
}

struct flow *flows_find_outside(struct flows *flows, enum transport transport,
                                uint16_t outside_port, struct endpoint remote)
{
    struct flow_key key = key_of(transport, outside_port, remote);
    void *found = NULL;
    rte_hash_lookup_with_hash_data(flows->by_outside, &key, SIGNATURE(flows, &key), &found);
    return found;
}

struct flow *flows_find_inside(struct flows *flows, const struct mapping_key *inside,
                               struct endpoint remote)
{
    const struct mapping *mapping = find_mapping(flows, inside);
    return mapping ? flows_find_outside(flows, inside->transport, mapping->outside_port, remote)
                   : NULL;
}

const struct mapping_key *flows_inside(const struct flows *flows, const struct flow *flow)
{
    return &flows->mappings[flow->key.transport][flow->key.outside_port].key;
}

static struct account *account_of(struct flows *flows, const struct flow *flow)
{
    return &flows->accounts[flows_inside(flows, flow)->persona % RELAY_PERSONAS];
}

static struct flow_list *account_list(struct flows *flows, const struct flow *flow)
{
    struct account *account = account_of(flows, flow);
    return flow->timer == FLOW_SPENT ? &account->spent : &account->live;
}

static void dequeue(struct flows *flows, struct flow *flow)
{
    struct flow_list *list = account_list(flows, flow);
    TAILQ_REMOVE(list, flow, by_persona);
    TAILQ_REMOVE(&flows->timers[flow->timer], flow, by_timer);
}

void flows_renew(struct flows *flows, struct flow *flow, enum flow_timer timer, uint64_t now)
{
    dequeue(flows, flow);
    flow->timer = timer;
    flow->expires = now + flow_timeouts[timer];
    struct flow_list *list = account_list(flows, flow);
    TAILQ_INSERT_TAIL(list, flow, by_persona);
    TAILQ_INSERT_TAIL(&flows->timers[timer], flow, by_timer);
}

/* False for NULL. */
static bool remove_flow(struct flows *flows, struct flow *flow)
{
    if (!flow)
        return false;
    dequeue(flows, flow);
    account_of(flows, flow)->count--;
    flows->count--;
    rte_hash_del_key_with_hash(flows->by_outside, &flow->key, SIGNATURE(flows, &flow->key));
    TAILQ_INSERT_HEAD(&flows->unused, flow, by_timer);

    struct mapping *mapping = &flows->mappings[flow->key.transport][flow->key.outside_port];
    if (--mapping->flows == 0) {
        rte_hash_del_key_with_hash(flows->by_inside, &mapping->key,
                                   SIGNATURE(flows, &mapping->key));
        port_pool_return(&flows->ports[flow->key.transport], mapping->outside_port);
    }
    return true;
}

/* The relay gives a persona's place to another only once it has forgotten the first. */
static struct account *open_account(struct flows *flows, persona_t persona)
{
    struct account *account = &flows->accounts[persona % RELAY_PERSONAS];
    while (account->persona != persona && (remove_flow(flows, TAILQ_FIRST(&account->live)) ||
                                           remove_flow(flows, TAILQ_FIRST(&account->spent))))
        continue;
    account->persona = persona;
    return account;
}

static struct mapping *add_mapping(struct flows *flows, const struct mapping_key *key)
{
    struct port_pool *pool = &flows->ports[key->transport];
    for (size_t i = 0; !pool->count && i < FLOWS_EXPIRED_AT_ONCE; i++)
        remove_flow(flows, TAILQ_FIRST(&flows->timers[FLOW_SPENT]));
    uint16_t port = port_pool_take(pool, flows->rng);
    if (!port)
        return NULL;
    struct mapping *mapping = &flows->mappings[key->transport][port];
    *mapping = (struct mapping){.key = *key, .outside_port = port};
    rte_hash_add_key_with_hash_data(flows->by_inside, key, SIGNATURE(flows, key), mapping);
    return mapping;
}

static struct flow *refuse(enum flow_refusal *refusal, enum flow_refusal reason)
{
    *refusal = reason;
    return NULL;
}

struct flow *flows_add(struct flows *flows, const struct mapping_key *inside,
                       struct endpoint remote, enum flow_refusal *refusal)
{
    struct account *account = open_account(flows, inside->persona);
    if (account->count == FLOWS_PER_PERSONA && !remove_flow(flows, TAILQ_FIRST(&account->spent)))
        return refuse(refusal, FLOW_OVER_QUOTA);
    if (flows->count == FLOWS_MAX && !remove_flow(flows, TAILQ_FIRST(&flows->timers[FLOW_SPENT])))
        return refuse(refusal, FLOW_TABLE_FULL);
    struct mapping *mapping = find_mapping(flows, inside);
    if (!mapping)
        mapping = add_mapping(flows, inside);
    if (!mapping)
        return refuse(refusal, FLOW_NO_PORT);

    struct flow *flow = TAILQ_FIRST(&flows->unused);
    TAILQ_REMOVE(&flows->unused, flow, by_timer);
    *flow = (struct flow){
        .key = key_of(inside->transport, mapping->outside_port, remote),
        .timer = FLOW_SPENT,
    };
    TAILQ_INSERT_HEAD(&flows->timers[FLOW_SPENT], flow, by_timer);
    TAILQ_INSERT_HEAD(&account->spent, flow, by_persona);
    rte_hash_add_key_with_hash_data(flows->by_outside, &flow->key, SIGNATURE(flows, &flow->key),
                                    flow);
    mapping->flows++;
    account->count++;
    flows->count++;
    return flow;
}

uint64_t flows_expire(struct flows *flows, uint64_t now)
{
    uint64_t next = NEVER;
    size_t budget = FLOWS_EXPIRED_AT_ONCE;
    for (size_t timer = 0; timer < FLOW_TIMERS; timer++) {
        struct flow *first;
        while ((first = TAILQ_FIRST(&flows->timers[timer])) && first->expires <= now && budget)
            budget -= remove_flow(flows, first);
        if (first)
            next = MIN(next, first->expires);
    }
    return next;
}

size_t flows_count(const struct flows *flows)
{
    return flows->count;
}
