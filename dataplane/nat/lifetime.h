/* How the packets of a flow decide how long it lives. */
#pragma once

#include "dataplane/nat/flows.h"

enum direction { OUTBOUND, INBOUND };

/* Whether an outbound packet that has no flow gets one. */
bool lifetime_opens(enum transport transport, const struct ipv4 *packet);
/* `packet` is whole, and belongs to `flow`. */
void lifetime_track(struct flows *flows, struct flow *flow, const struct ipv4 *packet,
                    enum direction direction, uint64_t now);
