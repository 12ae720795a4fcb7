/* The mailbox's calls only queue bytes and have `tend` run, so a carrier is never re-entered, and a
 * caller is freed only from the loop. */
#include "common/groups/desk.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/admin/report.h"
#include "common/groups/call.h"
#include "common/groups/inbox.h"
#include "common/loop/listener.h"
#include "common/process.h"
#include "proto/base/bytes.h"

#define OUTPUT_AHEAD ((size_t)256 * 1024) /* a caller with more unread is given nothing further */

struct caller {
    LIST_ENTRY(caller) all;
    struct desk *desk;
    struct bufferevent *stream;
    enum call_purpose purpose; /* 0 before its hello */
    bool closing, failed;      /* `failed`: a letter has, so no further one of its leaves */
    struct inbox_cursor cursor;
    uint64_t wanted;
    size_t have, total; /* the progress to tell it */
    bool progress_due, hold_due;
};

struct posted {
    struct letter letter;
    TAILQ_ENTRY(posted) all;
    struct caller *sender; /* NULL once it has hung up */
    bool taken;
};

struct desk {
    struct mailbox mailbox;
    struct desk_options options;
    struct event_base *loop;
    struct listener *listener;
    struct event *tend;
    char name[GROUP_NAME_MAX + 1];
    LIST_HEAD(, caller) callers;
    TAILQ_HEAD(, posted) letters;
    size_t caller_count, letter_count, letter_bytes;
    uint64_t sent;
    struct error held; /* empty while the carrier is ready */
    struct inbox inbox;
};

static bool reads(const struct caller *caller)
{
    return caller->purpose == CALL_TO_READ || caller->purpose == CALL_TO_READ_NEW;
}

/* The body is the numbers, and then the bytes. */
static void tell(struct caller *caller, enum call_frame kind, const uint64_t *numbers, size_t count,
                 const void *bytes, size_t len)
{
    uint8_t head[CALL_HEADER + 2 * CALL_NUMBER_SIZE];
    struct writer w = writer_of(head, sizeof head);
    writer_uint(&w, 1, kind);
    writer_uint(&w, 4, count * CALL_NUMBER_SIZE + len);
    for (size_t i = 0; i < count; i++)
        writer_uint(&w, CALL_NUMBER_SIZE, numbers[i]);
    if (bufferevent_write(caller->stream, head, w.len) ||
        (len && bufferevent_write(caller->stream, bytes, len)))
        abort();
}

static void tell_text(struct caller *caller, enum call_frame kind, const char *text)
{
    tell(caller, kind, NULL, 0, text, strlen(text));
}

static void tend_soon(struct desk *desk)
{
    event_active(desk->tend, EV_TIMEOUT, 0);
}

static void remove_letter(struct desk *desk, struct posted *posted)
{
    desk->letter_count--;
    desk->letter_bytes -= posted->letter.body.len;
    TAILQ_REMOVE(&desk->letters, posted, all);
    blob_clear(&posted->letter.body);
    free(posted);
}

/* Removes its letters that the carrier has not taken, and disowns the rest. */
static void withdraw(struct caller *caller)
{
    struct desk *desk = caller->desk;
    for (struct posted *posted = TAILQ_FIRST(&desk->letters), *next; posted; posted = next) {
        next = TAILQ_NEXT(posted, all);
        if (posted->sender == caller && !posted->taken)
            remove_letter(desk, posted);
        else if (posted->sender == caller)
            posted->sender = NULL;
    }
}

static const struct letter *take(struct mailbox *mailbox)
{
    struct posted *posted;
    TAILQ_FOREACH(posted, &CONTAINER_OF(mailbox, struct desk, mailbox)->letters, all)
    {
        if (posted->taken)
            continue;
        posted->taken = true;
        return &posted->letter;
    }
    return NULL;
}

static void note_progress(struct caller *caller, size_t have, size_t total)
{
    caller->progress_due |= caller->have != have || caller->total != total;
    caller->have = have;
    caller->total = total;
    if (caller->progress_due)
        tend_soon(caller->desk);
}

