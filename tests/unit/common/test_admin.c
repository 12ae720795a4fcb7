/* The admin socket, as a caller sees it. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/admin/admin.h"
#include "common/admin/report.h"
#include "common/admin/request.h"
#include "common/files/file.h"
#include "common/loop/socket.h"
#include "tests/unit/common/rig.h"

#define ECHO "{\"version\":1,\"command\":\"echo\",\"value\":[7]}"
#define ECHOED "{\"result\":[7]}\n"
#define WAIT "{\"version\":1,\"command\":\"wait\",\"ms\":600000}\n"

static struct admin *admin;
static bool ready;
static size_t waits;

static void run_echo(void *owner, struct admin_call *call, const json_t *request)
{
    (void)owner;
    admin_answer(call, json_incref(json_object_get(request, "value")));
}

static json_t *once_ready(void *owner, uint64_t token, struct error *err)
{
    (void)err;
    return *(bool *)owner ? report_number(token) : NULL;
}

static void run_wait(void *owner, struct admin_call *call, const json_t *request)
{
    (void)owner;
    waits++;
    uint64_t timeout = (uint64_t)json_integer_value(json_object_get(request, "ms")) * MILLISECOND;
    admin_defer(call, (struct admin_wait){once_ready, 42, timeout, "too late", NULL});
}

static void start(void)
{
    static const struct admin_command commands[] = {{"echo", run_echo}, {"wait", run_wait}, {0}};
    ready = false;
    waits = 0;
    admin = admin_new(rig_loop, rig_path("admin"), NULL);
    assert_non_null(admin);
    admin_offer(admin, commands, &ready);
}

static int call_with(const char *text, size_t len)
{
    return raw_call(rig_path("admin"), text, len);
}

static int call(const char *text)
{
    return call_with(text, strlen(text));
}

static void a_request_ends_with_its_line_or_its_stream(void **state)
{
    (void)state;
    start();
    assert_string_equal(raw_answer(call(ECHO "\n")), ECHOED);
    assert_string_equal(raw_answer(call(ECHO "\r\n" ECHO "\n")), ECHOED);
    int fd = call(ECHO);
    shutdown(fd, SHUT_WR);
    assert_string_equal(raw_answer(fd), ECHOED);
    admin_free(admin);
}

static void bad_requests_get_their_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n", "not JSON"},
        {"status\n", "not JSON"},
        {"{\"version\":1,\n", "not JSON"},
        {"\"\xff\x1b\"\n", "not JSON"},
        {ECHO "x\n", "not JSON"},
        {"{\"version\":1,\"version\":1}\n", "duplicate"},
        {"[]\n", "not a JSON object"},
        {"{\"command\":\"echo\"}\n", "version"},
        {"{\"version\":\"1\",\"command\":\"echo\"}\n", "version"},
        {"{\"version\":2,\"command\":\"echo\"}\n", "has version 2"},
        {"{\"version\":1,\"command\":7}\n", "command"},
        {"{\"version\":1,\"command\":\"echo\\u0000x\"}\n", "not JSON"},
        {"{\"version\":1,\"command\":\"\\u001b[2J\"}\n", "no command \\\"?[2J"},
    };
    start();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = raw_answer(call(cases[i][0]));
        assert_contains(text, "{\"error\":\"");
        assert_contains(text, cases[i][1]);
    }
    admin_free(admin);
}

static void a_request_is_bounded_in_size_and_depth(void **state)
{
    (void)state;
    static char text[2 * ADMIN_REQUEST_MAX];
    start();
    memset(text, '[', sizeof text);
    const char *refusal = raw_answer(call_with(text, sizeof text));
    assert_contains(refusal, "longer than");
    text[ADMIN_REQUEST_MAX] = '\n';
    refusal = raw_answer(call_with(text, ADMIN_REQUEST_MAX + 1));
    assert_contains(refusal, "depth");

    memset(text, ' ', ADMIN_REQUEST_MAX);
    memcpy(text, ECHO, sizeof ECHO - 1);
    assert_string_equal(raw_answer(call_with(text, ADMIN_REQUEST_MAX + 1)), ECHOED);
    admin_free(admin);
}

static void a_deferred_call_is_answered_or_runs_out(void **state)
{
    (void)state;
    start();
    assert_string_equal(raw_answer(call("{\"version\":1,\"command\":\"wait\",\"ms\":20}\n")),
                        "{\"error\":\"too late\"}\n");
    int patient = call(WAIT);
    shutdown(patient, SHUT_WR);
    close(call(WAIT));
    rig_await(waits == 3);
    admin_poll(admin);
    rig_turn();
    assert_true(read(patient, (char[1]){0}, 1) < 0);
    ready = true;
    admin_poll(admin);
    assert_string_equal(raw_answer(patient), "{\"result\":42}\n");
    admin_free(admin);
}

static void deferred_calls_leave_room_for_others(void **state)
{
    (void)state;
    start();
    int callers[ADMIN_CALLS_MAX];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = call(WAIT);
        rig_await(waits > i);
    }
    const char *refusal = raw_answer(call(WAIT));
    assert_contains(refusal, "too many");
    assert_string_equal(raw_answer(call(ECHO "\n")), ECHOED);
    admin_free(admin);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        raw_answer(callers[i]);
}

static void silent_callers_are_bounded_in_number_and_time(void **state)
{
    (void)state;
    start();
    size_t before = rig_descriptors();
    int silent[ADMIN_CALLS_MAX + 10];
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = call("{");
    rig_run_for(50 * MILLISECOND);
    assert_true(rig_descriptors() <= before + COUNT_OF(silent) + ADMIN_CALLS_MAX);
    assert_string_equal(raw_answer(call(ECHO "\n")), ECHOED);
    const char *refusal = raw_answer(silent[0]);
    assert_contains(refusal, "did not come in time");
    for (size_t i = 1; i < COUNT_OF(silent); i++)
        close(silent[i]);
    admin_free(admin);
}

static void only_a_stale_socket_is_replaced(void **state)
{
    (void)state;
    struct error err;
    close(socket_listen_local(rig_path("admin"), NULL));
    assert_int_equal(access(rig_path("admin"), F_OK), 0);
    start();
    assert_null(admin_new(rig_loop, rig_path("admin"), &err));
    assert_contains(err.text, "still running");
    assert_string_equal(raw_answer(call(ECHO "\n")), ECHOED);
    admin_free(admin);

    assert_true(file_create(rig_path("admin"), "mine", 4, 0600, NULL));
    assert_null(admin_new(rig_loop, rig_path("admin"), &err));
    assert_contains(err.text, "not a socket");
    assert_int_equal(access(rig_path("admin"), F_OK), 0);

    char name[120] = {0};
    assert_null(admin_new(rig_loop, rig_path(memset(name, 'x', sizeof name - 1)), &err));
    assert_contains(err.text, "at most 107");
}

static void another_user_is_not_heard(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip();
    start();
    assert_int_equal(chmod(rig_folder, 0755), 0);
    assert_int_equal(seteuid(65534), 0);
    int shut_out = socket_dial_local(rig_path("admin"), NULL);
    assert_int_equal(seteuid(0), 0);
    assert_int_equal(shut_out, -1);

    assert_int_equal(chmod(rig_path("admin"), 0666), 0);
    assert_int_equal(seteuid(65534), 0);
    int let_in = call(ECHO "\n");
    assert_int_equal(seteuid(0), 0);
    assert_string_equal(raw_answer(let_in), "");
    admin_free(admin);
}

static void counters_add_up_and_names_sort_as_people_count(void **state)
{
    (void)state;
    json_t *counters = json_object();
    report_count(counters, "a\n", 2);
    report_count(counters, "a\n", 3);
    report_count(counters, "b", 1);
    report_count(counters, "b", UINT64_MAX);
    json_t *names = json_pack("[{ss}{ss}{ss}]", "name", "c10", "name", "c2", "name", "b");
    json_t *both = json_pack("[oo]", counters, report_by_name(names));
    char *text = json_dumps(both, JSON_COMPACT);
    assert_string_equal(text, "[{\"a?\":5,\"b\":9223372036854775807},"
                              "[{\"name\":\"b\"},{\"name\":\"c2\"},{\"name\":\"c10\"}]]");
    free(text);
    json_decref(both);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_request_ends_with_its_line_or_its_stream),
        rig_test(bad_requests_get_their_cause),
        rig_test(a_request_is_bounded_in_size_and_depth),
        rig_test(a_deferred_call_is_answered_or_runs_out),
        rig_test(deferred_calls_leave_room_for_others),
        rig_test(silent_callers_are_bounded_in_number_and_time),
        rig_test(only_a_stale_socket_is_replaced),
        rig_test(another_user_is_not_heard),
        cmocka_unit_test(counters_add_up_and_names_sort_as_people_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
