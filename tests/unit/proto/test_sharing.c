/* Three partners' controls and a guard, with more evidence than a link queues or a guard keeps. */
#include <stdio.h>

#include "proto/roles/control/control.h"
#include "proto/roles/guard/guard.h"
#include "proto/wire/record.h"
#include "tests/samples/samples.h"
#include "tests/unit/crypto/support.h"

#define MEMBERS 18
#define EVIDENCE_SIZE ((size_t)1000 * 1000)
#define KEPT 8                                /* of that size, at a guard */
#define QUEUE_BOUND ((size_t)3 * 1024 * 1024) /* a daemon closes a link at 16 MiB */

struct message {
    struct message *next;
    struct blob bytes;
};

/* One end of a link, with what it has sent and the other has not read. */
struct end {
    struct link link;
    struct message *queue;
    size_t queued;
};

static struct relay {
    struct control_records records;
    struct identity identity;
    struct control *control;
    struct sanction sanctions[MEMBERS];
    struct end own, guards;
    bool hung;
    size_t heard, heard_when_served;
} relays[3], *const east = &relays[0], *const west = &relays[1], *const south = &relays[2];

static const struct moment now = {SECOND, SAMPLE_NOW_S};
static struct roster *roster;
static struct identity guard_identity;
static struct guard *guard;
static struct blob evidence;
static size_t longest_queue;

static void send(struct host *host, struct link *link, const uint8_t *bytes, size_t len)
{
    (void)host;
    struct end *end = CONTAINER_OF(link, struct end, link);
    struct message **last = &end->queue;
    while (*last)
        last = &(*last)->next;
    *last = mem_new(1, sizeof **last);
    (*last)->bytes = blob_copy(bytes, len);
    end->queued += len;
    longest_queue = MAX(longest_queue, end->queued);
}

static void note(struct host *host, enum note_level level, const char *text)
{
    (void)host, (void)level, (void)text;
}

static void admit(struct host *host, struct link *link, size_t message_max)
{
    (void)host, (void)link, (void)message_max;
}

static void dial(struct host *host, const struct roster_entry *entries, size_t count)
{
    (void)host, (void)entries, (void)count;
}

static struct host world = {.send = send, .note = note, .admit = admit, .dial = dial};

static struct sanction sanction_of(struct control_records *records, const uint8_t key[KEY_SIZE])
{
    int place = roster_find(&roster->members, key);
    return place < 0 ? (struct sanction){0}
                     : CONTAINER_OF(records, struct relay, records)->sanctions[place];
}

static struct blob evidence_of(struct control_records *records, const uint8_t key[KEY_SIZE])
{
    (void)records, (void)key;
    return evidence;
}

static void sanction_heard(struct control_records *records, const uint8_t key[KEY_SIZE],
                           const struct sanction *sanction, const struct verdict *verdict,
                           struct blob proof)
{
    (void)verdict, (void)proof;
    struct relay *relay = CONTAINER_OF(records, struct relay, records);
    relay->sanctions[roster_find(&roster->members, key)] = *sanction;
    relay->heard++;
}

/* Gives the oldest message to `party`, or loses it if that is NULL. */
static bool pass(struct end *from, struct party *party, struct end *to)
{
    struct message *message = from->queue;
    if (!message)
        return false;
    from->queue = message->next;
    from->queued -= message->bytes.len;
    if (party) {
        party->receive(party, &to->link, message->bytes.data, message->bytes.len, now);
        party->tick(party, now);
    }
    blob_clear(&message->bytes);
    free(message);
    return true;
}

/* Whether it has the guard's session, without which no epoch begins. */
static bool is_served(const struct relay *relay)
{
    struct control_status status;
    control_status(relay->control, now, &status);
    return status.guards == 1;
}

static bool step(struct relay *relay)
{
    if (!relay->control || relay->hung)
        return false;
    if (!is_served(relay))
        relay->heard_when_served = relay->heard;
    bool told = pass(&relay->own, guard_party(guard), &relay->guards);
    return pass(&relay->guards, control_party(relay->control), &relay->own) || told;
}

static void settle(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < COUNT_OF(relays); i++)
            moved |= step(&relays[i]);
    }
    assert_in_range(longest_queue, 0, QUEUE_BOUND);
}

static void start(struct relay *relay)
{
    relay->control =
        control_new(&world, &relay->records, &relay->identity, roster,
                    &(struct control_settings){.timeout = SECOND, .rotation = MINUTE}, NULL);
    relay->own.link = (struct link){.kind = LINK_DIALLED};
    relay->guards.link = (struct link){.kind = LINK_ACCEPTED};
    memcpy(relay->own.link.key, guard_identity.key, KEY_SIZE);
    memcpy(relay->guards.link.key, relay->identity.key, KEY_SIZE);
    struct party *party = control_party(relay->control);
    party->link_up(party, &relay->own.link, now);
}

