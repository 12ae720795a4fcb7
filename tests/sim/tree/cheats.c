/* Members and nodes that cheat. */
#include "proto/roles/groups/tree/post.h"
#include "proto/roles/groups/tree/uplink.h"
#include "tests/samples/samples.h"
#include "tests/sim/tree/scenarios.h"

static struct blob recorded;

static uint64_t at_all_nodes(const struct grove *grove, enum tree_counter counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < grove->node_count; i++)
        sum += grove_count(&grove->nodes[i], counter);
    return sum;
}

static void a_listener_with_a_key_of_its_own_is_stopped_at_its_entry(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 5, 3);
    struct actor *listener = &grove->members[1], *forger = &grove->members[2];
    grove_start(grove->members, false);
    grove->descriptor.master = grove->nodes->identity;
    grove_start(forger, false);
    grove->descriptor.may_speak = false;
    assert_true(grove_gather(grove));
    struct actor *entry = entry_of(forger);
    grove_post(listener, 100);
    grove_post(forger, 100);
    grove_run(grove, SECOND);
    assert_int_equal(listener->failed, 1);
    assert_true(grove_count(entry, TREE_FORGED) > 0);
    assert_int_equal(at_all_nodes(grove, TREE_FORGED), grove_count(entry, TREE_FORGED));
    assert_int_equal(at_all_nodes(grove, TREE_BATCHES_UP), 0);
    grove_post(grove->members, 100);
    grove_run(grove, SECOND);
    assert_int_equal(listener->delivered, 1);
    assert_int_equal(forger->confirmed, 0);
    grove_free(grove);
}

static bool record(struct end *from, const struct tree_message *message, uint8_t *bytes, size_t len)
{
    if (message->kind == TREE_BATCH && from->actor->member) {
        assert_null(memmem(bytes, len, from->actor->letters->body.data, 16));
        recorded = blob_copy(bytes, len);
    }
    return true;
}

static void a_replay_is_dropped_however_late(void **state)
{
    (void)state;
    struct grove *grove = gathered(3, 1);
    struct actor *entry = entry_of(grove->members);
    grove->meddle = record;
    grove_post(grove->members, 100);
    assert_true(grove_settle(grove, SECOND));
    for (int i = 0; i < 20; i++) {
        grove_inject(grove_uplink(grove->members), recorded.data, recorded.len);
        grove_run(grove, 4 * SECOND);
    }
    assert_true(grove_count(entry, TREE_STALE) > 0);
    assert_int_equal(grove_count(entry, TREE_REPLAYED) + grove_count(entry, TREE_STALE), 20);
    blob_clear(&recorded);
    conclude(grove);
}

static enum misdeed { DROP_DOWN, DROP_UP, SPOIL_BATCH, SPOIL_SEAL, MISDEEDS } misdeed;

static bool misbehave(struct end *from, const struct tree_message *message, uint8_t *bytes,
                      size_t len)
{
    if (from->actor != from->actor->grove->culprit || !message->len)
        return true;
    if (message->kind != TREE_ENTRY)
        return misdeed != DROP_UP;
    if (misdeed == SPOIL_BATCH || misdeed == SPOIL_SEAL)
        bytes[len - 1 - (misdeed == SPOIL_SEAL ? message->len : 0)] ^= 1;
    return misdeed != DROP_DOWN;
}

/* A member's entry node, or its middle, in the tree of the best root. It is no root itself. */
static struct actor *node_above(const struct actor *member, bool middle)
{
    struct actor *node = entry_of(member);
    if (tree_node_census(node->node).branches[TIER_ENTRY] != 2)
        return NULL;
    if (middle)
        node = node->dials[0] == node->dials[node->dial_count - 1] ? node->dials[0] : NULL;
    return node && !tree_node_census(node->node).branches[TIER_ROOT] ? node : NULL;
}

static void an_entry_or_middle_that_drops_or_spoils_is_left(void **state)
{
    (void)state;
    uint64_t seed = scenario_seed << 16;
    for (unsigned trial = 0; trial < 2 * MISDEEDS;) {
        struct grove *grove = grove_new(seed++, 8, 2);
        bool middle = trial % 2;
        grove->descriptor.terms.middles = 2;
        assert_true(grove_gather(grove));
        if ((grove->culprit = node_above(grove->members, middle)) &&
            grove->culprit != entry_of(&grove->members[1]) &&
            entry_of(grove->members) != entry_of(&grove->members[1])) {
            struct actor *victim = middle ? entry_of(grove->members) : grove->members;
            misdeed = (enum misdeed)(trial++ / 2);
            grove->meddle = misbehave;
            chatter(grove, 2);
            assert_true(grove_settle(grove, MINUTE));
            assert_true(grove_count(victim, TREE_REPAIRS) > 0);
        }
        grove_free(grove);
    }
}