static void progress(struct mailbox *mailbox, const struct letter *letter, size_t sent)
{
    (void)mailbox;
    struct caller *sender = CONTAINER_OF(letter, struct posted, letter)->sender;
    if (sender)
        note_progress(sender, sent, letter->body.len);
}

static void hear(struct caller *caller);

/* What waits outside a full desk must meet the same fate as what waits inside, or it would leave
 * at the very moment that the carrier has found unsafe. */
static void admit_waiting(struct desk *desk)
{
    struct caller *caller;
    LIST_FOREACH(caller, &desk->callers, all)
    {
        if (caller->purpose == CALL_TO_SEND)
            hear(caller);
    }
}

static void finish(struct mailbox *mailbox, const struct letter *letter, const char *failure)
{
    struct desk *desk = CONTAINER_OF(mailbox, struct desk, mailbox);
    struct posted *posted = CONTAINER_OF(letter, struct posted, letter);
    struct caller *sender = posted->sender;
    if (sender) {
        sender->progress_due = false;
        tell_text(sender, failure ? CALL_REFUSED : CALL_SENT, failure ? failure : "");
    }
    desk->sent += !failure;
    remove_letter(desk, posted);
    /* A stream's next piece would leave a hole, and show what the failure is there to hide. */
    if (sender && failure) {
        sender->failed = true;
        withdraw(sender);
    }
    if (failure)
        admit_waiting(desk);
    tend_soon(desk);
}

static void deliver(struct mailbox *mailbox, const uint8_t *bytes, size_t len)
{
    struct desk *desk = CONTAINER_OF(mailbox, struct desk, mailbox);
    inbox_add(&desk->inbox, bytes, len);
    tend_soon(desk);
}

static void arriving(struct mailbox *mailbox, size_t have, size_t total)
{
    struct caller *caller;
    LIST_FOREACH(caller, &CONTAINER_OF(mailbox, struct desk, mailbox)->callers, all)
    {
        if (reads(caller))
            note_progress(caller, have, total);
    }
}

static void hold(struct mailbox *mailbox, const char *reason)
{
    struct desk *desk = CONTAINER_OF(mailbox, struct desk, mailbox);
    struct error held;
    text_copy_plain(held.text, sizeof held.text, reason ? reason : "");
    if (strcmp(held.text, desk->held.text) == 0)
        return;
    desk->held = held;
    struct caller *caller;
    LIST_FOREACH(caller, &desk->callers, all)
    {
        caller->hold_due = true;
    }
    tend_soon(desk);
}

static void refuse(struct caller *caller, const char *reason)
{
    tell_text(caller, CALL_REFUSED, reason);
    caller->closing = true;
}

static void welcome(struct caller *caller)
{
    struct desk *desk = caller->desk;
    json_t *status = json_pack(
        "{s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "name", desk->name, "state",
        desk->held.text[0] ? "held" : "running", "held", desk->held.text, "sent",
        report_number(desk->sent), "sending", report_number(desk->letter_count), "received",
        report_number(desk->inbox.end), "unread", report_number(inbox_unread(&desk->inbox)), "lost",
        report_number(desk->inbox.lost));
    if (caller->purpose == CALL_TO_ASK)
        desk->options.describe(desk->options.owner, status);
    char *text = json_dumps(status, JSON_COMPACT);
    tell_text(caller, CALL_WELCOME, text ? text : "{}");
    free(text);
    json_decref(status);
}

static void take_hello(struct caller *caller, struct reader *r)
{
    uint64_t version = reader_uint(r, 1), purpose = reader_uint(r, 1);
    uint64_t wanted = reader_uint(r, CALL_NUMBER_SIZE);
    if (version != CALL_VERSION || !reader_done(r) || !purpose || purpose > CALL_TO_ASK) {
        refuse(caller, "the member is of another version of Tutti: restart it");
        return;
    }
    caller->purpose = purpose;
    caller->wanted = wanted ? wanted : UINT64_MAX;
    caller->cursor = inbox_begin(&caller->desk->inbox, purpose == CALL_TO_READ_NEW);
    caller->hold_due = true;
    welcome(caller);
}

