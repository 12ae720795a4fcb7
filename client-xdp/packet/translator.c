/* The client's address translation. No TCP connection ever sends under two personas, which would
 * link them, and nothing reaches an application but on a flow that it has opened under this one. */
#include "client-xdp/packet/translator.h"

#include "client-xdp/bpf/shared.h"
#include "client-xdp/packet/flows.h"
#include "client-xdp/packet/fragments.h"
#include "client-xdp/packet/ports.h"

/* A TTL up to this is a traceroute's. Any higher one is the host's default, and would mark it. */
#define TTL_KEPT_MAX 32
#define DNS_PORT 53

#define TRANSLATOR_COUNTERS(X) \
    X(SENT, "packets_from_applications") \
    X(DELIVERED, "packets_to_applications") \
    X(FLOWS_OPENED, "flows_opened") \
    X(FLOWS_CUT, "flows_cut") \
    X(OUT_MALFORMED, "drop_out_malformed") \
    X(OUT_OPTIONS, "drop_out_ip_options") \
    X(OUT_UNSUPPORTED, "drop_out_unsupported") \
    X(OUT_SOURCE, "drop_out_source") \
    X(OUT_DESTINATION, "drop_out_destination") \
    X(OUT_FRAGMENT, "drop_out_fragment") \
    X(OUT_NO_CONNECTION, "drop_out_no_connection") \
    X(OUT_FLOWS_FULL, "drop_out_flows_full") \
    X(IN_MALFORMED, "drop_in_malformed") \
    X(IN_OPTIONS, "drop_in_ip_options") \
    X(IN_UNSUPPORTED, "drop_in_unsupported") \
    X(IN_ADDRESS, "drop_in_address") \
    X(IN_FRAGMENT, "drop_in_fragment") \
    X(IN_NO_FLOW, "drop_in_no_flow")

enum outcome {
    TRANSLATOR_COUNTERS(COUNTER_ID) COUNTER_COUNT,
    REFUSED, /* by the endpoint, which counts that */
    STALE,
};

static const char *const counter_names[] = {TRANSLATOR_COUNTERS(COUNTER_NAME)};

static const enum outcome outbound_faults[] = {[IP_MALFORMED] = OUT_MALFORMED,
                                               [IP_HAS_OPTIONS] = OUT_OPTIONS,
                                               [IP_UNSUPPORTED] = OUT_UNSUPPORTED};
static const enum outcome inbound_faults[] = {[IP_MALFORMED] = IN_MALFORMED,
                                              [IP_HAS_OPTIONS] = IN_OPTIONS,
                                              [IP_UNSUPPORTED] = IN_UNSUPPORTED};

/* All that starts anew with a persona, but for the flows. */
struct guise {
    uint32_t generation, address;
    struct rng_stream random;
    struct ports ports;
    struct fragments outbound, inbound;
};

struct translator {
    struct endpoint *endpoint;
    struct applications *applications;
    struct flows *flows;
    struct guise guise;
    uint64_t now;
    counter_t counters[COUNTER_COUNT];
};

static void count(struct translator *t, enum outcome outcome)
{
    if (outcome < COUNTER_COUNT)
        counter_add(&t->counters[outcome], 1);
}

static struct flow_key key_of(const struct ip_packet *packet, enum ip_end local)
{
    return (struct flow_key){.remote = packet->address[!local],
                             .remote_port = packet->port[!local],
                             .local_port = packet->port[local],
                             .protocol = packet->protocol};
}

static enum flow_state state_of(const struct flow *flow)
{
    if (flow->key.protocol != IPPROTO_TCP) {
        bool query = flow->key.protocol == IPPROTO_ICMP || flow->key.remote_port == DNS_PORT;
        return query ? FLOW_QUERY : FLOW_DATAGRAMS;
    }
    if (tcp_is_closed(&flow->tcp))
        return FLOW_CLOSED;
    if (!flow->tcp.established)
        return FLOW_OPENING;
    return flow->tcp.fin_out ? FLOW_HALF_CLOSED : FLOW_ESTABLISHED;
}

