/* Floods and crowds: members still get in, and memory and descriptors stay bounded. */
#include <sys/resource.h>
#include <unistd.h>

#include "common/link/framing.h"
#include "tests/unit/common/rig.h"

#define CROWD 1000

static const struct driver_limits usual;

static uint64_t closed(const struct probe *probe)
{
    struct counter_set set = driver_counters(probe->driver);
    uint64_t sum = 0;
    for (size_t i = 0; i < set.count; i++)
        if (strstr(set.names[i], "link_closed_"))
            sum += counter_get(&set.values[i]);
    return sum;
}

static void a_flood_displaces_only_itself(void **state)
{
    (void)state;
    struct probe *server =
        probe_listening(1, (struct driver_limits){.strangers = 12, .source_strangers = 8});
    int bystander = raw_connect(server, 2), flood[60];
    for (size_t i = 0; i < 30; i++)
        flood[i] = raw_connect(server, 3);
    rig_await(probe_counter(server, "link_accepted") == 31);
    assert_int_equal(probe_counter(server, "link_closed_evicted"), 30 - 8);
    for (size_t i = 0; i < 30 - 8; i++)
        rig_await(raw_ended(flood[i]));
    assert_false(raw_ended(flood[30 - 8]));

    for (size_t i = 30; i < 60; i++)
        flood[i] = raw_connect(server, 4 + i % 3);
    rig_await(probe_counter(server, "link_accepted") == 61);
    assert_int_equal(probe_counter(server, "link_closed_evicted"), 61 - 12);

    struct probe *member = probe_new(2, usual);
    probe_dial(member, server);
    rig_await(server->ups);
    assert_int_equal(probe_counter(member, "link_dialled"), 1);
    assert_false(raw_ended(bystander));

    close(bystander);
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        close(flood[i]);
    probe_free(member);
    probe_free(server);
}

static void an_admitted_link_outlasts_a_flood_from_its_address(void **state)
{
    (void)state;
    struct probe *server = probe_listening(1, (struct driver_limits){.source_strangers = 1});
    SSL *member = raw_tls(server);
    int flood[20];
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        flood[i] = raw_connect(server, 1);
    rig_await(probe_counter(server, "link_closed_evicted") >= COUNT_OF(flood) - 1);
    assert_int_equal(server->downs, 0);
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        close(flood[i]);
    raw_tls_free(member);
    probe_free(server);
}

static void a_crowd_from_one_address_gets_in(void **state)
{
    (void)state;
    static struct probe *members[CROWD];
    struct probe *server = probe_listening(0, usual);
    for (unsigned i = 0; i < CROWD; i++)
        probe_dial(members[i] = probe_new(1 + i, usual), server);
    uint64_t start = clock_us();
    rig_await(server->ups - server->downs == CROWD);
    print_message("%d members linked in %.1f s, after %.0f evictions\n", CROWD,
                  (double)(clock_us() - start) / SECOND,
                  (double)probe_counter(server, "link_closed_evicted"));
    for (size_t i = 0; i < CROWD; i++) {
        assert_non_null(members[i]->link);
        probe_free(members[i]);
    }
    probe_free(server);
}

static void a_flooding_member_is_slowed_and_others_are_heard(void **state)
{
    (void)state;
    enum { RATE = 200, SIZE = FRAMING_HEADER + 1 };
    static uint8_t flood[3000 * SIZE];
    for (size_t at = 0; at < sizeof flood; at += SIZE)
        framing_header(flood + at, 1);
    struct probe *server = probe_listening(1, (struct driver_limits){.read_rate = RATE});
    struct probe *member = probe_new(2, usual);
    server->echoes = true;
    probe_dial(member, server);
    rig_await(server->ups);
    SSL *flooder = raw_tls(server);

    size_t heap = rig_heap();
    uint64_t start = clock_us();
    for (size_t i = 1; i <= 100; i++) {
        SSL_write(flooder, flood, sizeof flood);
        probe_send(member, "ping", 4);
        rig_await(member->messages == i);
    }
    rig_await(probe_counter(server, "link_throttled") >= 10);
    assert_true(server->messages - 100 <= 2 + RATE + RATE * (clock_us() - start) / SECOND);
    assert_true(rig_heap() < heap + 256 * 1024);
    assert_int_equal(server->downs, 0);
    raw_tls_free(flooder);
    probe_free(member);
    probe_free(server);
}

static void messages_that_were_slowed_all_arrive(void **state)
{
    (void)state;
    struct probe *server = probe_listening(1, (struct driver_limits){.read_rate = 4000});
    struct probe *member = probe_new(2, usual);
    probe_dial(member, server);
    rig_await(member->link);
    for (uint32_t i = 1; i <= 6000; i++)
        probe_send(member, &i, sizeof i);
    member->host->dial(member->host, NULL, 0);
    rig_await(server->downs);
    assert_int_equal(server->messages, 6000);
    assert_memory_equal(server->last.data, &(uint32_t){6000}, 4);
    probe_free(member);
    probe_free(server);
}

static void accepting_rests_while_descriptors_are_out(void **state)
{
    (void)state;
    struct probe *server = probe_listening(1, usual);
    int waiting = raw_connect(server, 1);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    uint64_t start = clock_us();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    rig_await(probe_counter(server, "link_accept_failed") >= 3);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_true(clock_us() - start >= 200 * MILLISECOND);
    rig_await(probe_counter(server, "link_accepted") == 1);
    close(waiting);
    probe_free(server);
}

/* Each time: one whole link, and connections that send nothing or nonsense. */
static void come_and_go(struct probe *server, struct probe *member, unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
        for (uint8_t j = 0; j < 9; j++) {
            int fd = raw_connect(server, 1 + j);
            assert_int_equal(write(fd, "\x16\x03\x01\x00\x02nonsense", j), j);
            close(fd);
        }
        size_t echoes = member->messages;
        probe_dial(member, server);
        rig_await(member->link);
        probe_send(member, "hello", 5);
        rig_await(member->messages > echoes);
        member->host->dial(member->host, NULL, 0);
        rig_await(!member->link);
    }
    rig_await(closed(server) == probe_counter(server, "link_accepted") &&
              closed(member) == probe_counter(member, "link_dialled"));
    rig_turn();
}

static void thousands_of_connections_leave_nothing(void **state)
{
    (void)state;
    struct probe *server = probe_listening(1, usual), *member = probe_new(2, usual);
    server->echoes = true;
    come_and_go(server, member, 50);
    size_t descriptors = rig_descriptors(), heap = rig_heap();
    come_and_go(server, member, 500);
    assert_int_equal(probe_counter(server, "link_accepted"), 5500);
    assert_int_equal(rig_descriptors(), descriptors);
    assert_true(rig_heap() < heap + 64 * 1024);
    probe_free(member);
    probe_free(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_flood_displaces_only_itself),
        rig_test(an_admitted_link_outlasts_a_flood_from_its_address),
        rig_test(a_flooding_member_is_slowed_and_others_are_heard),
        rig_test(messages_that_were_slowed_all_arrive),
        rig_test(accepting_rests_while_descriptors_are_out),
        rig_test(thousands_of_connections_leave_nothing),
        rig_test(a_crowd_from_one_address_gets_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
