/* A libevent loop with precise timers and two priorities. One thread uses it. */
#pragma once

#include <event2/event.h>

#include "proto/base/error.h"

/* A new event has LOOP_NORMAL, as have all links, timers and the admin socket. */
enum loop_priority { LOOP_URGENT, LOOP_NORMAL, LOOP_PRIORITIES };

/* With `urgent`, the loop looks for LOOP_URGENT events again after every other callback, at the
 * price of a system call. Free it with event_base_free(). */
struct event_base *loop_new(bool urgent, struct error *err);

/* As event_new(), and never NULL. */
struct event *loop_event(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *argument);
/* Has `event` run `delay` from now, in place of any earlier choice. */
void loop_after(struct event *event, uint64_t delay);
/* Frees `event` and closes its descriptor. NULL is allowed. */
void loop_close(struct event *event);
