/* The real tutti-control and tutti-guard, whose paths are the arguments, on loopback. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/base64.h"
#include "common/files/file.h"
#include "common/files/key_file.h"
#include "common/files/roster_file.h"
#include "tests/unit/common/rig.h"

#define AUTHORITY 1

static struct subject {
    const char *name, *section, *program;
    struct roster_entry entry;
    int reserved;
    pid_t pid;
} control = {.name = "control", .section = "relay"}, guard = {.name = "guard", .section = "guard"};

static const char *path_of(const struct subject *subject, const char *suffix)
{
    char file[40];
    snprintf(file, sizeof file, "%s%s", subject->name, suffix);
    return rig_path(file);
}

static struct roster *make_roster(uint64_t serial, unsigned signer)
{
    struct roster_entry members[] = {{.name = "c10"}, {.name = "c2"}};
    memcpy(members[0].key, rig_identity(10).key, KEY_SIZE);
    memcpy(members[1].key, rig_identity(11).key, KEY_SIZE);
    struct roster draft = {
        .serial = serial,
        .expires_s = clock_now().unix_s + 86400,
        .channel = {.min_anonymity = 2, .pipeline = 1, .idle_interval = SECOND, .mtu = MTU_MAX},
        .relays = {1, &control.entry},
        .guards = {1, &guard.entry},
        .members = {2, members},
    };
    struct identity authority = rig_identity(signer);
    struct error err;
    struct roster *roster = roster_sign(&draft, &authority, &err);
    if (!roster)
        fail_msg("%s", err.text);
    return roster;
}

static void write_roster(uint64_t serial, unsigned signer)
{
    struct roster *roster = make_roster(serial, signer);
    assert_true(roster_file_write(rig_path("roster"), roster, NULL));
    roster_release(roster);
}

static void provide(struct subject *subject)
{
    snprintf(subject->entry.name, NAME_SIZE, "%s", subject->section);
    subject->reserved = raw_reserve(&subject->entry.address);
    assert_true(key_file_create(path_of(subject, ".key"), subject->entry.key, NULL));
    char text[300], authority[KEY_TEXT_SIZE];
    int len = snprintf(text, sizeof text,
                       "[%s]\nkey = %s.key\nstate = %s.state\nroster = roster\nauthority = %s\n"
                       "listen = 127.0.0.1\n",
                       subject->section, subject->name, subject->name,
                       key_format(authority, rig_identity(AUTHORITY).key));
    assert_true(file_write(path_of(subject, ".conf"), text, (size_t)len, 0600, NULL));
}

static int setup(void **state)
{
    rig_setup(state);
    setenv("TUTTI_RUN_DIR", rig_folder, 1);
    provide(&control);
    provide(&guard);
    control.entry.data = control.entry.address;
    write_roster(1, AUTHORITY);
    return 0;
}

static int teardown(void **state)
{
    close(control.reserved);
    close(guard.reserved);
    return rig_teardown(state);
}

static pid_t spawn(const struct subject *subject, const char *first, const char *second)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        int log = open(path_of(subject, ".log"), O_WRONLY | O_CREAT | O_APPEND, 0600);
        if (dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 && !chdir(rig_folder))
            execl(subject->program, subject->program, first, second, NULL);
        _exit(127);
    }
    return pid;
}

static bool has_said(const struct subject *subject, const char *words)
{
    struct blob log = {0};
    bool found = file_read(path_of(subject, ".log"), 1 << 20, &log, NULL) &&
                 memmem(log.data, log.len, words, strlen(words));
    blob_clear(&log);
    return found;
}

static int exit_status(pid_t pid)
{
    int status;
    rig_await(waitpid(pid, &status, WNOHANG) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void expect_exit(const struct subject *subject, const char *first, const char *second,
                        int status, const char *words)
{
    unlink(path_of(subject, ".log"));
    assert_int_equal(exit_status(spawn(subject, first, second)), status);
    if (!has_said(subject, words))
        fail_msg("tutti-%s did not say \"%s\"", subject->name, words);
}

static const char *ask(const struct subject *subject, const char *command, const char *roster)
{
    char line[2000];
    int len = snprintf(line, sizeof line, "{\"version\":1,\"command\":\"%s\",\"roster\":\"%s\"}\n",
                       command, roster);
    return raw_answer(raw_call(path_of(subject, ".sock"), line, (size_t)len));
}

static void expect(const char *answer, const char *words)
{
    assert_contains(answer, words);
}

#define await_status(subject, words) rig_await(strstr(ask(subject, "status", ""), words))

static void start(struct subject *subject)
{
    subject->pid = spawn(subject, "--config", subject == &guard ? "guard.conf" : "control.conf");
    await_status(subject, "\"result\"");
}

static void stop(struct subject *subject, int signal)
{
    kill(subject->pid, signal);
    assert_int_equal(exit_status(subject->pid), signal == SIGKILL ? -SIGKILL : 0);
    assert_int_equal(access(path_of(subject, ".sock"), F_OK) == 0, signal == SIGKILL);
}

static const char *load(const struct subject *subject, uint64_t serial, unsigned signer)
{
    struct roster *roster = make_roster(serial, signer);
    char *text = base64_encode(roster->bytes.data, roster->bytes.len);
    const char *answer = ask(subject, "roster load", text);
    free(text);
    roster_release(roster);
    return answer;
}

static void arguments_are_checked(void **state)
{
    (void)state;
    expect_exit(&guard, "--help", NULL, 0, "Usage: tutti-guard --config FILE");
    expect_exit(&control, "--version", NULL, 0, "tutti-control " TUTTI_VERSION);
    expect_exit(&guard, NULL, NULL, 2, "--config is missing");
    expect_exit(&guard, "--config", NULL, 2, "--config takes one file");
    expect_exit(&guard, "--config=a", "--config=b", 2, "--config takes one file");
    expect_exit(&guard, "--config=a", "--bogus", 2, "unknown option --bogus");
    expect_exit(&guard, "guard.conf", NULL, 2, "unexpected argument guard.conf");
}

static void a_failed_start_names_its_cause_and_leaves_no_socket(void **state)
{
    (void)state;
    expect_exit(&guard, "--config", "absent.conf", 1, "absent.conf");
    expect_exit(&guard, "--config", "control.conf", 1, "control.conf");

    assert_int_equal(listen(guard.reserved, 1), 0);
    expect_exit(&guard, "--config", "guard.conf", 1, "in use");

    memcpy(guard.entry.key, rig_identity(5).key, KEY_SIZE);
    write_roster(2, AUTHORITY);
    expect_exit(&guard, "--config", "guard.conf", 1, "roster");
    write_roster(3, AUTHORITY + 1);
    expect_exit(&guard, "--config", "guard.conf", 1, "authority");

    assert_int_equal(chmod(rig_path("guard.key"), 0644), 0);
    expect_exit(&guard, "--config", "guard.conf", 1, "guard.key");
    assert_int_not_equal(access(rig_path("guard.sock"), F_OK), 0);
}

static void a_second_daemon_leaves_the_first_alone(void **state)
{
    (void)state;
    start(&control);
    expect_exit(&control, "--config", "control.conf", 1, "still running");
    expect(ask(&control, "status", ""), "\"role\":\"relay\",\"name\":\"relay\"");
    stop(&control, SIGINT);
}

static void the_newest_roster_outlives_a_crash(void **state)
{
    (void)state;
    start(&guard);
    expect(load(&guard, 5, AUTHORITY), "{\"result\":{\"serial\":5,");
    stop(&guard, SIGKILL);
    start(&guard);
    expect(load(&guard, 4, AUTHORITY), "{\"error\"");
    expect(load(&guard, 6, AUTHORITY + 1), "{\"error\"");
    expect(ask(&guard, "roster load", "AAAA"), "{\"error\"");
    expect(ask(&guard, "roster load", "!"), "{\"error\"");
    expect(ask(&guard, "roster show", ""), "\"serial\":5,");

    assert_true(file_write(rig_path("roster"), "junk", 4, 0600, NULL));
    kill(guard.pid, SIGHUP);
    rig_await(has_said(&guard, "keeping roster 5"));
    write_roster(7, AUTHORITY);
    kill(guard.pid, SIGHUP);
    await_status(&guard, "\"serial\":7,");
    stop(&guard, SIGTERM);

    write_roster(1, AUTHORITY);
    start(&guard);
    expect(ask(&guard, "status", ""), "\"serial\":7,");
    stop(&guard, SIGTERM);
}

static void control_finds_its_guard_and_says_what_it_lacks(void **state)
{
    (void)state;
    start(&control);
    await_status(&control, "{\"name\":\"guard\",\"linked\":false,\"error\":\"cannot connect");
    expect(ask(&control, "status", ""), "\"dataplane_linked\":false");
    expect(ask(&control, "epoch export", ""), "{\"error\"");
    expect(ask(&control, "member list", ""), "[{\"name\":\"c2\",\"state\":\"absent\"");

    for (int i = 0; i < 2; i++) {
        start(&guard);
        await_status(&control, "\"linked\":true,\"error\":\"\"");
        await_status(&guard, "\"controls\":1,");
        stop(&guard, SIGKILL);
        await_status(&control, "\"linked\":false");
    }

    start(&guard);
    expect(load(&control, 2, AUTHORITY), "\"serial\":2,");
    await_status(&guard, "\"serial\":2,");
    stop(&control, SIGTERM);
    await_status(&guard, "\"controls\":0,");
    stop(&guard, SIGTERM);
}

#define daemon_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(int argc, char **argv)
{
    static char paths[2][PATH_MAX];
    if (argc != 3 || !realpath(argv[1], paths[0]) || !realpath(argv[2], paths[1]))
        return 2;
    control.program = paths[0];
    guard.program = paths[1];
    const struct CMUnitTest tests[] = {
        daemon_test(arguments_are_checked),
        daemon_test(a_failed_start_names_its_cause_and_leaves_no_socket),
        daemon_test(a_second_daemon_leaves_the_first_alone),
        daemon_test(the_newest_roster_outlives_a_crash),
        daemon_test(control_finds_its_guard_and_says_what_it_lacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
