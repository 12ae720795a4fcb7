/* The log's place in the loop: first, and never alone. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "client-xdp/lan/intake.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

struct race {
    struct event_base *loop;
    size_t batch_size, batches;
    uint64_t give_up_at;
};

static size_t read_for_ever(void *owner)
{
    struct race *race = owner;

    race->batches++;
    assert_true(clock_us() < race->give_up_at);
    return race->batch_size;
}

static void finish(int fd, short what, void *loop)
{
    (void)fd, (void)what;
    event_base_loopbreak(loop);
}

static void race_against(size_t batch_size)
{
    struct race race = {loop_new(true, NULL), batch_size, 0, clock_us() + MINUTE};
    int always_ready = eventfd(1, 0);
    struct event *ordinary = loop_event(race.loop, -1, 0, finish, race.loop);
    struct intake *intake = intake_new(race.loop, always_ready, read_for_ever, &race);

    event_active(ordinary, 0, 0);
    assert_int_equal(event_base_dispatch(race.loop), 0);
    assert_true(race.batches > 0);
    event_free(ordinary);
    intake_free(intake);
    event_base_free(race.loop);
    close(always_ready);
}

static void a_flood_comes_first_and_starves_nothing(void **state)
{
    (void)state;
    race_against(1);
    race_against(INTAKE_BATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_flood_comes_first_and_starves_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
