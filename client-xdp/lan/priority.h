/* A late cell holds up everyone's round, and a cell that is late whenever its host is busy tells
 * the relay who is busy. */
#pragma once

#include <stdbool.h>

/* Puts this thread ahead of ordinary ones, those that it starts later too. False if not permitted.
 */
bool priority_raise(void);
/* Lets no ordinary thread delay this one. A large share is not enough for that: the scheduler
 * charges a session or cgroup as a whole, so this thread would pay for the endpoint's work. The
 * price is that a flood from the LAN can take most of one core. False if not permitted. */
bool priority_real_time(void);
