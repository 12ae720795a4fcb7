/* The endpoint's thread, which moves packets between tutti0 and the endpoint. */
#pragma once

#include "client-xdp/system/xsk.h"
#include "proto/roles/client/endpoint.h"

struct pump;

/* The thread alone uses `endpoint` and `tunnel` until it is stopped. */
struct pump *pump_start(struct endpoint *endpoint, struct xsk *tunnel, struct error *err);
/* Resets the applications' connections, and frees all. NULL is allowed. */
void pump_stop(struct pump *pump);

/* Never waits. */
void pump_wake(struct pump *pump);

struct counter_set pump_counters(const struct pump *pump);
struct counter_set pump_translator_counters(const struct pump *pump);
