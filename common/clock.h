/* The machine's time. It runs on through a suspend, so that a party sees how long it was away. */
#pragma once

#include <sys/time.h>

#include "proto/base/util.h"

uint64_t clock_us(void);
struct moment clock_now(void);

/* A duration, as libevent takes it. */
struct timeval clock_timeval(uint64_t duration);
