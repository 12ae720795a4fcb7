/* The proxy's thread. It shares no lock with the one that answers polls, which only rings a bell
 * and fills a queue. */
#include "client-xdp/socks/socks.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "client-xdp/socks/porter.h"
#include "client-xdp/socks/session.h"
#include "common/loop/thread.h"
#include "common/privilege.h"
#include "proto/base/ring.h"

#define NEWS_MAX 64

static const char *const counter_names[] = {SOCKS_COUNTERS(COUNTER_NAME)};

struct socks {
    struct proxy proxy;
    int bell;
    struct event *rung;
    struct ring *news; /* of struct socks_network */
    pthread_t thread;
    atomic_bool stopping;
};

static void read_news(struct socks *socks)
{
    for (const struct socks_network *next; (next = ring_peek(socks->news, 0));) {
        socks->proxy.network = *next;
        ring_release(socks->news, 1);
        stack_set_mtu(socks->proxy.stack, socks->proxy.network.mtu);
    }
}

static void on_rung(int bell, short what, void *argument)
{
    struct socks *socks = argument;
    eventfd_t rings;
    (void)what;

    eventfd_read(bell, &rings);
    read_news(socks);
    if (atomic_load(&socks->stopping))
        event_base_loopbreak(socks->proxy.loop);
    else
        stack_turn(socks->proxy.stack);
}

static void *run(void *argument)
{
    struct socks *socks = argument;

    privilege_shed(0);
    event_base_dispatch(socks->proxy.loop);
    return NULL;
}

static void socks_free(struct socks *socks)
{
    porter_close(&socks->proxy);
    sessions_end(&socks->proxy);
    stack_free(socks->proxy.stack);
    listener_free(socks->proxy.listener);
    loop_close(socks->rung);
    if (socks->proxy.loop)
        event_base_free(socks->proxy.loop);
    ring_free(socks->news);
    free(socks);
}

static bool open_proxy(struct socks *socks, struct sorter *sorter, struct error *err)
{
    struct proxy *proxy = &socks->proxy;
    struct listener_options options = {session_start, proxy,
                                       &proxy->counters[SOCKS_ACCEPT_FAILURES]};

    proxy->loop = loop_new(false, err);
    if (!proxy->loop)
        return false;
    proxy->listener = listener_new(proxy->loop, &proxy->address, options, err);
    if (!proxy->listener)
        return false;
    socks->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (socks->bell < 0)
        return error_set(err, "cannot make the proxy's bell: %s", strerror(errno));
    socks->rung = loop_event(proxy->loop, socks->bell, EV_READ | EV_PERSIST, on_rung, socks);
    event_add(socks->rung, NULL);
    proxy->stack = stack_new(proxy->loop, sorter,
                             (struct stack_owner){sessions_unreachable, sessions_new_persona, proxy,
                                                  &proxy->counters[SOCKS_DROP_STACK_FULL]});
    porter_open(proxy);
    return true;
}

struct socks *socks_start(struct sorter *sorter, const struct address *address,
                          const struct channel *channel, struct error *err)
{
    struct socks *socks = mem_new(1, sizeof(*socks));

    socks->proxy.address = *address;
    socks->news = ring_new(NEWS_MAX, sizeof(struct socks_network));
    if (!open_proxy(socks, sorter, err)) {
        socks_free(socks);
        return NULL;
    }
    socks_follow(socks, channel);
    read_news(socks);

    if (!thread_start(&socks->thread, run, socks, err)) {
        socks_free(socks);
        return NULL;
    }
    pthread_setname_np(socks->thread, "tutti-socks");
    return socks;
}

void socks_stop(struct socks *socks)
{
    if (!socks)
        return;
    atomic_store(&socks->stopping, true);
    socks_wake(socks);
    pthread_join(socks->thread, NULL);
    socks_free(socks);
}

void socks_wake(struct socks *socks)
{
    eventfd_write(socks->bell, 1);
}

void socks_follow(struct socks *socks, const struct channel *channel)
{
    struct socks_network *next = ring_claim(socks->news);

    if (!next)
        return;
    *next = (struct socks_network){channel->resolver, channel->mtu, channel->ipv6};
    ring_publish(socks->news);
    socks_wake(socks);
}

struct counter_set socks_counters(const struct socks *socks)
{
    return (struct counter_set){counter_names, socks->proxy.counters, SOCKS_COUNTER_COUNT};
}
