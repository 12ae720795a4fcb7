/* The free outside ports of one transport. Each is drawn at random from the half that has rested
 * longest, so a port tells nothing of its persona and is seldom used again soon. */
#pragma once

#include "proto/crypto/rng.h"

#define PORT_POOL_FIRST 1024
#define PORT_POOL_SIZE (65536 - PORT_POOL_FIRST)

struct port_pool {
    uint32_t front, count;
    uint16_t ports[PORT_POOL_SIZE];
};

void port_pool_init(struct port_pool *pool, struct rng *rng);
/* 0 if there is none. */
uint16_t port_pool_take(struct port_pool *pool, struct rng *rng);
void port_pool_return(struct port_pool *pool, uint16_t port);
