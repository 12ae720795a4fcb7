/* The running tutti-client: what its parts share. All of it belongs to the main thread. */
#pragma once

#include "client-xdp/lan/udp.h"
#include "client-xdp/lan/xdp.h"
#include "client-xdp/pump.h"
#include "client-xdp/system/monitor.h"
#include "client-xdp/system/protection.h"
#include "common/records/records.h"

struct service {
    struct daemon daemon;
    struct client *client;
    struct client_io io;
    struct log_reader reader;
    struct records *records;

    struct protection protection;
    struct udp *udp;
    struct xdp_log *log;
    struct pump *pump;
    struct monitor *monitor;

    uint64_t frame_read_at;
    uint32_t source; /* the latest address from which control could be reached */
    bool unreachable;
    bool roster_changed, endpoint_waits;
    bool suspended;
    bool failed;
    struct error failure;
};

/* For `struct daemon_kind`, whose owner is the service. */
extern const struct admin_command service_commands[];
void service_status(void *owner, json_t *status, json_t *counters, struct moment now);
