/* Each direction holds one buffer, and reads again only once that is written. A connection that is
 * cut short ends in a reset at the other side, never in an end of file. */
#include "client-xdp/services/bridge.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client-xdp/services/conduits.h"
#include "client-xdp/services/names.h"
#include "common/loop/listener.h"
#include "common/loop/socket.h"
#include "common/loop/thread.h"
#include "common/privilege.h"

#define BUFFER_SIZE 16384

#define BRIDGE_COUNTERS(X) \
    X(BRIDGE_STRANGER, "drop_service_stranger") X(BRIDGE_REFUSED, "drop_service_not_listening")

enum { BRIDGE_COUNTERS(COUNTER_ID) BRIDGE_COUNTER_COUNT };
static const char *const counter_names[] = {BRIDGE_COUNTERS(COUNTER_NAME)};

enum { CALLER, SERVER };

struct span {
    LIST_ENTRY(span) among;
    struct bridge *bridge;
    uint16_t port;
    size_t tried; /* of the loopback addresses */
    bool connected;
    struct side {
        struct event *event;
        int fd;
        bool ended;
        size_t written, held; /* of what was read from this side */
        uint8_t buffer[BUFFER_SIZE];
    } sides[2];
};

struct bridge {
    struct event_base *loop;
    struct listener *listener;
    struct event *stop;
    pthread_t thread;
    atomic_uint ports[OFFERS_MAX];
    LIST_HEAD(, span) spans;
    size_t count;
    counter_t counters[BRIDGE_COUNTER_COUNT];
};

static void close_side(struct side *side, bool reset)
{
    struct linger at_once = {.l_onoff = 1};

    if (side->event)
        event_free(side->event);
    side->event = NULL;
    if (side->fd < 0)
        return;
    if (reset)
        setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(side->fd);
    side->fd = -1;
}

static void span_free(struct span *span, bool reset)
{
    struct bridge *bridge = span->bridge;

    close_side(&span->sides[CALLER], reset);
    close_side(&span->sides[SERVER], reset);
    LIST_REMOVE(span, among);
    mem_wipe(span, sizeof *span);
    free(span);
    if (bridge->count-- == CONDUITS_IN_MAX)
        listener_hold(bridge->listener, false);
}

static bool move(struct side *from, const struct side *to)
{
    if (!from->ended && from->written == from->held) {
        ssize_t got = recv(from->fd, from->buffer, BUFFER_SIZE, 0);
        if (got < 0)
            return errno == EAGAIN;
        from->written = 0;
        from->held = (size_t)got;
        from->ended = !got;
        if (from->ended)
            return shutdown(to->fd, SHUT_WR) == 0;
    }
    if (from->ended)
        return true;
    ssize_t sent =
        send(to->fd, from->buffer + from->written, from->held - from->written, MSG_NOSIGNAL);
    from->written += (size_t)MAX(sent, 0);
    return sent >= 0 || errno == EAGAIN;
}

static void advance(int fd, short what, void *argument);

static void watch(struct span *span, struct side *side, int what)
{
    if (side->event)
        event_free(side->event);
    side->event =
        what ? loop_event(span->bridge->loop, side->fd, (short)what, advance, span) : NULL;
    if (what)
        event_add(side->event, NULL);
}

static void dial(struct span *span)
{
    struct side *server = &span->sides[SERVER];

    close_side(server, true);
    while (server->fd < 0 && span->tried < COUNT_OF(loopbacks)) {
        struct address to = loopbacks[span->tried++];
        to.port = span->port;
        server->fd = socket_dial(&to, 0, NULL);
    }
    if (server->fd >= 0) {
        watch(span, server, EV_WRITE);
        return;
    }
    counter_add(&span->bridge->counters[BRIDGE_REFUSED], 1);
    span_free(span, true);
}

