/* The making of a loop. As elsewhere, running out of memory ends the process. */
#include "common/loop/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

struct event_base *loop_new(bool urgent, struct error *err)
{
    struct event_config *config = event_config_new();
    if (!config)
        abort();
    /* Without the last flag, a timer set after slow work would count from before that work. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK |
                                      EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NO_CACHE_TIME);
    if (urgent)
        event_config_set_max_dispatch_interval(config, NULL, 1, LOOP_NORMAL);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop) {
        error_format(err, "cannot make an event loop: %s", strerror(errno));
        return NULL;
    }
    if (event_base_priority_init(loop, LOOP_PRIORITIES))
        abort();
    return loop;
}

struct event *loop_event(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *argument)
{
    struct event *event = event_new(loop, fd, what, callback, argument);
    if (!event)
        abort();
    return event;
}

void loop_after(struct event *event, uint64_t delay)
{
    struct timeval wait = clock_timeval(delay);
    if (event_add(event, &wait))
        abort();
}

void loop_close(struct event *event)
{
    if (!event)
        return;
    int fd = event_get_fd(event);
    event_free(event);
    close(fd);
}
