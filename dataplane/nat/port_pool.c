/* A ring of ports, in which each free port appears once. */
#include "dataplane/nat/port_pool.h"

void port_pool_init(struct port_pool *pool, struct rng *rng)
{
    pool->front = 0;
    pool->count = PORT_POOL_SIZE;
    for (uint32_t i = 0; i < PORT_POOL_SIZE; i++) {
        uint32_t other = rng_below(rng, i + 1);
        pool->ports[i] = other < i ? pool->ports[other] : 0;
        pool->ports[other] = (uint16_t)(PORT_POOL_FIRST + i);
    }
}

uint16_t port_pool_take(struct port_pool *pool, struct rng *rng)
{
    if (!pool->count)
        return 0;
    uint32_t chosen = (pool->front + rng_below(rng, (pool->count + 1) / 2)) % PORT_POOL_SIZE;
    uint16_t port = pool->ports[chosen];
    pool->ports[chosen] = pool->ports[pool->front];
    pool->front = (pool->front + 1) % PORT_POOL_SIZE;
    pool->count--;
    return port;
}

void port_pool_return(struct port_pool *pool, uint16_t port)
{
    pool->ports[(pool->front + pool->count++) % PORT_POOL_SIZE] = port;
}