static void report_liveness(struct translator *t)
{
    endpoint_live_until(t->endpoint, flows_live_until(t->flows));
}

static void send_reset(struct translator *t, const struct flow_key *key, uint32_t seq, uint32_t ack)
{
    uint8_t reset[IP_ANSWER_MAX];
    t->applications->deliver(t->applications, reset, ip_make_reset(reset, key, seq, ack));
}

/* Tells the application that a live flow is over.
 *
 * Its kernel takes an RST only at the very number that it expects next (RFC 5961). That is `acked`,
 * or `delivered` while an ACK is being delayed. If it is neither, an ACK is on its way to us, and
 * gets the RST for a segment without a connection. */
static void cut(struct translator *t, const struct flow *flow)
{
    count(t, FLOWS_CUT);
    if (flow->key.protocol == IPPROTO_TCP) {
        send_reset(t, &flow->key, flow->tcp.acked, flow->tcp.sent);
        if (flow->tcp.delivered != flow->tcp.acked)
            send_reset(t, &flow->key, flow->tcp.delivered, flow->tcp.sent);
    } else if (flow->key.protocol == IPPROTO_UDP) {
        uint8_t error[IP_ANSWER_MAX];
        t->applications->deliver(t->applications, error, ip_make_unreachable(error, &flow->key));
    }
}

static void retire(struct translator *t, struct flow *flow)
{
    if (flow_is_live(flow->state))
        cut(t, flow);
    if (flow->key.protocol == IPPROTO_TCP)
        flows_touch(t->flows, flow, FLOW_RETIRED, t->now);
    else
        flows_remove(t->flows, flow);
}

static void retire_all(struct translator *t)
{
    for (enum flow_state state = 0; state < FLOW_RETIRED; state++) {
        for (struct flow *flow; (flow = flows_oldest(t->flows, state));)
            retire(t, flow);
    }
}

static void put_on(struct guise *guise, const struct persona_view *persona)
{
    mem_wipe(guise, sizeof(*guise));
    guise->generation = persona->generation;
    guise->address = ntohl(persona->address);
    rng_stream_seed(&guise->random, persona->port_key);
    ports_draw(&guise->ports, &guise->random.rng);
}

static void follow_persona(struct translator *t)
{
    const struct persona_view *persona = endpoint_persona(t->endpoint);

    if (persona->generation != t->guise.generation) {
        retire_all(t);
        put_on(&t->guise, persona);
    }
}

/* Rewrites a copy, since the original is needed again if the persona turns out to have changed. */
static enum outcome forward(struct translator *t, const struct ip_packet *packet, uint16_t id)
{
    uint8_t bytes[MTU_MAX];
    struct ip_packet copy = *packet;

    copy.bytes = memcpy(bytes, packet->bytes, packet->len);
    ip_set_end(&copy, END_SOURCE, t->guise.address,
               ports_outer(&t->guise.ports, packet->protocol, packet->port[END_SOURCE]));
    ip_set_header(&copy, packet->ttl <= TTL_KEPT_MAX ? packet->ttl : IP_USUAL_TTL, id);
    switch (endpoint_send(t->endpoint, bytes, copy.len)) {
    case SEND_QUEUED:
        return SENT;
    case SEND_STALE:
        return STALE;
    default:
        return REFUSED;
    }
}

static enum outcome forward_on_flow(struct translator *t, const struct ip_packet *packet)
{
    /* A packet that is never split needs no id (RFC 6864). */
    bool atomic = packet->dont_fragment && !packet->more_fragments;
    uint16_t id = atomic ? 0 : (uint16_t)rng_u64(&t->guise.random.rng);

    report_liveness(t);
    enum outcome outcome = forward(t, packet, id);
    if (outcome == SENT && packet->more_fragments)
        fragments_admit(&t->guise.outbound, packet, id, t->now);
    return outcome;
}

