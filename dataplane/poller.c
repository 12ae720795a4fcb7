/* The poll loop. Frames that wait are received before the relay's timers are looked at, so that a
 * late turn does not make a member seem late. Nothing in a turn allocates or locks. */
#include "dataplane/poller.h"

#include <pthread.h>
#include <rte_lcore.h>
#include <sys/prctl.h>

#include "common/log.h"
#include "dataplane/dpdk/sleeper.h"
#include "proto/crypto/aes.h"

#define TIMER_SLACK_NS 1000

struct poller {
    struct poller_work work;
    struct sleeper *sleeper; /* NULL to spin */
    pthread_t thread;
    atomic_bool stopping;
};

/* Returns whether the frame is held. */
typedef bool stage(struct poller_work *work, struct rte_mbuf *frame, uint64_t now);

static inline bool from_lan(struct poller_work *work, struct rte_mbuf *frame, uint64_t now)
{
    struct held_frames *held = &work->held;
    /* A plain buffer of the one pool can go back later without being read again, cold. */
    if (!held->pool)
        held->pool = frame->pool;
    bool lasting = held->count - held->released < PORT_HELD_MAX && frame->pool == held->pool &&
                   RTE_MBUF_DIRECT(frame) && frame->nb_segs == 1 &&
                   rte_mbuf_refcnt_read(frame) == 1;
    bool kept = gateway_from_lan(work->gateway, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len,
                                 lasting, now);
    if (kept)
        held->frames[held->count++ % PORT_HELD_MAX] = frame;
    return kept;
}

static inline bool from_wan(struct poller_work *work, struct rte_mbuf *frame, uint64_t now)
{
    gateway_from_wan(work->gateway, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, now);
    return false;
}

static void release(struct held_frames *held, uint64_t total)
{
    while (held->released < total) {
        size_t first = held->released % PORT_HELD_MAX;
        size_t count = MIN(total - held->released, PORT_HELD_MAX - first);
        rte_mempool_put_bulk(held->pool, (void **)held->frames + first, (unsigned)count);
        held->released += count;
    }
}

/* Each frame is fetched while the one before it is worked on. */
static inline void take_burst(struct poller_work *work, stage *receive, struct rte_mbuf **frames,
                              size_t count)
{
    for (size_t i = 0; i < count; i++)
        mem_prefetch(frames[i], sizeof *frames[i]);
    uint64_t now = work->clock();
    unsigned spent = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            mem_prefetch(rte_pktmbuf_mtod(frames[i + 1], void *), frames[i + 1]->data_len);
        if (!receive(work, frames[i], now))
            frames[spent++] = frames[i];
    }
    rte_pktmbuf_free_bulk(frames, spent);
}

/* False if frames may be left. */
static inline bool drain(struct poller_work *work, enum side side, stage *receive)
{
    struct rte_mbuf *frames[PORT_BURST];
    for (size_t total = 0, count; total < POLLER_DRAIN_MAX; total += count) {
        count = port_receive(work->ports[side], frames);
        if (!count)
            return true;
        take_burst(work, receive, frames, count);
    }
    return false;
}

uint64_t poller_turn(struct poller_work *work)
{
    bool drained = drain(work, SIDE_WAN, from_wan);
    drained &= drain(work, SIDE_LAN, from_lan);
    uint64_t next = gateway_tick(work->gateway, work->clock());
    port_flush(work->ports[SIDE_LAN]);
    port_flush(work->ports[SIDE_WAN]);
    release(&work->held, relay_frames_done(gateway_relay(work->gateway)));
    return drained ? next : 0;
}

static void *run(void *argument)
{
    struct poller *poller = argument;
    pthread_setname_np(pthread_self(), "tutti-poll");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    rte_thread_register(); /* for a cache of buffers of its own */
    aes_thread_init();
    while (!atomic_load_explicit(&poller->stopping, memory_order_relaxed)) {
        uint64_t next = poller_turn(&poller->work);
        uint64_t now = poller->sleeper ? poller->work.clock() : NEVER;
        if (next > now)
            sleeper_sleep(poller->sleeper, next - now);
    }
    release(&poller->work.held, poller->work.held.count);
    rte_thread_unregister();
    return NULL;
}

static unsigned last_of(const cpu_set_t *cpus)
{
    unsigned cpu = CPU_SETSIZE - 1;
    while (cpu && !CPU_ISSET(cpu, cpus))
        cpu--;
    return cpu;
}

static void dedicate(pthread_attr_t *attributes, const struct core_list *cores)
{
    cpu_set_t others, own;
    CPU_ZERO(&others);
    CPU_ZERO(&own);
    sched_getaffinity(0, sizeof others, &others);
    unsigned cpu = cores->count ? cores->cores[0] : last_of(&others);
    if (cores->count > 1)
        log_warning("polling takes one core: only CPU %u is used", cpu);
    CPU_SET(cpu, &own);
    CPU_CLR(cpu, &others);
    pthread_attr_setaffinity_np(attributes, sizeof own, &own);
    if (CPU_COUNT(&others))
        sched_setaffinity(0, sizeof others, &others);
}

struct poller *poller_start(const struct poller_work *work, const struct core_list *cores,
                            bool sleep, struct error *err)
{
    bool naps = !port_has_socket(work->ports[SIDE_LAN]) || !port_has_socket(work->ports[SIDE_WAN]);
    struct sleeper *sleeper = sleep ? sleeper_new(naps, err) : NULL;
    if (sleep && !sleeper)
        return NULL;
    struct poller *poller = mem_new(1, sizeof *poller);
    poller->work = *work;
    poller->sleeper = sleeper;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (cores->count || !sleep)
        dedicate(&attributes, cores);
    int failure = pthread_create(&poller->thread, &attributes, run, poller);
    pthread_attr_destroy(&attributes);
    if (!failure)
        return poller;
    if (failure == EINVAL && cores->count)
        error_format(err, "cores: there is no CPU %u for this process", cores->cores[0]);
    else
        error_format(err, "cannot start the polling thread: %s", strerror(failure));
    sleeper_free(sleeper);
    free(poller);
    return NULL;
}

void poller_wake(struct poller *poller)
{
    if (poller->sleeper)
        sleeper_wake(poller->sleeper);
}

void poller_stop(struct poller *poller)
{
    if (!poller)
        return;
    atomic_store(&poller->stopping, true);
    poller_wake(poller);
    pthread_join(poller->thread, NULL);
    sleeper_free(poller->sleeper);
    free(poller);
}
