/* A persona's ports: for each protocol, a secret permutation of all port numbers. So an inner port
 * has one outer port whatever the destination, no two collide, and the outer ports show neither the
 * host's port range nor the order in which it hands ports out. */
#pragma once

#include "proto/crypto/rng.h"

#define PORT_ROUNDS 12

struct ports {
    uint8_t rounds[3][PORT_ROUNDS][256];
};

void ports_draw(struct ports *ports, struct rng *rng);
/* `protocol` is TCP, UDP or ICMP. For the first two, no port but 0 maps to 0. */
uint16_t ports_outer(const struct ports *ports, uint8_t protocol, uint16_t inner);
uint16_t ports_inner(const struct ports *ports, uint8_t protocol, uint16_t outer);
