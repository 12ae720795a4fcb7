/* Links between parties: ordered and whole, but slow, and they break. */
#include <stdio.h>

#include "tests/sim/inner.h"

#define REDIAL_GAP (40 * MILLISECOND)
#define LOCAL_DELAY 20

static struct end *end_of(struct link *link)
{
    return CONTAINER_OF(link, struct end, link);
}

static uint64_t delay_between(const struct node *a, const struct node *b)
{
    if (a->role == ROLE_GUARD || b->role == ROLE_GUARD)
        return a->world->options.guard_delay;
    return a->role == ROLE_CLIENT || b->role == ROLE_CLIENT ? a->world->options.lan_delay
                                                            : LOCAL_DELAY;
}

/* Towards the other end, behind all that was sent before. */
static void transmit(struct end *from, enum event_kind kind, struct blob bytes)
{
    struct world *world = from->node->world;
    struct end *to = from->other;
    uint64_t delay = delay_between(from->node, to->node);
    uint64_t at = MAX(world->now, from->node->cut_until) + delay +
                  rng_below(&from->node->rng.rng, (uint32_t)delay / 2 + 1);
    to->last_delivery = MAX(to->last_delivery, at);
    queue_push(
        world->queue,
        (struct event){
            .at = to->last_delivery, .kind = kind, .node = to->node, .end = to, .bytes = bytes});
}

static void send_message(struct host *host, struct link *link, const uint8_t *bytes, size_t len)
{
    struct end *end = end_of(link);
    struct world *world = end->node->world;
    world_require(world, end->up && len && host == &end->node->host);
    if (end->closed)
        return;
    if (!world->hooks.message) {
        transmit(end, EVENT_MESSAGE, blob_copy(bytes, len));
        return;
    }
    Pb__Message *message = record_unpack(&pb__message__descriptor, bytes, len);
    if (world->hooks.message(world, end->node, end->other->node, message))
        transmit(end, EVENT_MESSAGE, record_pack(message));
    record_free(message);
}

static struct end *open_end(const struct node *from, const struct node *to)
{
    for (struct end *end = from->world->ends; end; end = end->next)
        if (end->node == from && end->other->node == to && !end->closed)
            return end;
    return NULL;
}

void node_send(struct node *from, struct node *to, const Pb__Message *message)
{
    struct end *end = open_end(from, to);
    world_require(from->world, end);
    transmit(end, EVENT_MESSAGE, record_pack(message));
}

static void close_end(struct end *end)
{
    if (end->closed)
        return;
    end->closed = true;
    struct world *world = end->node->world;
    queue_push(
        world->queue,
        (struct event){.at = world->now, .kind = EVENT_LINK_DOWN, .node = end->node, .end = end});
    transmit(end, EVENT_LINK_DOWN, (struct blob){0});
}

static void close_link(struct host *host, struct link *link)
{
    (void)host;
    close_end(end_of(link));
}

static void admit(struct host *host, struct link *link, size_t message_max)
{
    (void)host;
    end_of(link)->message_max = message_max;
}

static bool dials(const struct node *node, const struct node *target)
{
    if (target->role == ROLE_DATAPLANE)
        return node->role == ROLE_CONTROL;
    for (size_t i = 0; target->role != ROLE_CLIENT && i < node->dial_count; i++)
        if (memcmp(node->dials[i].key, target->identity.key, KEY_SIZE) == 0)
            return true;
    return false;
}

static void dial(struct host *host, const struct roster_entry *entries, size_t count)
{
    struct node *node = CONTAINER_OF(host, struct node, host);
    memcpy(node->dials, entries, count * sizeof *entries);
    node->dial_count = count;
    for (struct end *end = node->world->ends; end; end = end->next)
        if (end->node == node && end->link.kind == LINK_DIALLED && !dials(node, end->other->node))
            close_end(end);
    links_redial(node, 0);
}