static void advance(int fd, short what, void *argument)
{
    struct span *span = argument;
    struct side *sides = span->sides;
    (void)fd, (void)what;

    span->connected = span->connected || socket_connected(sides[SERVER].fd, NULL);
    if (!span->connected) {
        dial(span);
        return;
    }
    bool sound = move(&sides[SERVER], &sides[CALLER]) && move(&sides[CALLER], &sides[SERVER]);
    if (!sound || (sides[CALLER].ended && sides[SERVER].ended)) {
        span_free(span, !sound);
        return;
    }
    for (size_t i = CALLER; i <= SERVER; i++)
        watch(span, &sides[i],
              (!sides[i].ended && sides[i].written == sides[i].held ? EV_READ : 0) |
                  (sides[!i].written < sides[!i].held ? EV_WRITE : 0));
}

static void accepted(void *owner, int fd, const struct address *from)
{
    struct bridge *bridge = owner;
    uint16_t port = port_called(from);
    bool offered = false;

    for (size_t i = 0; port && i < OFFERS_MAX; i++)
        offered |= bridge->ports[i] == port;
    if (!offered) {
        counter_add(&bridge->counters[BRIDGE_STRANGER], 1);
        close(fd);
        return;
    }
    struct span *span = mem_new(1, sizeof *span);
    span->bridge = bridge;
    span->port = port;
    span->sides[CALLER].fd = fd;
    span->sides[SERVER].fd = -1;
    LIST_INSERT_HEAD(&bridge->spans, span, among);
    if (++bridge->count == CONDUITS_IN_MAX)
        listener_hold(bridge->listener, true);
    dial(span);
}

static void on_stop(int fd, short what, void *loop)
{
    (void)fd, (void)what;
    event_base_loopbreak(loop);
}

static void *run(void *argument)
{
    struct bridge *bridge = argument;

    privilege_shed(0);
    event_base_dispatch(bridge->loop);
    return NULL;
}

static void bridge_free(struct bridge *bridge)
{
    for (struct span *span = LIST_FIRST(&bridge->spans), *next; span; span = next) {
        next = LIST_NEXT(span, among);
        span_free(span, true);
    }
    listener_free(bridge->listener);
    loop_close(bridge->stop);
    if (bridge->loop)
        event_base_free(bridge->loop);
    free(bridge);
}

static bool open_bridge(struct bridge *bridge, uint16_t *port, struct error *err)
{
    struct address address = *tunnel_address(&loopbacks[0]);

    bridge->loop = loop_new(false, err);
    if (!bridge->loop)
        return false;
    bridge->listener = listener_new(bridge->loop, &address,
                                    (struct listener_options){accepted, bridge, NULL}, err);
    if (!bridge->listener)
        return false;
    *port = address.port;
    int bell = eventfd(0, EFD_CLOEXEC);
    if (bell < 0)
        return error_set(err, "cannot make the bridge's bell: %s", strerror(errno));
    bridge->stop = loop_event(bridge->loop, bell, EV_READ, on_stop, bridge->loop);
    event_add(bridge->stop, NULL);

    if (!thread_start(&bridge->thread, run, bridge, err))
        return false;
    pthread_setname_np(bridge->thread, "tutti-bridge");
    return true;
}

struct bridge *bridge_start(uint16_t *port, struct error *err)
{
    struct bridge *bridge = mem_new(1, sizeof *bridge);

    if (open_bridge(bridge, port, err))
        return bridge;
    bridge_free(bridge);
    return NULL;
}

void bridge_stop(struct bridge *bridge)
{
    if (!bridge)
        return;
    eventfd_write(event_get_fd(bridge->stop), 1);
    pthread_join(bridge->thread, NULL);
    bridge_free(bridge);
}

void bridge_follow(struct bridge *bridge, const struct offers *offers)
{
    for (size_t i = 0; i < OFFERS_MAX; i++)
        bridge->ports[i] = offers->each[i].port;
}

struct counter_set bridge_counters(const struct bridge *bridge)
{
    return (struct counter_set){counter_names, bridge->counters, BRIDGE_COUNTER_COUNT};
}