static enum outcome open_flow(struct translator *t, const struct ip_packet *packet,
                              const struct flow_key *key)
{
    struct flow *flow = flows_add(t->flows, key, FLOW_OPENING, t->now);

    if (!flow)
        return OUT_FLOWS_FULL;
    if (packet->kind == KIND_TCP)
        tcp_open(&flow->tcp, &packet->segment);
    flows_touch(t->flows, flow, state_of(flow), t->now);

    /* A flow that has sent nothing belongs to no persona yet, and may open under the next. */
    enum outcome outcome = forward_on_flow(t, packet);
    if (outcome == SENT)
        count(t, FLOWS_OPENED);
    else
        flows_remove(t->flows, flow);
    return outcome;
}

static enum outcome send_on_flow(struct translator *t, const struct ip_packet *packet)
{
    const struct segment *segment = &packet->segment;
    struct flow_key key = key_of(packet, END_SOURCE);
    struct flow *flow = flows_find(t->flows, &key);

    if (packet->kind == KIND_TCP) {
        bool opens = tcp_is_opening(segment) && !(flow && flow->tcp.first_seq == segment->seq);
        if (opens && flow) {
            flows_remove(t->flows, flow);
            flow = NULL;
        }
        if (!opens && (!flow || flow->state == FLOW_RETIRED)) {
            if (!(segment->flags & TCP_RST))
                send_reset(t, &key, segment->ack, segment->end);
            return OUT_NO_CONNECTION;
        }
        if (flow)
            tcp_saw_outbound(&flow->tcp, segment);
    }
    if (!flow)
        return open_flow(t, packet, &key);
    flows_touch(t->flows, flow, state_of(flow), t->now);
    return forward_on_flow(t, packet);
}

static enum outcome send_packet(struct translator *t, const struct ip_packet *packet)
{
    if (packet->len > MTU_MAX)
        return OUT_MALFORMED;
    if (packet->address[END_SOURCE] != TUNNEL_ADDRESS)
        return OUT_SOURCE;
    /* Discovery by multicast or broadcast carries the host's name. */
    if (!ip_is_unicast(packet->address[END_DESTINATION]))
        return OUT_DESTINATION;
    /* The host's ICMP errors would show its kernel, and a rate limit that all personas share. */
    if (packet->kind == KIND_ICMP_ERROR || packet->kind == KIND_ECHO_REPLY)
        return OUT_UNSUPPORTED;
    if (packet->kind != KIND_LATER_FRAGMENT)
        return send_on_flow(t, packet);

    const struct datagram *datagram = fragments_find(&t->guise.outbound, packet, t->now);
    return datagram ? forward(t, packet, datagram->new_id) : OUT_FRAGMENT;
}

void translator_send(struct translator *t, const uint8_t *bytes, size_t len, uint64_t now)
{
    struct ip_packet packet;
    enum ip_verdict verdict = ip_parse(&packet, (uint8_t *)bytes, len); /* only a copy is edited */
    enum outcome outcome;

    t->now = now;
    if (verdict != IP_GOOD) {
        count(t, outbound_faults[verdict]);
        return;
    }
    while ((outcome = send_packet(t, &packet)) == STALE)
        follow_persona(t);
    count(t, outcome);
}

/* The present persona's flow for a packet whose `local` end has the persona's address and port. */
static struct flow *find_outer(struct translator *t, const struct ip_packet *packet,
                               enum ip_end local)
{
    struct flow_key key = key_of(packet, local);

    key.local_port = ports_inner(&t->guise.ports, packet->protocol, key.local_port);
    struct flow *flow = flows_find(t->flows, &key);
    return flow && flow->state != FLOW_RETIRED ? flow : NULL;
}

static enum outcome restore_error(struct translator *t, struct ip_packet *error)
{
    struct ip_packet quote;
    enum ip_verdict verdict = ip_parse_quote(&quote, error);

    if (verdict != IP_GOOD)
        return inbound_faults[verdict];
    if (quote.kind == KIND_ICMP_ERROR || quote.kind == KIND_ECHO_REPLY)
        return IN_UNSUPPORTED;
    const struct flow *flow = find_outer(t, &quote, END_SOURCE);
    if (!flow || quote.address[END_SOURCE] != t->guise.address)
        return IN_NO_FLOW;
    ip_set_end(&quote, END_SOURCE, TUNNEL_ADDRESS, flow->key.local_port);
    ip_set_end(error, END_DESTINATION, TUNNEL_ADDRESS, 0);
    ip_seal_error(error);
    return DELIVERED;
}

