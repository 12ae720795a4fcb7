/* The log comes first, but cannot shut the rest out. libevent runs nothing else while an urgent
 * event is ready, so a log that never lets up would starve the link to control, and signals. */
#include "client-xdp/lan/intake.h"

#include "common/clock.h"
#include "proto/base/mem.h"

/* Once other events have waited this long, the log pauses until they have run, or for as long as
 * they waited: every member's traffic stands still meanwhile. A backlog gets longer, since the
 * relay answers a late cell with yet more frames. */
#define PATIENCE (2 * MILLISECOND)
#define PATIENCE_WITH_BACKLOG (500 * MILLISECOND)
#define PAUSE_MAX (60 * MILLISECOND)

struct intake {
    struct event *ready, *resume;
    struct event *witness; /* an ordinary event, which shows whether those get their turn */
    uint64_t waiting_since;
    size_t (*readable)(void *owner);
    void *owner;
};

static void on_ready(int fd, short what, void *argument)
{
    struct intake *intake = argument;
    (void)fd, (void)what;

    bool backlog = intake->readable(intake->owner) == INTAKE_BATCH;
    uint64_t now = clock_us();
    if (intake->waiting_since == NEVER) {
        intake->waiting_since = now;
        event_active(intake->witness, 0, 0);
    } else if (now - intake->waiting_since > (backlog ? PATIENCE_WITH_BACKLOG : PATIENCE)) {
        event_del(intake->ready);
        loop_after(intake->resume, MIN(now - intake->waiting_since, PAUSE_MAX));
    }
}

static void on_witness(int fd, short what, void *argument)
{
    struct intake *intake = argument;
    (void)fd, (void)what;

    intake->waiting_since = NEVER;
    event_del(intake->resume);
    event_add(intake->ready, NULL);
}

static void on_resume(int fd, short what, void *argument)
{
    struct intake *intake = argument;
    (void)fd, (void)what;

    intake->waiting_since = clock_us();
    event_add(intake->ready, NULL);
}

struct intake *intake_new(struct event_base *loop, int fd, size_t (*readable)(void *owner),
                          void *owner)
{
    struct intake *intake = mem_new(1, sizeof(*intake));

    *intake = (struct intake){
        .ready = loop_event(loop, fd, EV_READ | EV_PERSIST, on_ready, intake),
        .resume = loop_event(loop, -1, 0, on_resume, intake),
        .witness = loop_event(loop, -1, 0, on_witness, intake),
        .waiting_since = NEVER,
        .readable = readable,
        .owner = owner,
    };
    event_priority_set(intake->ready, LOOP_URGENT);
    event_priority_set(intake->resume, LOOP_URGENT);
    event_add(intake->ready, NULL);
    return intake;
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    event_free(intake->ready);
    event_free(intake->resume);
    event_free(intake->witness);
    free(intake);
}
