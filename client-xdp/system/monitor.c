/* The messages are never read: the owner looks at the present state, so lost ones do no harm. */
#include "client-xdp/system/monitor.h"

#include <errno.h>
#include <string.h>

#include "client-xdp/system/netlink.h"
#include "proto/base/mem.h"

#define GROUPS (RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE)
#define BURST_MAX 256

struct monitor {
    struct mnl_socket *socket;
    struct event *readable;
    void (*changed)(void *owner);
    void *owner;
};

static void on_readable(int fd, short what, void *argument)
{
    struct monitor *monitor = argument;
    char byte;
    (void)what;

    for (size_t i = 0; i < BURST_MAX && (recv(fd, &byte, 1, 0) >= 0 || errno == ENOBUFS); i++)
        continue;
    monitor->changed(monitor->owner);
}

struct monitor *monitor_new(struct event_base *loop, void (*changed)(void *owner), void *owner,
                            struct error *err)
{
    struct monitor *monitor = mem_new(1, sizeof(*monitor));

    monitor->changed = changed;
    monitor->owner = owner;
    monitor->socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!monitor->socket || mnl_socket_bind(monitor->socket, GROUPS, MNL_SOCKET_AUTOPID) < 0) {
        error_format(err, "cannot watch the host's network: %s", strerror(errno));
        monitor_free(monitor);
        return NULL;
    }
    monitor->readable = loop_event(loop, mnl_socket_get_fd(monitor->socket), EV_READ | EV_PERSIST,
                                   on_readable, monitor);
    event_add(monitor->readable, NULL);
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->readable)
        event_free(monitor->readable);
    if (monitor->socket)
        mnl_socket_close(monitor->socket);
    free(monitor);
}
