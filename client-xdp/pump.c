/* A batch in each direction by turns, with system calls only to send a batch and to sleep. The
 * thread shares no lock with the one that answers polls. */
#include "client-xdp/pump.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client-xdp/bpf/shared.h"
#include "client-xdp/packet/view.h"
#include "client-xdp/system/paths.h"
#include "client-xdp/system/tunnel.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/loop/thread.h"
#include "common/privilege.h"
#include "proto/base/bytes.h"

#define PUMP_COUNTERS(X) \
    X(PUMP_TUNNEL_FULL, "drop_in_tunnel_full") X(PUMP_OLD_FRAGMENT, "drop_out_old_fragment")

enum { PUMP_COUNTERS(COUNTER_ID) PUMP_COUNTER_COUNT };
static const char *const counter_names[] = {PUMP_COUNTERS(COUNTER_NAME)};

struct pump {
    struct applications applications;
    struct sorter *sorter;
    struct xsk *tunnel;
    struct paths *paths;
    bool backlog; /* packets may wait that were made before the kernel last forgot */
    int bell;
    pthread_t thread;
    atomic_bool stopping;
    counter_t counters[PUMP_COUNTER_COUNT];
};

static void deliver(struct applications *applications, const uint8_t *packet, size_t len)
{
    struct pump *pump = CONTAINER_OF(applications, struct pump, applications);
    uint8_t *frame = xsk_claim(pump->tunnel, ETH_HLEN + len);

    if (!frame) {
        counter_add(&pump->counters[PUMP_TUNNEL_FULL], 1);
        return;
    }
    memcpy(frame, &tunnel_header, ETH_HLEN);
    bytes_store(frame + 2 * ETH_ALEN, 2, packet[0] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP);
    memcpy(frame + ETH_HLEN, packet, len);
}

static void forget(struct applications *applications)
{
    struct pump *pump = CONTAINER_OF(applications, struct pump, applications);
    struct error why;

    xsk_flush(pump->tunnel); /* the last persona's ICMP errors may still be here */
    if (!paths_forget(pump->paths, &why))
        log_warning("the relay may link this persona to the last: %s", why.text);
    pump->backlog = true;
}

static bool is_fragment(const uint8_t *bytes, size_t len)
{
    struct ip_packet ip;

    return ip_parse(&ip, bytes, len) == IP_GOOD && ip_is_fragment(&ip);
}

/* The XDP program passes on only whole Ethernet headers that announce IP, each with its track. */
static size_t send_batch(struct pump *pump, uint64_t now)
{
    struct iovec frames[TRANSLATOR_BATCH];
    size_t count = xsk_receive(pump->tunnel, frames, TRANSLATOR_BATCH);

    for (size_t i = 0; i < count; i++) {
        const uint8_t *frame = frames[i].iov_base;
        size_t len = frames[i].iov_len - ETH_HLEN;
        if (pump->backlog && is_fragment(frame + ETH_HLEN, len))
            counter_add(&pump->counters[PUMP_OLD_FRAGMENT], 1);
        else
            sorter_send(pump->sorter, frame[SORT_TRACK_AT], frame + ETH_HLEN, len, now);
    }
    pump->backlog &= count > 0;
    xsk_release(pump->tunnel, count);
    return count;
}

static void doze(struct pump *pump, uint64_t duration)
{
    struct pollfd sources[] = {{.fd = pump->bell, .events = POLLIN},
                               {.fd = xsk_fd(pump->tunnel), .events = POLLIN}};
    eventfd_t rings;

    if (poll(sources, COUNT_OF(sources), MIN(duration, MINUTE) / MILLISECOND + 1) > 0 &&
        sources[0].revents)
        eventfd_read(pump->bell, &rings);
}

static void *run(void *argument)
{
    struct pump *pump = argument;

    privilege_shed(0);
    while (!atomic_load(&pump->stopping)) {
        uint64_t now = clock_us();
        size_t sent = send_batch(pump, now);
        uint64_t next = sorter_tick(pump->sorter, now);
        xsk_flush(pump->tunnel);
        if (sent < TRANSLATOR_BATCH && next > now && !pump->backlog)
            doze(pump, next - now);
    }
    return NULL;
}

static void pump_free(struct pump *pump)
{
    sorter_end(pump->sorter);
    xsk_flush(pump->tunnel);
    paths_free(pump->paths);
    if (pump->bell >= 0)
        close(pump->bell);
    free(pump);
}

struct pump *pump_start(struct sorter *sorter, struct xsk *tunnel, struct error *err)
{
    struct pump *pump = mem_new(1, sizeof(*pump));

    pump->paths = paths_new(err);
    if (!pump->paths) {
        free(pump);
        return NULL;
    }
    pump->applications = (struct applications){deliver, forget};
    pump->tunnel = tunnel;
    pump->sorter = sorter;
    sorter_begin(sorter, &pump->applications);
    pump->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (pump->bell < 0)
        error_format(err, "cannot make the endpoint's bell: %s", strerror(errno));
    if (pump->bell < 0 || !thread_start(&pump->thread, run, pump, err)) {
        pump_free(pump);
        return NULL;
    }
    pthread_setname_np(pump->thread, "tutti-endpoint");
    return pump;
}

void pump_stop(struct pump *pump)
{
    if (!pump)
        return;
    atomic_store(&pump->stopping, true);
    pump_wake(pump);
    pthread_join(pump->thread, NULL);
    pump_free(pump);
}

void pump_wake(struct pump *pump)
{
    eventfd_write(pump->bell, 1);
}

struct counter_set pump_counters(const struct pump *pump)
{
    return (struct counter_set){counter_names, pump->counters, PUMP_COUNTER_COUNT};
}
