#include "client-xdp/lan/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS (-10)

static bool schedule_as(int policy)
{
    const struct sched_param lowest = {.sched_priority = sched_get_priority_min(policy)};

    return sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &lowest) == 0;
}

bool priority_raise(void)
{
    return schedule_as(SCHED_OTHER) && setpriority(PRIO_PROCESS, gettid(), NICENESS) == 0;
}

bool priority_real_time(void)
{
    return schedule_as(SCHED_FIFO);
}