static bool feign(struct end *from, const struct tree_message *message, uint8_t *bytes, size_t len)
{
    if (message->kind == TREE_ENTRY && !tree_seal_is_heartbeat(&message->seal))
        bytes[len - message->len - 1] ^= 1;
    (void)from;
    return true;
}

static void only_the_roots_signature_confirms_a_letter(void **state)
{
    (void)state;
    struct grove *grove = gathered(1, 1);
    grove->meddle = feign;
    grove_post(grove->members, 100);
    grove_run(grove, 2 * SECOND);
    assert_int_equal(grove->members->confirmed, 0);
    assert_true(grove_count(grove->members, TREE_FORGED) > 0);
    grove_free(grove);
}

static bool spoil_signature(struct end *from, const struct tree_message *message, uint8_t *bytes,
                            size_t len)
{
    (void)from;
    bytes[len - 1] ^= message->kind == TREE_ENTRY && message->len;
    return true;
}

static void a_roots_seal_does_not_stand_in_for_a_speakers(void **state)
{
    (void)state;
    struct grove *grove = gathered(1, 2);
    grove->meddle = spoil_signature;
    grove_post(grove->members, 100);
    grove_run(grove, 2 * SECOND);
    assert_int_equal(grove->members[1].delivered, 0);
    assert_true(grove_count(&grove->members[1], TREE_FORGED) > 0);
    grove_free(grove);
}

static void joins_are_bounded(void **state)
{
    (void)state;
    struct grove *grove = gathered(1, 1);
    struct end *end = grove_uplink(grove->members);
    struct tree_message join = {.kind = TREE_JOIN,
                                .terms = grove->descriptor.terms,
                                .root = grove->directory->nodes->id,
                                .tier = TIER_ENTRY};
    for (join.lane = 100; join.lane < 200; join.lane++, join.terms.key[0]++)
        tree_send(&end->actor->host, &end->link, &join);
    grove_run(grove, SECOND);
    assert_int_equal(tree_node_census(grove->nodes->node).children, TREE_MEMBER_LANES_MAX);
    assert_int_equal(grove_count(grove->nodes, TREE_BUSY), 101 - TREE_MEMBER_LANES_MAX);
    grove_post(grove->members, 100);
    conclude(grove);
}

static void a_root_cannot_seal_an_old_batch_again(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 1, 0);
    const struct identity *root = &grove->nodes->identity;
    struct tree_session session;
    tree_session_derive(&session, &grove->descriptor, 1);
    const struct tree_seal first = {.run = 1000000, .time_s = grove->now.unix_s};
    uint8_t batch[TREE_BATCH_OVERHEAD + 1], hash[HASH_SIZE];
    struct tree_message entry = {.body = batch, .len = sizeof batch};
    tree_session_seal(&session, tree_era(&first), (const uint8_t *)"", 1, &grove->random.rng, batch,
                      entry.seal.id);
    /* At once; later; and later in a run that is chosen to make up for the time. */
    const uint64_t eras[] = {0, 100, 100}, runs[] = {first.run, first.run, first.run - 100};
    for (size_t i = 0; i < COUNT_OF(eras); i++) {
        struct moment now = {0, first.time_s + eras[i] * TREE_ERA_S};
        struct uplink up;
        uplink_init(&up, NULL, NULL, &session.terms, root->key);
        entry.seal.run = runs[i];
        entry.seal.position = 1;
        entry.seal.time_s = now.unix_s;
        tree_seal_hash(hash, session.group, &entry.seal);
        sign_hash(entry.seal.signature, root, hash);
        assert_int_equal(uplink_welcome(&up, &entry, now), TREE_TAKEN);
        assert_int_equal(uplink_check(&up, &entry, NULL, now), i ? TREE_REPLAYED : TREE_TAKEN);
    }
    grove_free(grove);
}

static struct tree_seal welcomed_with;

static bool note_welcome(struct end *from, const struct tree_message *message, uint8_t *bytes,
                         size_t len)
{
    (void)from, (void)bytes, (void)len;
    if (message->kind == TREE_WELCOME)
        welcomed_with = message->seal;
    return true;
}