static void stop(struct relay *relay)
{
    if (!relay->control)
        return;
    struct party *own = control_party(relay->control), *guards = guard_party(guard);
    own->link_down(own, &relay->own.link, now);
    guards->link_down(guards, &relay->guards.link, now);
    guards->tick(guards, now);
    while (pass(&relay->own, NULL, NULL) || pass(&relay->guards, NULL, NULL))
        continue;
    control_free(relay->control);
    relay->control = NULL;
}

/* East has excluded every member. Its evidence has only the size of the real thing, so a partner
 * refuses that part, and the order beside it shows that the standing has arrived. */
static int set_up(void **state)
{
    (void)state;
    const unsigned keys[] = {SAMPLE_RELAY, SAMPLE_PARTNER, SAMPLE_ELSEWHERE};
    for (size_t i = 0; i < COUNT_OF(relays); i++)
        relays[i] = (struct relay){.identity = sample_identity(keys[i]),
                                   .records = {.sanction_of = sanction_of,
                                               .evidence_of = evidence_of,
                                               .sanction_heard = sanction_heard}};
    for (size_t i = 0; i < MEMBERS; i++)
        east->sanctions[i] = (struct sanction){
            .excluded = true, .excluded_stamp = SAMPLE_NOW_S, .order = {true, SAMPLE_NOW_S}};
    guard =
        guard_new(&world, &guard_identity, roster, &(struct guard_settings){MINUTE, NULL}, NULL);
    longest_queue = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(relays); i++)
        stop(&relays[i]);
    guard_free(guard);
    return 0;
}

static void join(struct relay *relay)
{
    start(relay);
    settle();
}

static void test_all_reach_a_partner_that_comes_later(void **state)
{
    (void)state;
    join(east);
    join(west);
    assert_int_equal(west->heard, MEMBERS);
}

static void test_a_lone_partner_hears_what_was_kept_before_it_serves(void **state)
{
    (void)state;
    join(east);
    stop(east);
    join(west);
    assert_int_equal(west->heard_when_served, KEPT);
    assert_true(is_served(west));
    join(east);
    assert_int_equal(west->heard, MEMBERS);
}

static void test_a_hung_partner_delays_the_others_until_its_link_ends(void **state)
{
    (void)state;
    join(west);
    join(south);
    south->hung = true;
    join(east);
    assert_in_range(west->heard, KEPT, MEMBERS - 1);
    assert_true(is_served(east) && is_served(west));
    stop(south);
    settle();
    assert_int_equal(west->heard, MEMBERS);
}

static void test_a_link_that_breaks_halfway_loses_nothing(void **state)
{
    for (struct relay *broken = east; broken <= west; broken++) {
        join(west);
        start(east);
        while (west->heard <= KEPT)
            assert_true(step(east) + step(west));
        stop(broken);
        join(broken);
        assert_int_equal(west->heard, MEMBERS);
        tear_down(state);
        set_up(state);
    }
}

static void test_a_partner_that_never_stops_talking_holds_back_no_session(void **state)
{
    (void)state;
    const size_t excluded = 4;
    memset(&east->sanctions[excluded], 0, (MEMBERS - excluded) * sizeof *east->sanctions);
    join(east);
    start(west);
    struct party *talker = control_party(east->control);
    for (size_t turn = 0; !is_served(west); turn++) {
        assert_in_range(turn, 0, 4 * excluded);
        step(west);
        for (size_t i = 0; i < excluded; i++)
            east->sanctions[i].order.given_s++;
        east->records.verdicts++;
        talker->tick(talker, now);
        while (step(east))
            continue;
    }
    for (size_t i = 0; i < excluded; i++)
        assert_true(west->sanctions[i].order.suspended);
}

int main(void)
{
    if (!crypto_init(NULL))
        return 1;
    char source[SAMPLE_TEXT_SIZE] =
        "[roster]\nserial = 1\nexpires = 2099-06-30\n[guards]\ng = <2> 10.0.0.5:3\n[relays]\n"
        "east = <1> 10.0.0.1:1 10.0.0.2:2\nwest = <7> 10.0.0.1:1 10.0.0.3:2\n"
        "south = <8> 10.0.0.1:1 10.0.0.4:2\n[members]\n";
    for (size_t i = 0, len = strlen(source); i < MEMBERS; i++, len = strlen(source))
        snprintf(source + len, sizeof source - len, "c%zu = <%zu>\n", i, 100 + i);
    roster = sample_sign(source);
    guard_identity = sample_identity(SAMPLE_GUARD);
    world.rng = test_rng;
    Pb__Signed filler = PB__SIGNED__INIT;
    filler.body = record_bytes(mem_new(EVIDENCE_SIZE, 1), EVIDENCE_SIZE);
    evidence = record_pack(&filler);
    free(filler.body.data);

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_all_reach_a_partner_that_comes_later),
        TEST(test_a_lone_partner_hears_what_was_kept_before_it_serves),
        TEST(test_a_hung_partner_delays_the_others_until_its_link_ends),
        TEST(test_a_link_that_breaks_halfway_loses_nothing),
        TEST(test_a_partner_that_never_stops_talking_holds_back_no_session),
    };
    int failed = cmocka_run_group_tests(tests, start_crypto, NULL);
    blob_clear(&evidence);
    roster_release(roster);
    return failed;
}
