/* The endpoints' thread has no privilege, and the main thread must do the same work whether or not
 * the persona changes. Hence a thread for this alone, and ways that announce no change of routes,
 * which would wake the main one. */
#include "client-xdp/system/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "client-xdp/system/device.h"
#include "client-xdp/system/tunnel.h"
#include "common/loop/thread.h"
#include "common/netlink/netlink.h"
#include "common/privilege.h"
#include "proto/base/mem.h"

#define FLUSH_IPV4 "/proc/sys/net/ipv4/route/flush"

struct paths {
    pthread_t thread;
    sem_t asked, done;
    bool stopping;
    int cause;
};

static int forget_ipv4(void)
{
    int fd = open(FLUSH_IPV4, O_WRONLY | O_CLOEXEC);
    int cause = fd >= 0 && write(fd, "1", 1) == 1 ? 0 : errno;

    if (fd >= 0)
        close(fd);
    return cause;
}

struct sweep {
    unsigned tunnel;
    size_t removed;
    int cause;
};

static int remove_if_learnt(const struct nlmsghdr *message, void *argument)
{
    struct sweep *sweep = argument;
    const struct rtmsg *found = mnl_nlmsg_get_payload(message);
    const struct nlattr *device = netlink_attribute(message, sizeof(*found), RTA_OIF);
    const struct nlattr *table = netlink_attribute(message, sizeof(*found), RTA_TABLE);
    const struct nlattr *to = netlink_attribute(message, sizeof(*found), RTA_DST);
    struct request request;

    if (!(found->rtm_flags & RTM_F_CLONED) || !device || !table || !to ||
        mnl_attr_get_u32(device) != sweep->tunnel)
        return MNL_CB_OK;
    struct rtmsg *route = netlink_begin(&request, RTM_DELROUTE, 0, sizeof(*route));
    *route = (struct rtmsg){.rtm_family = AF_INET6, .rtm_dst_len = 128, .rtm_flags = RTM_F_CLONED};
    mnl_attr_put_u32(&request.message, RTA_TABLE, mnl_attr_get_u32(table));
    mnl_attr_put(&request.message, RTA_DST, sizeof(struct in6_addr), mnl_attr_get_payload(to));
    int cause = netlink_call(&request, NULL, NULL);
    sweep->removed += !cause;
    if (cause && cause != ESRCH)
        sweep->cause = cause;
    return MNL_CB_OK;
}

/* A listing skips entries when those before them go, so it is repeated until it finds none. */
static int forget_ipv6(void)
{
    struct sweep sweep = {.tunnel = if_nametoindex(TUNNEL_NAME)};
    int cause;

    do {
        struct request request;
        struct rtmsg *route = netlink_begin(&request, RTM_GETROUTE, NLM_F_DUMP, sizeof(*route));
        *route = (struct rtmsg){.rtm_family = AF_INET6, .rtm_flags = RTM_F_CLONED};
        sweep.removed = 0;
        cause = netlink_dump(&request, remove_if_learnt, &sweep);
    } while (!cause && sweep.removed);
    return cause ? cause : sweep.cause;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static void *run(void *argument)
{
    struct paths *paths = argument;

    privilege_shed(CAPABILITY(NET_ADMIN));
    for (await(&paths->asked); !paths->stopping; await(&paths->asked)) {
        paths->cause = forget_ipv4();
        if (!paths->cause && device_kernel_has_ipv6())
            paths->cause = forget_ipv6();
        sem_post(&paths->done);
    }
    return NULL;
}

bool paths_forget(struct paths *paths, struct error *err)
{
    sem_post(&paths->asked);
    await(&paths->done);
    return !paths->cause ||
           error_set(err, "cannot make the kernel forget path MTUs: %s", strerror(paths->cause));
}

struct paths *paths_new(struct error *err)
{
    struct paths *paths = mem_new(1, sizeof(*paths));

    sem_init(&paths->asked, 0, 0);
    sem_init(&paths->done, 0, 0);
    if (!thread_start(&paths->thread, run, paths, err)) {
        free(paths);
        return NULL;
    }
    pthread_setname_np(paths->thread, "tutti-paths");
    if (paths_forget(paths, err))
        return paths;
    paths_free(paths);
    return NULL;
}

void paths_free(struct paths *paths)
{
    if (!paths)
        return;
    paths->stopping = true;
    sem_post(&paths->asked);
    pthread_join(paths->thread, NULL);
    free(paths);
}
