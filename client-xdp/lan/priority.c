/* A share of the processor, and not a real-time class: a flood from the LAN must not be able to
 * take a whole core from the host. */
#include "client-xdp/lan/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS (-10)

bool priority_raise(void)
{
    const struct sched_param none = {0};

    return sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0 &&
           setpriority(PRIO_PROCESS, gettid(), NICENESS) == 0;
}