static void take_frame(struct caller *caller, unsigned kind, const uint8_t *body, size_t len)
{
    struct desk *desk = caller->desk;
    struct reader r = reader_of(body, len);
    if (kind == CALL_HELLO && !caller->purpose) {
        take_hello(caller, &r);
    } else if (kind == CALL_LETTER && caller->purpose == CALL_TO_SEND) {
        if (caller->failed)
            return;
        struct posted *posted = mem_new(1, sizeof *posted);
        *posted = (struct posted){.letter = {blob_copy(body, len)}, .sender = caller};
        TAILQ_INSERT_TAIL(&desk->letters, posted, all);
        desk->letter_count++;
        desk->letter_bytes += len;
        desk->options.wake(desk->options.owner);
    } else if (kind != CALL_TAKEN || !reads(caller) || len != CALL_NUMBER_SIZE ||
               !inbox_taken(&desk->inbox, &caller->cursor, reader_uint(&r, len))) {
        refuse(caller, "the member does not understand this call");
    }
}

static size_t body_max(const struct desk *desk, unsigned kind)
{
    return kind == CALL_LETTER ? desk->options.message_max : CALL_HELLO_SIZE;
}

/* Takes the whole frames that there is room for. */
static void hear(struct caller *caller)
{
    struct desk *desk = caller->desk;
    struct evbuffer *input = bufferevent_get_input(caller->stream);
    uint8_t head[CALL_HEADER];
    while (!caller->closing && evbuffer_copyout(input, head, sizeof head) == sizeof head) {
        size_t len = bytes_load(head + 1, 4);
        if (!len || len > body_max(desk, head[0])) {
            refuse(caller, "the message is empty, or longer than this group carries");
            return;
        }
        bool full = desk->letter_count == DESK_LETTERS_MAX ||
                    desk->letter_bytes >= desk->options.message_max ||
                    evbuffer_get_length(bufferevent_get_output(caller->stream)) > OUTPUT_AHEAD;
        if (evbuffer_get_length(input) < CALL_HEADER + len || (head[0] == CALL_LETTER && full))
            return;
        uint8_t *frame = evbuffer_pullup(input, (ssize_t)(CALL_HEADER + len));
        take_frame(caller, head[0], frame + CALL_HEADER, len);
        mem_wipe(frame, CALL_HEADER + len);
        evbuffer_drain(input, CALL_HEADER + len);
    }
}

static void feed(struct caller *caller)
{
    struct desk *desk = caller->desk;
    struct evbuffer *output = bufferevent_get_output(caller->stream);
    if (caller->closing || !caller->purpose || evbuffer_get_length(output) > OUTPUT_AHEAD)
        return;
    if (caller->hold_due)
        tell_text(caller, CALL_HELD, desk->held.text);
    if (caller->progress_due)
        tell(caller, CALL_PROGRESS, (uint64_t[]){caller->have, caller->total}, 2, NULL, 0);
    caller->hold_due = caller->progress_due = false;
    while (reads(caller) && caller->wanted && evbuffer_get_length(output) <= OUTPUT_AHEAD) {
        uint64_t missed = inbox_missed(&desk->inbox, &caller->cursor);
        if (missed)
            tell(caller, CALL_LOST, &missed, 1, NULL, 0);
        const struct blob *body = inbox_next(&desk->inbox, &caller->cursor);
        if (!body)
            return;
        tell(caller, CALL_MESSAGE, &(uint64_t){caller->cursor.next - 1}, 1, body->data, body->len);
        caller->wanted--;
    }
}

static void caller_free(struct caller *caller)
{
    struct desk *desk = caller->desk;
    withdraw(caller);
    desk->caller_count--;
    listener_hold(desk->listener, false);
    LIST_REMOVE(caller, all);
    bufferevent_free(caller->stream);
    free(caller);
}