static void a_strangers_group_cannot_fill_a_nodes_queues(void **state)
{
    (void)state;
    enum { LANES = 14 };
    struct grove *grove = gathered(1, 1);
    struct end *end = grove_uplink(grove->members);
    struct tree_descriptor other = grove->descriptor;
    other.terms.rate = TREE_RATE_MAX;
    struct tree_session session;
    tree_session_derive(&session, &other, 1);
    struct tree_message message = {.kind = TREE_JOIN,
                                   .terms = session.terms,
                                   .root = grove->directory->nodes->id,
                                   .tier = TIER_ENTRY};
    grove->meddle = note_welcome;
    for (message.lane = 100; message.lane < 100 + LANES; message.lane++)
        tree_send(&end->actor->host, &end->link, &message);
    grove_run(grove, SECOND / 10);

    static uint8_t plain[TREE_PLAIN_MAX], batch[TREE_BATCH_MAX], id[HASH_SIZE];
    message = (struct tree_message){.kind = TREE_BATCH, .body = batch, .len = sizeof batch};
    for (uint32_t i = 0; i < LANES * (TREE_RATE_MAX / 4 / TREE_BATCH_MAX); i++) {
        tree_session_seal(&session, tree_era(&welcomed_with), plain, sizeof plain,
                          &grove->random.rng, batch, id);
        message.lane = 100 + i % LANES;
        tree_send(&end->actor->host, &end->link, &message);
    }
    grove_run(grove, SECOND / 20);
    assert_true(grove_count(grove->nodes, TREE_BUSY) > 0);
    grove_post(grove->members, 100);
    assert_true(grove_settle(grove, SECOND / 2));
    grove_free(grove);
}

static void the_master_key_alone_does_not_give_a_sessions_key(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 1, 0);
    struct tree_session ours, guessed;
    tree_session_derive(&ours, &grove->descriptor, 1);
    grove->descriptor.secret[KEY_SIZE - 1] ^= 1;
    tree_session_derive(&guessed, &grove->descriptor, 1);
    assert_memory_not_equal(ours.terms.key, guessed.terms.key, KEY_SIZE);
    grove_free(grove);
}

/* A message of three parts, and an inbox for them. */
struct cuttings {
    struct grove *grove;
    struct tree_inbox *inbox;
    struct part parts[3];
    uint8_t plain[3][TREE_PLAIN_MAX];
};

static struct cuttings *cut_up(void)
{
    struct cuttings *c = mem_new(1, sizeof *c);
    c->grove = grove_new(scenario_seed, 1, 1);
    struct mailbox *mailbox = &c->grove->members->mailbox;
    struct tree_outbox *outbox = tree_outbox_new(mailbox, &c->grove->random.rng);
    c->inbox = tree_inbox_new(mailbox, &c->grove->random.rng);
    grove_post(c->grove->members, COUNT_OF(c->parts) * PART_MAX);
    for (size_t i = 0; i < COUNT_OF(c->parts); i++) {
        struct reader r = reader_of(c->plain[i], tree_outbox_cut(outbox, true, c->plain[i]));
        assert_true(part_read(&r, &c->parts[i]) && reader_done(&r));
    }
    tree_outbox_free(outbox);
    return c;
}

static void expect_the_message(struct cuttings *c)
{
    assert_int_equal(c->grove->members->delivered, 1);
    assert_int_equal(c->grove->members->digest, c->grove->digest);
    tree_inbox_free(c->inbox);
    grove_free(c->grove);
    free(c);
}

static void parts_come_in_any_order_and_none_can_be_replaced(void **state)
{
    (void)state;
    static const uint8_t other[PART_MAX];
    /* A letter stands for that part with other bytes. */
    const char *const orders[] = {"20b01012", "0a12", "a012", "01c2"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct cuttings *c = cut_up();
        for (const char *step = orders[i]; *step; step++) {
            struct part part = c->parts[*step - (*step < 'a' ? '0' : 'a')];
            if (*step >= 'a') {
                part.bytes = other;
                part_digest(&part);
                part_hash(&part);
            }
            tree_inbox_take(c->inbox, &part, 1);
        }
        expect_the_message(c);
    }
}

static void unfinished_messages_go_only_beyond_the_bound(void **state)
{
    (void)state;
    struct cuttings *c = cut_up();
    struct part start = c->parts[0];
    start.total = TREE_MESSAGE_MAX;
    size_t fit = TREE_UNFINISHED_MAX / PART_MAX;
    for (size_t i = 0; i < fit + 10; i++) {
        if (i % 4000 == 0)
            tree_inbox_take(c->inbox, &c->parts[i / 4000], 1);
        rng_fill(&c->grove->random.rng, start.hash, HASH_SIZE);
        tree_inbox_take(c->inbox, &start, 1);
    }
    assert_int_equal(tree_inbox_tend(c->inbox, 1), 10);
    assert_int_equal(tree_inbox_tend(c->inbox, 3 * MINUTE), fit + 10);
    expect_the_message(c);
}

static void a_changed_descriptor_is_refused(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 1, 0);
    struct group_file file = {.name = "tips",
                              .parameters = tree_descriptor_pack(&grove->descriptor, "tips")};
    struct tree_descriptor read;
    assert_true(tree_descriptor_open(&read, &file, NULL));
    for (size_t i = 0; i < file.parameters.len; i++) {
        file.parameters.data[i] ^= 1;
        assert_false(tree_descriptor_open(&read, &file, NULL));
        file.parameters.data[i] ^= 1;
    }
    file.name[0]++;
    assert_false(tree_descriptor_open(&read, &file, NULL));
    group_file_clear(&file);
    grove_free(grove);
}

