/* The wires around the data plane under test. Every client uploads numbered packets of the largest
 * size, and each must come out of NAT once, in order and intact, or the process ends.
 *
 * The clients talk to a first data plane, whose input is taped. The one under test is played that
 * tape, many rounds on end, so that 100 clients do not run on its core between two of its turns. */
#pragma once

#include "bench/combine_world.h"
#include "dataplane/poller.h"

#define TRAFFIC_HEADERS (ETHERNET_HEADER + IPV4_HEADER + UDP_HEADER)

/* The clients' frames that wait in the LAN port's receive ring. They stay in place until the next
 * traffic_play(), also once they have been received. */
struct arrivals {
    size_t count;
    struct arrival {
        const uint8_t *frame; /* the UDP payload */
        size_t len;
    } frames[POLLER_DRAIN_MAX];
};

/* Returns the data plane under test. */
struct poller_work *traffic_open(uint64_t buffer_budget);
/* Tapes this many turns. */
void traffic_record(size_t turns, bool uploading);
/* Plays the tape up to the next turn, for the caller to take. NULL at its end. */
const struct arrivals *traffic_play(void);

uint64_t traffic_packets_out(void);
/* Fails unless every packet has come out and no counter shows a drop. */
void traffic_check(void);
