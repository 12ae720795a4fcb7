/* Sleeps in ppoll(), on an eventfd and the ports' sockets. */
#include "dataplane/dpdk/sleeper.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/base/mem.h"

#define WATCHED_MAX 16

struct sleeper {
    bool naps;
    size_t count;
    struct pollfd watched[WATCHED_MAX]; /* the eventfd first */
};

static int socket_option(int fd, int option)
{
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

static void find_sockets(struct sleeper *sleeper)
{
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = entry->d_name[0] == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
        int domain = socket_option(fd, SO_DOMAIN);
        if (domain != AF_XDP && domain != AF_PACKET)
            continue;
        if (sleeper->count < WATCHED_MAX)
            sleeper->watched[sleeper->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
        else
            sleeper->naps = true;
    }
    if (folder)
        closedir(folder);
    else
        sleeper->naps = true;
}

struct sleeper *sleeper_new(bool naps, struct error *err)
{
    int event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (event < 0) {
        error_format(err, "cannot make an eventfd: %s", strerror(errno));
        return NULL;
    }
    struct sleeper *sleeper = mem_new(1, sizeof *sleeper);
    *sleeper = (struct sleeper){naps, 1, {{.fd = event, .events = POLLIN}}};
    find_sockets(sleeper);
    return sleeper;
}

void sleeper_free(struct sleeper *sleeper)
{
    if (sleeper)
        close(sleeper->watched[0].fd);
    free(sleeper);
}

void sleeper_sleep(struct sleeper *sleeper, uint64_t duration)
{
    duration = MIN(duration, sleeper->naps ? SLEEPER_NAP : HOUR);
    struct timespec timeout = {(time_t)(duration / SECOND), (long)(duration % SECOND * 1000)};
    if (ppoll(sleeper->watched, sleeper->count, &timeout, NULL) <= 0)
        return;
    eventfd_t wakes;
    if (sleeper->watched[0].revents)
        eventfd_read(sleeper->watched[0].fd, &wakes);
    /* An interface that goes down leaves an error, which would end every sleep until it is read. */
    for (size_t i = 1; i < sleeper->count; i++)
        if (sleeper->watched[i].revents & ~POLLIN &&
            socket_option(sleeper->watched[i].fd, SO_ERROR) <= 0)
            usleep(SLEEPER_NAP);
}

void sleeper_wake(struct sleeper *sleeper)
{
    eventfd_write(sleeper->watched[0].fd, 1);
}