static struct directory *reissue(const struct grove *grove, uint64_t serial, uint64_t expires_s)
{
    struct identity authority = sample_identity(SAMPLE_AUTHORITY);
    struct directory draft = {.serial = serial,
                              .expires_s = expires_s,
                              .count = grove->directory->count,
                              .nodes = grove->directory->nodes};
    return directory_sign(&draft, &authority, NULL);
}

/* The first member's entry sends it a directory. Returns the serial that the member then has. */
static uint64_t push_directory(struct grove *grove, uint64_t serial, uint64_t expires_s)
{
    struct directory *directory = reissue(grove, serial, expires_s);
    struct end *end = grove_uplink(grove->members)->other;
    tree_send(&end->actor->host, &end->link,
              &(struct tree_message){.kind = TREE_DIRECTORY,
                                     .body = directory->bytes.data,
                                     .len = directory->bytes.len});
    directory_release(directory);
    grove_run(grove, SECOND / 10);
    return tree_member_standing(grove->members->member).directory_serial;
}

static void an_entry_cannot_bring_back_an_old_directory(void **state)
{
    (void)state;
    struct grove *grove = gathered(1, 1);
    uint64_t now_s = grove->now.unix_s;
    assert_int_equal(push_directory(grove, 3, now_s + 10), 3);
    assert_int_equal(push_directory(grove, 2, now_s + 1000), 3);
    assert_int_equal(push_directory(grove, 4, now_s - 1), 3);
    assert_false(grove->members->held);
    grove_run(grove, 12 * SECOND);
    assert_true(grove->members->held);

    struct directory *next = reissue(grove, 5, now_s + 1000);
    tree_node_set_directory(grove->nodes->node, next);
    assert_true(grove_gather(grove));
    assert_int_equal(tree_member_standing(grove->members->member).directory_serial, 5);
    directory_release(next);
    grove_free(grove);
}

static void a_newcomer_takes_no_expired_directory(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 1, 1);
    tree_node_set_directory(grove->nodes->node, NULL);
    grove_start(grove->members, true);
    grove_run(grove, SECOND / 2);
    assert_int_equal(push_directory(grove, 2, grove->now.unix_s - 1), 0);
    assert_int_equal(push_directory(grove, 2, grove->now.unix_s + 1000), 2);
    grove_free(grove);
}

static void a_node_with_an_expired_directory_serves_nobody(void **state)
{
    (void)state;
    struct grove *grove = grove_new(scenario_seed, 1, 1);
    struct directory *expired = reissue(grove, 2, grove->now.unix_s - 1);
    tree_node_set_directory(grove->nodes->node, expired);
    grove_start(grove->members, false);
    grove_run(grove, 5 * SECOND);
    assert_true(grove->members->held);
    assert_true(grove_count(grove->nodes, TREE_UNLISTED) > 0);
    directory_release(expired);
    grove_free(grove);
}

int run_cheats(void)
{
    const struct CMUnitTest cheats[] = {
        cmocka_unit_test(a_listener_with_a_key_of_its_own_is_stopped_at_its_entry),
        cmocka_unit_test(a_replay_is_dropped_however_late),
        cmocka_unit_test(an_entry_or_middle_that_drops_or_spoils_is_left),
        cmocka_unit_test(only_the_roots_signature_confirms_a_letter),
        cmocka_unit_test(a_roots_seal_does_not_stand_in_for_a_speakers),
        cmocka_unit_test(joins_are_bounded),
    };
    return cmocka_run_group_tests(cheats, NULL, NULL);
}

int run_seedless_cheats(void)
{
    const struct CMUnitTest cheats[] = {
        cmocka_unit_test(a_root_cannot_seal_an_old_batch_again),
        cmocka_unit_test(a_strangers_group_cannot_fill_a_nodes_queues),
        cmocka_unit_test(the_master_key_alone_does_not_give_a_sessions_key),
        cmocka_unit_test(parts_come_in_any_order_and_none_can_be_replaced),
        cmocka_unit_test(unfinished_messages_go_only_beyond_the_bound),
        cmocka_unit_test(a_changed_descriptor_is_refused),
        cmocka_unit_test(an_entry_cannot_bring_back_an_old_directory),
        cmocka_unit_test(a_newcomer_takes_no_expired_directory),
        cmocka_unit_test(a_node_with_an_expired_directory_serves_nobody),
    };
    return cmocka_run_group_tests(cheats, NULL, NULL);
}
