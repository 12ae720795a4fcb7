/* The XDP program hands over only UDP in plain IPv4 headers. Checksums are not looked at: the log
 * is authenticated, and a virtual LAN leaves them unfinished. */
#include "client-xdp/lan/xdp.h"

#include <linux/if_ether.h>

#include "client-xdp/packet/ip.h"
#include "client-xdp/system/device.h"
#include "client-xdp/system/xsk.h"
#include "proto/base/mem.h"

struct queue {
    struct xdp_log *log;
    struct xsk *xsk;
    struct intake *intake;
};

struct xdp_log {
    struct log_reader *reader;
    uint64_t malformed;
    size_t count;
    struct queue queues[];
};

static bool unwrap(struct iovec *payload, struct iovec frame)
{
    struct reader r = reader_of(frame.iov_base, frame.iov_len);

    reader_take(&r, ETH_HLEN + IP_HEADER + 4);
    size_t len = reader_uint(&r, 2);
    reader_take(&r, 2);
    if (len < UDP_HEADER)
        return false;
    *payload = (struct iovec){(void *)reader_take(&r, len - UDP_HEADER), len - UDP_HEADER};
    return !r.failed;
}

static size_t hear(void *owner)
{
    struct queue *queue = owner;
    struct iovec frames[INTAKE_BATCH];
    size_t count = xsk_receive(queue->xsk, frames, INTAKE_BATCH), good = 0;

    for (size_t i = 0; i < count; i++)
        good += unwrap(&frames[good], frames[i]);
    queue->log->malformed += count - good;
    if (good)
        queue->log->reader->read(queue->log->reader, frames, good);
    xsk_release(queue->xsk, count);
    return count;
}

struct xdp_log *xdp_log_new(struct event_base *loop, const char *uplink, struct filters *filters,
                            struct log_reader *reader, struct error *err)
{
    size_t count = device_receive_queues(uplink);
    struct xdp_log *log = mem_new(1, sizeof(*log) + count * sizeof(struct queue));

    log->reader = reader;
    while (log->count < count) {
        size_t index = log->count++;
        struct queue *queue = &log->queues[index];
        queue->log = log;
        queue->xsk = xsk_open(uplink, index, false, err);
        if (!queue->xsk || !filters_hand_log_to(filters, index, xsk_fd(queue->xsk), err)) {
            xdp_log_free(log);
            return NULL;
        }
        queue->intake = intake_new(loop, xsk_fd(queue->xsk), hear, queue);
    }
    return log;
}

void xdp_log_free(struct xdp_log *log)
{
    for (size_t i = 0; log && i < log->count; i++) {
        intake_free(log->queues[i].intake);
        xsk_close(log->queues[i].xsk);
    }
    free(log);
}

uint64_t xdp_log_overruns(const struct xdp_log *log)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < log->count; i++)
        sum += xsk_overruns(log->queues[i].xsk);
    return sum;
}

uint64_t xdp_log_malformed(const struct xdp_log *log)
{
    return log->malformed;
}
