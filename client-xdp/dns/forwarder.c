/* Each query has a thread, and a socket of its own, which gives it a fresh port. The thread owns
 * copies of all that it needs. Only sockets for an internal resolver get the daemon's mark, so an
 * application cannot ask that resolver about anything else. The mark takes a capability, so those
 * are made first, and the thread has none by the time that it looks at a query. */
#include "client-xdp/dns/forwarder.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client-xdp/bpf/shared.h"
#include "common/loop/socket.h"
#include "common/loop/thread.h"
#include "common/privilege.h"
#include "proto/base/bytes.h"
#include "proto/base/mem.h"

#define PATIENCE_S 10
#define STACK_SIZE ((size_t)256 * 1024)
#define LENGTH_SIZE 2 /* before each message, over TCP */

#define FORWARDER_COUNTERS(X) \
    X(FORWARDER_MALFORMED, "drop_dns_malformed") \
    X(FORWARDER_BUSY, "drop_dns_busy") \
    X(FORWARDER_UNANSWERED, "drop_dns_unanswered")

enum { FORWARDER_COUNTERS(COUNTER_ID) FORWARDER_COUNTER_COUNT };
static const char *const counter_names[] = {FORWARDER_COUNTERS(COUNTER_NAME)};
static counter_t counters[FORWARDER_COUNTER_COUNT];
static atomic_uint under_way;

const struct address forwarder_address = {.ip = {127, 0, 0, 74}, .ip_len = 4};

enum { DATAGRAMS, STREAMS, BELL, DESCRIPTORS };

struct forwarder {
    struct zones zones;
    struct pollfd sources[DESCRIPTORS];
    pthread_t thread;
};

struct query {
    struct zones zones;
    int fd, type;
    int marked[ZONES_MAX]; /* for each internal resolver, or -1 */
    struct sockaddr_in asker;
    size_t len;
    uint8_t length[LENGTH_SIZE], bytes[UINT16_MAX];
};

