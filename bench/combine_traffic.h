/* The wires around the data plane under test. Every client uploads numbered packets of the largest
 * size, and each must come out of NAT once, in order and intact, or the process ends. */
#pragma once

#include "bench/combine_world.h"
#include "dataplane/poller.h"

#define TRAFFIC_HEADERS (ETHERNET_HEADER + IPV4_HEADER + UDP_HEADER)

/* The clients' frames that wait in the LAN port's receive ring. They stay in place until the next
 * traffic_step(), also once they have been received. */
struct arrivals {
    size_t count;
    struct arrival {
        const uint8_t *frame; /* the UDP payload */
        size_t len;
    } frames[POLLER_DRAIN_MAX];
};

const struct poller_work *traffic_open(uint64_t buffer_budget);
/* Carries what the data plane sent in its last turn, and has the clients answer. */
const struct arrivals *traffic_step(bool uploading);

uint64_t traffic_packets_sent(void);
uint64_t traffic_packets_out(void);
/* Fails unless every packet has come out and no counter shows a drop. */
void traffic_check(void);