static enum outcome restore_reply(struct translator *t, struct ip_packet *packet)
{
    struct flow *flow = find_outer(t, packet, END_DESTINATION);

    if (!flow)
        return IN_NO_FLOW;
    if (packet->kind == KIND_TCP) {
        /* It could open a connection to a service on that port, which would name the host. */
        if (packet->segment.flags & TCP_SYN && !(packet->segment.flags & TCP_ACK))
            return IN_UNSUPPORTED;
        tcp_saw_inbound(&flow->tcp, &packet->segment);
    }
    flows_touch(t->flows, flow, state_of(flow), t->now);
    if (packet->more_fragments)
        fragments_admit(&t->guise.inbound, packet, packet->id, t->now);
    ip_set_end(packet, END_DESTINATION, TUNNEL_ADDRESS, flow->key.local_port);
    return DELIVERED;
}

static enum outcome restore(struct translator *t, struct ip_packet *packet)
{
    uint32_t source = packet->address[END_SOURCE];

    if (packet->address[END_DESTINATION] != t->guise.address || !ip_is_unicast(source) ||
        source == TUNNEL_ADDRESS)
        return IN_ADDRESS;
    switch (packet->kind) {
    case KIND_ECHO_REQUEST:
        return IN_UNSUPPORTED;
    case KIND_ICMP_ERROR:
        return restore_error(t, packet);
    case KIND_LATER_FRAGMENT:
        if (!fragments_find(&t->guise.inbound, packet, t->now))
            return IN_FRAGMENT;
        ip_set_end(packet, END_DESTINATION, TUNNEL_ADDRESS, 0);
        return DELIVERED;
    default:
        return restore_reply(t, packet);
    }
}

static bool receive_one(struct translator *t)
{
    uint8_t bytes[MTU_MAX];
    struct ip_packet packet;
    size_t len = endpoint_receive(t->endpoint, bytes);

    if (!len)
        return false;
    enum ip_verdict verdict = ip_parse(&packet, bytes, len);
    enum outcome outcome = verdict == IP_GOOD ? restore(t, &packet) : inbound_faults[verdict];
    if (outcome == DELIVERED)
        t->applications->deliver(t->applications, bytes, packet.len);
    count(t, outcome);
    return true;
}

/* Returns when the next flow expires. */
static uint64_t expire(struct translator *t)
{
    uint64_t next = NEVER;

    for (enum flow_state state = 0; state < FLOW_STATES; state++) {
        struct flow *flow;
        while ((flow = flows_oldest(t->flows, state)) && flow->expires <= t->now) {
            if (flow->key.protocol == IPPROTO_TCP && flow_is_live(state))
                retire(t, flow);
            else
                flows_remove(t->flows, flow);
        }
        if (flow)
            next = MIN(next, flow->expires);
    }
    return next;
}

uint64_t translator_tick(struct translator *t, uint64_t now)
{
    size_t received = 0;

    t->now = now;
    follow_persona(t);
    while (received < TRANSLATOR_BATCH && receive_one(t))
        received++;
    uint64_t next = expire(t);
    report_liveness(t);
    return received == TRANSLATOR_BATCH ? now : next;
}

struct translator *translator_new(struct endpoint *endpoint, struct applications *applications,
                                  struct rng *rng)
{
    struct translator *t = mem_new_secret(1, sizeof(*t));

    t->endpoint = endpoint;
    t->applications = applications;
    t->flows = flows_new(rng);
    put_on(&t->guise, endpoint_persona(endpoint));
    return t;
}

void translator_free(struct translator *t)
{
    if (!t)
        return;
    retire_all(t);
    flows_free(t->flows);
    mem_free_secret(t);
}

struct counter_set translator_counters(const struct translator *t)
{
    return (struct counter_set){counter_names, t->counters, COUNTER_COUNT};
}
