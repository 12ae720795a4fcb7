/* The desk, between raw callers and a carrier that the test plays. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/groups/call.h"
#include "common/groups/desk.h"
#include "common/groups/inbox.h"
#include "proto/base/bytes.h"
#include "tests/unit/common/rig.h"

#define LONGEST 1000

static const struct group_file group = {.name = "tips"};
static struct desk *desk;
static struct mailbox *mailbox;
static size_t wakes;
static uint8_t frame[CALL_HEADER + CALL_NUMBER_SIZE + LONGEST + 1];

static void wake(void *owner)
{
    (void)owner;
    wakes++;
}

static int setup(void **state)
{
    rig_setup(state);
    setenv("TUTTI_RUN_DIR", rig_folder, 1);
    desk = desk_new(rig_loop, &group, &(struct desk_options){LONGEST, .wake = wake}, NULL);
    mailbox = desk_mailbox(desk);
    wakes = 0;
    return 0;
}

static int teardown(void **state)
{
    desk_free(desk);
    return rig_teardown(state);
}

static void say(int fd, enum call_frame kind, const void *body, size_t len)
{
    struct writer w = writer_of(frame, sizeof frame);
    writer_uint(&w, 1, kind);
    writer_uint(&w, 4, len);
    writer_put(&w, body, len);
    rig_await(write(fd, frame, w.len) == (ssize_t)w.len);
}

static bool take_frame(int fd)
{
    ssize_t got = recv(fd, frame, sizeof frame, MSG_PEEK);
    size_t len = CALL_HEADER + bytes_load(frame + 1, 4);
    return got >= CALL_HEADER && (size_t)got >= len && recv(fd, frame, len, 0) > 0;
}

/* The body of the next frame, which must be of that kind, but for news for the meter. */
static const uint8_t *hear(int fd, enum call_frame kind)
{
    rig_await(take_frame(fd) && (frame[0] == kind || frame[0] < CALL_PROGRESS));
    assert_int_equal(frame[0], kind);
    return frame + CALL_HEADER;
}

static int call(enum call_purpose purpose, uint8_t count)
{
    char path[PATH_MAX];
    call_path(path, &group, false);
    int fd = raw_call(path, "", 0);
    say(fd, CALL_HELLO, (uint8_t[CALL_HELLO_SIZE]){CALL_VERSION, purpose, [9] = count},
        CALL_HELLO_SIZE);
    hear(fd, CALL_WELCOME);
    return fd;
}

static void hang_up(int fd)
{
    close(fd);
    rig_await(!desk_has_callers(desk));
}

static void deliver(uint8_t byte)
{
    mailbox->deliver(mailbox, &byte, 1);
}

static void expect(int fd, uint8_t byte, bool confirm)
{
    uint8_t body[CALL_NUMBER_SIZE + 1];
    memcpy(body, hear(fd, CALL_MESSAGE), sizeof body);
    assert_int_equal(body[CALL_NUMBER_SIZE], byte);
    if (confirm)
        say(fd, CALL_TAKEN, body, CALL_NUMBER_SIZE);
}

static void a_message_waits_until_a_reader_has_written_it(void **state)
{
    (void)state;
    deliver(1), deliver(2), deliver(3);
    int fd = call(CALL_TO_READ, 2);
    expect(fd, 1, true);
    expect(fd, 2, false);
    hang_up(fd);
    fd = call(CALL_TO_READ_NEW, 0);
    deliver(4);
    expect(fd, 4, true);
    hang_up(fd);
    fd = call(CALL_TO_READ, 0);
    deliver(5);
    expect(fd, 2, true);
    expect(fd, 3, true);
    expect(fd, 5, true);
    hang_up(fd);
}

static void readers_at_one_time_each_get_all(void **state)
{
    (void)state;
    int first = call(CALL_TO_READ, 0), second = call(CALL_TO_READ, 0);
    deliver(1);
    expect(first, 1, true);
    expect(second, 1, true);
    close(first);
    hang_up(second);
}

static void a_full_inbox_drops_the_oldest_and_says_so_once(void **state)
{
    (void)state;
    for (unsigned i = 0; i < INBOX_MESSAGES_MAX + 3; i++)
        deliver((uint8_t)i);
    int fd = call(CALL_TO_READ, 1);
    assert_int_equal(bytes_load(hear(fd, CALL_LOST), CALL_NUMBER_SIZE), 3);
    expect(fd, 3, true);
    hang_up(fd);
    fd = call(CALL_TO_READ, 1);
    expect(fd, 4, true);
    hang_up(fd);
}

