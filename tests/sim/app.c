/* Applications and the echo server. While its persona lives, an application gets every packet
 * back once, in order and intact: anything else fails the run, unless someone is dishonest. */
#include <inttypes.h>

#include "proto/base/bytes.h"
#include "tests/sim/inner.h"

/* The sender, its life and persona, and the packet's number. */
#define LABEL_SIZE 16
#define WINDOW 48
#define ECHO_DELAY MILLISECOND

static void write_packet(uint8_t *packet, size_t len, const struct node *node, uint64_t number)
{
    struct writer w = writer_of(packet, len);
    writer_uint(&w, 2, node->index);
    writer_uint(&w, 4, node->life);
    writer_uint(&w, 4, node->app.generation);
    writer_uint(&w, 6, number);
    for (size_t i = LABEL_SIZE; i < len; i++)
        packet[i] = (uint8_t)(i * 7 + number + len);
}

static void schedule(struct node *node)
{
    uint64_t wait = 1 + rng_below(&node->world->app_rng.rng, 2 * (uint32_t)node->app.interval);
    queue_push(node->world->queue,
               (struct event){.at = node->world->now + wait, .kind = EVENT_APP_SEND, .node = node});
}

void app_start(struct node *node, uint64_t interval, size_t burst, size_t size_max)
{
    bool idle = !node->app.interval;
    node->app.interval = interval;
    node->app.burst = burst;
    node->app.size_max = size_max;
    if (idle)
        schedule(node);
}

void app_stop(struct node *node)
{
    node->app.interval = 0;
}

bool apps_drained(struct world *world)
{
    for (struct node *node = world->clients; node < world->nodes + world->node_count; node++)
        if (node->party && node->app.echoed != node->app.next)
            return false;
    return true;
}

static struct endpoint *follow_persona(struct node *node)
{
    struct app *app = &node->app;
    struct endpoint *endpoint = client_endpoint(node->client);
    uint32_t generation = endpoint_persona(endpoint)->generation;
    if (generation != app->generation) {
        app->resets += app->next > 0;
        app->generation = generation;
        app->next = app->echoed = app->last_echo_at = 0;
    }
    return endpoint;
}

static void send_burst(struct node *node)
{
    struct app *app = &node->app;
    struct endpoint *endpoint = follow_persona(node);
    for (size_t i = 0; i < app->burst && app->next < app->echoed + WINDOW; i++) {
        uint8_t packet[MTU_MAX];
        size_t len = LABEL_SIZE + rng_below(&node->world->app_rng.rng,
                                            (uint32_t)(app->size_max - LABEL_SIZE + 1));
        write_packet(packet, len, node, app->next);
        endpoint_live_until(endpoint, NEVER);
        enum send_result result = endpoint_send(endpoint, packet, len);
        app->next += result == SEND_QUEUED;
        app->held += result == SEND_HELD;
    }
    schedule(node);
}

static bool anyone_dishonest(const struct world *world)
{
    for (size_t i = 0; i < world->node_count; i++)
        if (world->nodes[i].dishonest)
            return true;
    return false;
}

static void receive_all(struct node *node)
{
    struct app *app = &node->app;
    struct world *world = node->world;
    struct endpoint *endpoint = follow_persona(node);
    uint8_t packet[MTU_MAX], expected[MTU_MAX];
    for (size_t len; (len = endpoint_receive(endpoint, packet));) {
        watch_packet_delivered(node, packet, len);
        uint64_t number = bytes_load(packet + 10, 6);
        write_packet(expected, len, node, number);
        if (memcmp(packet, expected, len) != 0 ||
            (number != app->echoed && !anyone_dishonest(world)))
            world_fail(world, "%s got packet %" PRIu64 " for %" PRIu64 ", or a changed one",
                       node->name, number, app->echoed);
        app->echoed = MAX(app->echoed, number + 1);
        app->delivered++;
        if (app->last_echo_at)
            app->longest_gap = MAX(app->longest_gap, world->now - app->last_echo_at);
        app->last_echo_at = world->now;
    }
}

void app_at_wan(struct world *world, persona_t persona, const uint8_t *packet, size_t len)
{
    if (len < LABEL_SIZE || bytes_load(packet, 2) >= world->options.clients)
        return;
    watch_packet_left(&world->clients[bytes_load(packet, 2)], persona);
    queue_push(world->queue, (struct event){.at = world->now + ECHO_DELAY,
                                            .kind = EVENT_ECHO,
                                            .node = world->dataplane,
                                            .value = persona,
                                            .bytes = blob_copy(packet, len)});
}

void app_handle(struct node *node, const struct event *event)
{
    if (event->kind == EVENT_ECHO) {
        relay_deliver(node->relay, event->value, event->bytes.data, event->bytes.len);
        node_wake_core(node, 0);
    } else if (event->kind == EVENT_APP_WAKE) {
        receive_all(node);
    } else if (node->app.interval) {
        send_burst(node);
    }
}
