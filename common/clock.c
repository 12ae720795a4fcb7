/* The clocks behind `struct moment`. */
#include "common/clock.h"

#include <time.h>

uint64_t clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec / 1000;
}

struct moment clock_now(void)
{
    return (struct moment){.us = clock_us(), .unix_s = (uint64_t)time(NULL)};
}

struct timeval clock_timeval(uint64_t duration)
{
    return (struct timeval){(time_t)(duration / SECOND), (suseconds_t)(duration % SECOND)};
}