static void a_sender_hears_of_progress_and_of_the_outcome(void **state)
{
    (void)state;
    int fd = call(CALL_TO_SEND, 0);
    assert_memory_equal(hear(fd, CALL_HELD), "joining", 7);
    say(fd, CALL_LETTER, "first", 5);
    say(fd, CALL_LETTER, "second", 6);
    rig_await(wakes == 2);
    const struct letter *first = mailbox->take(mailbox), *second = mailbox->take(mailbox);
    assert_null(mailbox->take(mailbox));
    assert_memory_equal(first->body.data, "first", 5);
    mailbox->progress(mailbox, first, 2);
    assert_int_equal(bytes_load(hear(fd, CALL_PROGRESS), CALL_NUMBER_SIZE), 2);
    mailbox->finish(mailbox, first, NULL);
    mailbox->finish(mailbox, second, "no way");
    hear(fd, CALL_SENT);
    assert_memory_equal(hear(fd, CALL_REFUSED), "no way", 6);
    hang_up(fd);
}

static void hanging_up_withdraws_what_the_carrier_has_not_taken(void **state)
{
    (void)state;
    static const uint8_t longest[LONGEST];
    int fd = call(CALL_TO_SEND, 0);
    say(fd, CALL_LETTER, "taken", 5);
    say(fd, CALL_LETTER, longest, sizeof longest);
    say(fd, CALL_LETTER, longest, sizeof longest);
    rig_await(wakes == 2);
    const struct letter *taken = mailbox->take(mailbox);
    hang_up(fd);
    assert_null(mailbox->take(mailbox));
    mailbox->progress(mailbox, taken, 1);
    mailbox->finish(mailbox, taken, NULL);
}

static void a_stream_ends_with_its_first_failure(void **state)
{
    (void)state;
    static const uint8_t longest[LONGEST];
    int fd = call(CALL_TO_SEND, 0), other = call(CALL_TO_SEND, 0);
    say(fd, CALL_LETTER, "taken", 5);
    say(fd, CALL_LETTER, longest, sizeof longest);
    say(fd, CALL_LETTER, "outside", 7);
    rig_await(wakes == 2);
    mailbox->finish(mailbox, mailbox->take(mailbox), "no way");
    assert_null(mailbox->take(mailbox));
    hear(fd, CALL_REFUSED);
    say(other, CALL_LETTER, "more", 4);
    rig_await(wakes >= 3);
    assert_memory_equal(mailbox->take(mailbox)->body.data, "more", 4);
    assert_null(mailbox->take(mailbox));
    close(other);
    hang_up(fd);
}

static void letters_wait_outside_while_the_desk_is_full(void **state)
{
    (void)state;
    static const uint8_t body[LONGEST];
    int fd = call(CALL_TO_SEND, 0);
    for (size_t i = 0; i < 3; i++)
        say(fd, CALL_LETTER, body, sizeof body);
    for (size_t i = 1; i <= 3; i++) {
        rig_await(wakes);
        rig_run_for(10 * MILLISECOND);
        assert_int_equal(wakes, 1);
        wakes = 0;
        mailbox->finish(mailbox, mailbox->take(mailbox), NULL);
        hear(fd, CALL_SENT);
    }
    hang_up(fd);
}

static void a_failure_lets_in_at_once_what_waited_outside(void **state)
{
    (void)state;
    static const uint8_t longest[LONGEST];
    int fd = call(CALL_TO_SEND, 0), other = call(CALL_TO_SEND, 0);
    say(fd, CALL_LETTER, longest, sizeof longest);
    rig_await(wakes == 1);
    say(other, CALL_LETTER, "outside", 7);
    close(call(CALL_TO_READ, 0)); /* so the desk has read it */
    assert_int_equal(wakes, 1);
    mailbox->finish(mailbox, mailbox->take(mailbox), "no way");
    const struct letter *next = mailbox->take(mailbox);
    assert_non_null(next);
    assert_memory_equal(next->body.data, "outside", 7);
    close(other);
    hang_up(fd);
}

static void bad_frames_end_the_call(void **state)
{
    (void)state;
    static const uint8_t body[LONGEST + 1];
    static const struct {
        enum call_purpose purpose;
        enum call_frame kind;
        size_t len;
    } cases[] = {{CALL_TO_SEND, CALL_LETTER, 0},
                 {CALL_TO_SEND, CALL_LETTER, LONGEST + 1},
                 {CALL_TO_READ, CALL_LETTER, 1},
                 {CALL_TO_READ, CALL_TAKEN, CALL_NUMBER_SIZE},
                 {CALL_TO_READ, CALL_HELLO, CALL_HELLO_SIZE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int fd = call(cases[i].purpose, 0);
        say(fd, cases[i].kind, body, cases[i].len);
        hear(fd, CALL_REFUSED);
        rig_await(raw_ended(fd));
        hang_up(fd);
    }
    assert_int_equal(wakes, 0);
}

#define desk_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(a_message_waits_until_a_reader_has_written_it),
        desk_test(readers_at_one_time_each_get_all),
        desk_test(a_full_inbox_drops_the_oldest_and_says_so_once),
        desk_test(a_sender_hears_of_progress_and_of_the_outcome),
        desk_test(hanging_up_withdraws_what_the_carrier_has_not_taken),
        desk_test(a_stream_ends_with_its_first_failure),
        desk_test(letters_wait_outside_while_the_desk_is_full),
        desk_test(a_failure_lets_in_at_once_what_waited_outside),
        desk_test(bad_frames_end_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
