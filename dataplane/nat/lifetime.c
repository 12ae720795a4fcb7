/* Follows TCP's flags and DNS's answers. The state picks a timeout and never drops a packet, so a
 * wrong guess costs at most an early or a late expiry. */
#include "dataplane/nat/lifetime.h"

#define DNS_PORT 53

enum { ANSWERED = 1, FIN_OUT = 2, FIN_IN = 4, RESET = 8, NOT_DNS = 16 };

static uint8_t tcp_flags(const struct ipv4 *packet)
{
    return packet->bytes[IPV4_HEADER + TCP_FLAGS_AT];
}

/* Not only a SYN: a connection that the table has lost gets a new port, and so a prompt reset from
 * its peer instead of silence. */
bool lifetime_opens(enum transport transport, const struct ipv4 *packet)
{
    return transport != TRANSPORT_TCP || !(tcp_flags(packet) & TCP_RST);
}

static enum flow_timer track_tcp(uint8_t *state, uint8_t flags, enum direction direction)
{
    if (flags & TCP_RST)
        *state |= RESET;
    else if (direction == INBOUND)
        *state |= ANSWERED;
    else if ((flags & (TCP_SYN | TCP_ACK)) == TCP_SYN)
        *state = 0;
    else
        *state &= ~RESET; /* the persona carries on, so the reset was forged or stale */
    if (flags & TCP_FIN)
        *state |= direction == OUTBOUND ? FIN_OUT : FIN_IN;

    if (*state & RESET || (*state & FIN_OUT && *state & FIN_IN))
        return FLOW_SPENT;
    return *state == ANSWERED ? FLOW_TCP_ESTABLISHED : FLOW_TCP_TRANSITORY;
}

void lifetime_track(struct flows *flows, struct flow *flow, const struct ipv4 *packet,
                    enum direction direction, uint64_t now)
{
    if (flow->key.transport == TRANSPORT_TCP) {
        flows_renew(flows, flow, track_tcp(&flow->state, tcp_flags(packet), direction), now);
    } else if (direction == INBOUND) {
        /* Only the persona keeps these alive, or a remote host could hold its quota for ever. */
        if (flow->timer == FLOW_DNS)
            flows_renew(flows, flow, FLOW_SPENT, now);
    } else if (flow->key.transport == TRANSPORT_PING) {
        flows_renew(flows, flow, FLOW_PING, now);
    } else {
        if (transport_endpoint(TRANSPORT_UDP, packet->bytes, END_DESTINATION).port != DNS_PORT)
            flow->state |= NOT_DNS;
        flows_renew(flows, flow, flow->state & NOT_DNS ? FLOW_UDP : FLOW_DNS, now);
    }
}