static void limit_waits(int fd)
{
    const struct timeval patience = {.tv_sec = PATIENCE_S};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

/* Leaves the query as it was, unless there is a message to put in its place. */
static bool take_message(int fd, struct query *query)
{
    uint8_t bytes[sizeof(query->bytes)];
    ssize_t len = sizeof(bytes);

    if (query->type == SOCK_STREAM) {
        if (recv(fd, bytes, LENGTH_SIZE, MSG_WAITALL) != LENGTH_SIZE)
            return false;
        len = bytes[0] << 8 | bytes[1];
    }
    ssize_t got = recv(fd, bytes, len, MSG_WAITALL);
    if (got < DNS_HEADER || (query->type == SOCK_STREAM && got != len))
        return false;
    query->len = got;
    memcpy(query->bytes, bytes, got);
    return true;
}

static bool give_message(int fd, struct query *query, struct sockaddr_in *to)
{
    bool stream = query->type == SOCK_STREAM;
    struct iovec parts[] = {{query->length, stream ? LENGTH_SIZE : 0}, {query->bytes, query->len}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

    if (to && !stream) {
        message.msg_name = to;
        message.msg_namelen = sizeof(*to);
    }
    bytes_store(query->length, LENGTH_SIZE, query->len);
    return sendmsg(fd, &message, MSG_NOSIGNAL) == (ssize_t)(parts[0].iov_len + query->len);
}

static int open_for(const struct address *resolver, int type, uint32_t mark)
{
    if (!resolver->ip_len)
        return -1;
    int fd = socket(resolver->ip_len == 4 ? AF_INET : AF_INET6, type | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    limit_waits(fd);
    if (!mark || setsockopt(fd, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool exchange(int fd, struct address resolver, struct query *query)
{
    struct sockaddr_storage to;

    resolver.port = DNS_PORT;
    socklen_t size = socket_storage(&to, &resolver);
    /* The first call ends the connection of the stream's previous query. */
    return fd >= 0 &&
           connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0 &&
           connect(fd, (struct sockaddr *)&to, size) == 0 && give_message(fd, query, NULL) &&
           take_message(fd, query);
}

static bool ask(const struct address *resolver, struct query *query)
{
    for (size_t i = 0; i < ZONES_MAX; i++) {
        if (resolver == &query->zones.internal[i].resolver)
            return exchange(query->marked[i], *resolver, query);
    }
    int fd = open_for(resolver, query->type, 0);
    bool answered = exchange(fd, *resolver, query);
    if (fd >= 0)
        close(fd);
    return answered;
}

static bool answer(struct query *query)
{
    const struct address *resolver = zones_pick(&query->zones, query->bytes, query->len);

    if (!resolver) {
        counters[FORWARDER_MALFORMED]++;
        return false;
    }
    if (!ask(resolver, query)) {
        counters[FORWARDER_UNANSWERED]++;
        query->bytes[2] |= 0x80; /* an answer: */
        query->bytes[3] = 0x82;  /* the server has failed */
    }
    return give_message(query->fd, query, &query->asker);
}

static void end(struct query *query)
{
    close(query->fd);
    mem_wipe(query, sizeof(*query));
    free(query);
    under_way--;
}

static void *serve(void *argument)
{
    struct query *query = argument;

    for (size_t i = 0; i < ZONES_MAX; i++)
        query->marked[i] = open_for(&query->zones.internal[i].resolver, query->type, DAEMON_MARK);
    privilege_shed(0);
    if (query->type == SOCK_DGRAM) {
        answer(query);
    } else {
        limit_waits(query->fd);
        while (take_message(query->fd, query) && answer(query))
            continue;
    }
    for (size_t i = 0; i < ZONES_MAX; i++) {
        if (query->marked[i] >= 0)
            close(query->marked[i]);
    }
    end(query);
    return NULL;
}

static void take(const struct forwarder *forwarder, int source, const pthread_attr_t *detached)
{
    struct query *query = mem_new(1, sizeof(*query));
    int fd = forwarder->sources[source].fd;
    pthread_t thread;

    query->zones = forwarder->zones;
    query->type = source == STREAMS ? SOCK_STREAM : SOCK_DGRAM;
    if (source == STREAMS) {
        query->fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    } else {
        ssize_t got = recvfrom(fd, query->bytes, sizeof(query->bytes), 0, &query->asker,
                               &(socklen_t){sizeof(query->asker)});
        query->len = MAX(got, 0);
        query->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    }
    if (++under_way > FORWARDER_QUERIES_MAX || query->fd < 0 ||
        pthread_create(&thread, detached, serve, query)) {
        counters[FORWARDER_BUSY]++;
        end(query);
    }
}

static void *run(void *argument)
{
    struct forwarder *forwarder = argument;
    pthread_attr_t detached;

    privilege_shed(CAPABILITY(NET_ADMIN));
    pthread_setname_np(pthread_self(), "tutti-dns");
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, STACK_SIZE);
    while (poll(forwarder->sources, DESCRIPTORS, -1) < 0 || !forwarder->sources[BELL].revents) {
        for (int source = DATAGRAMS; source <= STREAMS; source++) {
            if (forwarder->sources[source].revents)
                take(forwarder, source, &detached);
        }
    }
    pthread_attr_destroy(&detached);
    return NULL;
}

static bool listen_on(int *fd, int type)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(DNS_PORT)};

    memcpy(&own.sin_addr, forwarder_address.ip, sizeof(own.sin_addr));
    *fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* An earlier forwarder's threads may still hold its socket. */
    return *fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(*fd, (struct sockaddr *)&own, sizeof(own)) == 0 &&
           (type == SOCK_DGRAM || listen(*fd, FORWARDER_QUERIES_MAX) == 0);
}

static void forwarder_free(struct forwarder *forwarder)
{
    for (size_t i = 0; i < DESCRIPTORS; i++) {
        if (forwarder->sources[i].fd >= 0)
            close(forwarder->sources[i].fd);
    }
    free(forwarder);
}

struct forwarder *forwarder_start(const struct zones *zones, struct error *err)
{
    struct forwarder *forwarder = mem_new(1, sizeof(*forwarder));
    struct pollfd *sources = forwarder->sources;

    forwarder->zones = *zones;
    for (size_t i = 0; i < DESCRIPTORS; i++)
        sources[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    bool open = listen_on(&sources[DATAGRAMS].fd, SOCK_DGRAM) &&
                listen_on(&sources[STREAMS].fd, SOCK_STREAM) &&
                (sources[BELL].fd = eventfd(0, EFD_CLOEXEC)) >= 0;
    if (!open)
        error_format(err, "cannot serve split DNS on 127.0.0.74:53: %s", strerror(errno));
    else if (thread_start(&forwarder->thread, run, forwarder, err))
        return forwarder;
    forwarder_free(forwarder);
    return NULL;
}

void forwarder_stop(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    eventfd_write(forwarder->sources[BELL].fd, 1);
    pthread_join(forwarder->thread, NULL);
    forwarder_free(forwarder);
}

struct counter_set forwarder_counters(void)
{
    return (struct counter_set){counter_names, counters, FORWARDER_COUNTER_COUNT};
}