static void on_tend(int fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct desk *desk = argument;
    uint64_t needed = UINT64_MAX;
    struct caller *caller;
    LIST_FOREACH(caller, &desk->callers, all)
    {
        hear(caller);
        feed(caller);
        /* Behind one longest frame we still read, and so see its sender hang up. */
        if (evbuffer_get_length(bufferevent_get_input(caller->stream)) >
            CALL_HEADER + MAX(desk->options.message_max, (size_t)CALL_HELLO_SIZE))
            bufferevent_disable(caller->stream, EV_READ);
        else if (!(bufferevent_get_enabled(caller->stream) & EV_READ))
            bufferevent_enable(caller->stream, EV_READ);
        if (reads(caller))
            needed = MIN(needed, caller->cursor.next);
    }
    inbox_trim(&desk->inbox, needed);
}

static void on_event(struct bufferevent *stream, short what, void *argument)
{
    (void)stream, (void)what;
    struct caller *caller = argument;
    struct desk *desk = caller->desk;
    if (reads(caller))
        hear(caller); /* its last word of what it took */
    caller_free(caller);
    tend_soon(desk);
    if (!desk->caller_count && desk->options.deserted)
        desk->options.deserted(desk->options.owner);
}

static void on_read(struct bufferevent *stream, void *caller)
{
    (void)stream;
    tend_soon(((struct caller *)caller)->desk);
}

static void on_written(struct bufferevent *stream, void *caller)
{
    if (((struct caller *)caller)->closing)
        on_event(stream, 0, caller);
    else
        on_read(stream, caller);
}

static void on_accepted(void *owner, int fd, const struct address *from)
{
    (void)from;
    struct desk *desk = owner;
    struct caller *caller = mem_new(1, sizeof *caller);
    caller->desk = desk;
    caller->stream = bufferevent_socket_new(desk->loop, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!caller->stream)
        abort();
    bufferevent_setcb(caller->stream, on_read, on_written, on_event, caller);
    bufferevent_enable(caller->stream, EV_READ);
    LIST_INSERT_HEAD(&desk->callers, caller, all);
    listener_hold(desk->listener, ++desk->caller_count == DESK_CALLERS_MAX);
}

struct desk *desk_new(struct event_base *loop, const struct group_file *group,
                      const struct desk_options *options, struct error *err)
{
    char path[PATH_MAX];
    bool shared = !geteuid() || !access(process_run_folder(), W_OK);
    if (shared || !call_path(path, group, true))
        call_path(path, group, false);
    struct desk *desk = mem_new(1, sizeof *desk);
    desk->listener =
        listener_new_local(loop, path, (struct listener_options){on_accepted, desk, NULL}, err);
    if (!desk->listener) {
        free(desk);
        return NULL;
    }
    desk->mailbox = (struct mailbox){take, progress, finish, deliver, arriving, hold};
    desk->options = *options;
    desk->loop = loop;
    desk->tend = loop_event(loop, -1, 0, on_tend, desk);
    memcpy(desk->name, group->name, sizeof desk->name);
    TAILQ_INIT(&desk->letters);
    hold(&desk->mailbox, "joining the group");
    return desk;
}

bool desk_permit(struct desk *desk, gid_t users, struct error *err)
{
    return listener_permit(desk->listener, users, err);
}

struct mailbox *desk_mailbox(struct desk *desk)
{
    return &desk->mailbox;
}

bool desk_has_callers(const struct desk *desk)
{
    return desk->caller_count;
}

void desk_free(struct desk *desk)
{
    if (!desk)
        return;
    for (struct caller *caller = LIST_FIRST(&desk->callers), *next; caller; caller = next) {
        next = LIST_NEXT(caller, all);
        caller_free(caller);
    }
    for (struct posted *posted = TAILQ_FIRST(&desk->letters), *next; posted; posted = next) {
        next = TAILQ_NEXT(posted, all);
        remove_letter(desk, posted);
    }
    inbox_clear(&desk->inbox);
    event_free(desk->tend);
    listener_free(desk->listener);
    free(desk);
}