void links_attach(struct node *node)
{
    node->host.send = send_message;
    node->host.close = close_link;
    node->host.admit = admit;
    node->host.dial = dial;
}

void links_redial(struct node *node, uint64_t delay)
{
    if (node->dial_due)
        return;
    node->dial_due = true;
    queue_push(node->world->queue,
               (struct event){.at = node->world->now + delay, .kind = EVENT_DIAL, .node = node});
}

static struct end *end_new(struct node *node, const struct node *peer, enum link_kind kind)
{
    struct end *end = mem_new(1, sizeof *end);
    end->link.kind = kind;
    memcpy(end->link.key, peer->identity.key, KEY_SIZE);
    end->node = node;
    end->message_max = kind == LINK_ACCEPTED ? MESSAGE_MAX_STRANGER : MESSAGE_MAX;
    end->next = node->world->ends;
    return node->world->ends = end;
}

static void dial_missing(struct node *node)
{
    node->dial_due = false;
    for (struct node *target = node->world->nodes; target < node->world->clients; target++) {
        if (!dials(node, target) || open_end(node, target))
            continue;
        if (!target->party) {
            links_redial(node, REDIAL_GAP);
            continue;
        }
        bool local = target->role == ROLE_DATAPLANE;
        struct end *near = end_new(node, target, local ? LINK_LOCAL : LINK_DIALLED);
        struct end *far = end_new(target, node, local ? LINK_LOCAL : LINK_ACCEPTED);
        near->other = far;
        far->other = near;
        transmit(near, EVENT_LINK_UP, (struct blob){0});
        transmit(far, EVENT_LINK_UP, (struct blob){0});
    }
}

static void take_down(struct end *end)
{
    end->closed = true;
    if (end->up)
        end->node->party->link_down(end->node->party, &end->link, world_moment(end->node->world));
    end->up = false;
}

static void deliver(struct end *end, struct blob bytes)
{
    struct node *node = end->node;
    if (bytes.len > end->message_max) {
        close_end(end);
        return;
    }
    /* The first byte or two of a message name its kind. */
    unsigned kind = (bytes.data[0] & 0x7f) >> 3 | (bytes.data[0] & 0x80 ? bytes.data[1] << 4 : 0);
    if (kind != PB__MESSAGE__KIND_REPORT && kind != PB__MESSAGE__KIND_CHECKPOINT) {
        node->world->messages++;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(&pb__message__descriptor, kind);
        if (world_trace && field)
            fprintf(stderr, "%10.6f %-9s < %s from %s\n", (double)node->world->now / SECOND,
                    node->name, field->name, end->other->node->name);
    }
    node->party->receive(node->party, &end->link, bytes.data, bytes.len, world_moment(node->world));
}

void links_handle(struct node *node, const struct event *event)
{
    struct end *end = event->end;
    if (event->kind == EVENT_DIAL) {
        dial_missing(node);
    } else if (event->kind == EVENT_LINK_DOWN) {
        take_down(end);
        links_redial(node, REDIAL_GAP);
    } else if (event->kind == EVENT_LINK_UP && !end->closed) {
        end->up = true;
        node->party->link_up(node->party, &end->link, world_moment(node->world));
    } else if (!end->closed) {
        deliver(end, event->bytes);
    }
    node_poke(node);
}

void node_break_links(struct node *node)
{
    node->host.note(&node->host, NOTE_INFO, "-- loses its links");
    for (struct end *end = node->world->ends; end; end = end->next)
        if (end->node == node)
            close_end(end);
}

void links_drop_all(struct node *node)
{
    for (struct end *end = node->world->ends; end; end = end->next)
        if (end->node == node)
            close_end(end);
    for (struct end *end = node->world->ends; end; end = end->next)
        if (end->node == node)
            take_down(end);
}

void links_free(struct world *world)
{
    while (world->ends) {
        struct end *end = world->ends;
        world->ends = end->next;
        free(end);
    }
}
