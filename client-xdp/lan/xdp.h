/* The AF_XDP back end: it hears the log on a socket for each of the uplink's receive queues. */
#pragma once

#include "client-xdp/lan/intake.h"
#include "client-xdp/system/filters.h"

struct xdp_log;

struct xdp_log *xdp_log_new(struct event_base *loop, const char *uplink, struct filters *filters,
                            struct log_reader *reader, struct error *err);
/* NULL is allowed. */
void xdp_log_free(struct xdp_log *log);

/* Frames that found a socket full. */
uint64_t xdp_log_overruns(const struct xdp_log *log);
/* Frames whose UDP length was wrong. */
uint64_t xdp_log_malformed(const struct xdp_log *log);
