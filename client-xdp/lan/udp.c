/* The socket is bound to no address and connected to none, so each cell takes the host's address of
 * the moment. Each frame is a datagram of its own: with GSO, a capture on a virtual LAN would show
 * bursts in place of the frames. Sending never waits. */
#include "client-xdp/lan/udp.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#define DATAGRAM_MAX 2048
#define BUFFER_SIZE (4 * 1024 * 1024)

#define UDP_COUNTERS(X) \
    X(UDP_CONGESTED, "drop_cell_congested") \
    X(UDP_TOO_LONG, "drop_cell_too_long") \
    X(UDP_NO_ROUTE, "drop_cell_no_route")

enum { UDP_COUNTERS(COUNTER_ID) UDP_COUNTER_COUNT };
static const char *const counter_names[] = {UDP_COUNTERS(COUNTER_NAME)};

struct batch {
    struct mmsghdr messages[INTAKE_BATCH];
    struct iovec vectors[INTAKE_BATCH];
    uint8_t bytes[INTAKE_BATCH][DATAGRAM_MAX];
};

struct udp {
    struct event_base *loop;
    struct udp_options options;
    int fd;
    struct intake *intake;
    struct event *moved; /* makes the intake anew, outside its own callback */
    struct sockaddr_in relay;
    struct ip_mreqn membership;
    size_t queued;
    struct batch out, in;
    counter_t counters[UDP_COUNTER_COUNT];
};

static void batch_init(struct batch *batch, struct sockaddr_in *to)
{
    for (size_t i = 0; i < INTAKE_BATCH; i++) {
        batch->vectors[i] = (struct iovec){batch->bytes[i], DATAGRAM_MAX};
        batch->messages[i].msg_hdr = (struct msghdr){.msg_name = to,
                                                     .msg_namelen = to ? sizeof(*to) : 0,
                                                     .msg_iov = &batch->vectors[i],
                                                     .msg_iovlen = 1};
    }
}

static size_t hear(void *owner)
{
    struct udp *udp = owner;
    struct iovec frames[INTAKE_BATCH];
    int count = recvmmsg(udp->fd, udp->in.messages, INTAKE_BATCH, 0, NULL);

    for (int i = 0; i < count; i++)
        frames[i] = (struct iovec){udp->in.bytes[i], udp->in.messages[i].msg_len};
    if (count > 0)
        udp->options.reader->read(udp->options.reader, frames, count);
    return MAX(count, 0);
}

static void on_moved(int fd, short what, void *argument)
{
    struct udp *udp = argument;
    (void)fd, (void)what;

    intake_free(udp->intake);
    udp->intake = intake_new(udp->loop, udp->fd, hear, udp);
}

struct udp *udp_new(struct event_base *loop, const struct udp_options *options)
{
    struct udp *udp = mem_new(1, sizeof(*udp));

    udp->loop = loop;
    udp->options = *options;
    udp->fd = -1;
    udp->moved = loop_event(loop, -1, 0, on_moved, udp);
    batch_init(&udp->out, &udp->relay);
    batch_init(&udp->in, NULL);
    return udp;
}

void udp_free(struct udp *udp)
{
    if (!udp)
        return;
    intake_free(udp->intake);
    event_free(udp->moved);
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp);
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

/* Without privilege, the system's limit holds. */
static void enlarge(int fd, int forced, int limited)
{
    if (!set_option(fd, SOL_SOCKET, forced, BUFFER_SIZE))
        set_option(fd, SOL_SOCKET, limited, BUFFER_SIZE);
}

static bool move_to_port(struct udp *udp, uint16_t port, struct error *err)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || !set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) ||
        (udp->options.mark && !set_option(fd, SOL_SOCKET, SO_MARK, udp->options.mark)) ||
        bind(fd, (struct sockaddr *)&any, sizeof(any)) < 0) {
        error_format(err, "cannot open UDP port %u: %s", port, strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    enlarge(fd, SO_SNDBUFFORCE, SO_SNDBUF);
    if (udp->options.reader) {
        enlarge(fd, SO_RCVBUFFORCE, SO_RCVBUF);
        event_active(udp->moved, 0, 0);
    }
    /* The descriptor keeps its number, since the loop still watches that. */
    if (udp->fd >= 0) {
        dup3(fd, udp->fd, O_CLOEXEC);
        close(fd);
    } else {
        udp->fd = fd;
    }
    udp->membership = (struct ip_mreqn){0};
    return true;
}

static bool move_to_group(struct udp *udp, const struct channel *channel, struct error *err)
{
    struct ip_mreqn wanted = {.imr_ifindex = udp->options.uplink};

    if (channel->delivery == DELIVERY_MULTICAST)
        memcpy(&wanted.imr_multiaddr, channel->group.ip, 4);
    if (wanted.imr_multiaddr.s_addr == udp->membership.imr_multiaddr.s_addr)
        return true;
    if (udp->membership.imr_multiaddr.s_addr)
        setsockopt(udp->fd, IPPROTO_IP, IP_DROP_MEMBERSHIP, &udp->membership, sizeof(wanted));
    udp->membership = (struct ip_mreqn){0};
    if (wanted.imr_multiaddr.s_addr &&
        setsockopt(udp->fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &wanted, sizeof(wanted)) < 0)
        return error_set(err, "cannot join the log's multicast group: %s", strerror(errno));
    udp->membership = wanted;
    return true;
}

bool udp_follow(struct udp *udp, const struct roster_entry *relay, const struct channel *channel,
                struct error *err)
{
    if (relay->data.ip_len != 4 ||
        (channel->delivery == DELIVERY_MULTICAST && channel->group.ip_len != 4))
        return error_set(err, "relay %s: cells and the log need IPv4 addresses", relay->name);
    udp_flush(udp);
    if (htons(relay->data.port) != udp->relay.sin_port && !move_to_port(udp, relay->data.port, err))
        return false;
    udp->relay = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(relay->data.port)};
    memcpy(&udp->relay.sin_addr, relay->data.ip, 4);
    return move_to_group(udp, channel, err);
}

void udp_queue(struct udp *udp, const uint8_t *frames, size_t len, size_t step)
{
    for (size_t at = 0; at < len; at += step) {
        size_t size = MIN(step, len - at);
        if (size > DATAGRAM_MAX) {
            counter_add(&udp->counters[UDP_TOO_LONG], 1);
            continue;
        }
        memcpy(udp->out.bytes[udp->queued], frames + at, size);
        udp->out.vectors[udp->queued].iov_len = size;
        if (++udp->queued == INTAKE_BATCH)
            udp_flush(udp);
    }
}

static size_t counter_for(int cause)
{
    if (cause == EAGAIN || cause == ENOBUFS)
        return UDP_CONGESTED;
    return cause == EMSGSIZE ? UDP_TOO_LONG : UDP_NO_ROUTE;
}

void udp_flush(struct udp *udp)
{
    for (size_t done = 0; done < udp->queued;) {
        int sent = sendmmsg(udp->fd, udp->out.messages + done, udp->queued - done, 0);
        if (sent <= 0) /* the relay asks again for what it lacks */
            counter_add(&udp->counters[counter_for(errno)], 1);
        done += MAX(sent, 1);
    }
    udp->queued = 0;
}

struct counter_set udp_counters(const struct udp *udp)
{
    return (struct counter_set){counter_names, udp->counters, UDP_COUNTER_COUNT};
}
