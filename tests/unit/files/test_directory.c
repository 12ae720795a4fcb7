/* Directories: signing, lookup, ranking, succession, their source, and the roster that holds one.
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/config/config.h"
#include "common/files/directory_source.h"
#include "proto/wire/directory.pb-c.h"
#include "proto/wire/record.h"
#include "tests/unit/files/support.h"

static struct directory *sign_text(const char *text, struct error *err)
{
    struct identity authority = sample_identity(SAMPLE_AUTHORITY);
    return directory_source_sign("d", (struct blob){(uint8_t *)text, strlen(text)},
                                 &(struct signing){.authority = &authority, .unix_s = SAMPLE_NOW_S},
                                 err);
}

static void nodes_are_found_and_have_their_onion_keys(void **state)
{
    (void)state;
    struct directory *directory = sample_directory(20);
    for (unsigned i = 0; i < 20; i++) {
        struct identity identity = sample_identity(SAMPLE_NODE + i);
        const struct directory_node *node = directory_find(directory, directory_id(identity.key));
        uint8_t secret[KEY_SIZE], key[KEY_SIZE];
        assert_int_equal(crypto_sign_ed25519_sk_to_curve25519(secret, identity.secret), 0);
        assert_int_equal(crypto_scalarmult_base(key, secret), 0);
        assert_memory_equal(node->onion_key, key, KEY_SIZE);
        assert_ptr_equal(directory_find_key(directory, identity.key), node);
        assert_ptr_equal(directory_find_name(directory, sample_node(i).name), node);
    }
    assert_null(directory_find_key(directory, sample_identity(SAMPLE_RELAY).key));
    assert_null(directory_find(directory, 0));
    directory_release(directory);
}

static void no_bit_can_change_and_no_other_kind_passes(void **state)
{
    (void)state;
    struct directory *directory = sample_directory(1);
    struct blob bytes = directory->bytes;
    for (size_t i = 0; i < bytes.len; i++) {
        bytes.data[i] ^= 1;
        assert_null(directory_open(bytes.data, bytes.len, NULL, NULL));
        bytes.data[i] ^= 1;
    }
    struct error err;
    assert_null(directory_open(bytes.data, bytes.len, sample_identity(SAMPLE_RELAY).key, &err));
    assert_string_equal(err.text, "the directory is signed by another authority");
    struct roster *roster = sample_roster();
    assert_null(roster_open(bytes.data, bytes.len, NULL, NULL));
    assert_null(directory_open(roster->bytes.data, roster->bytes.len, NULL, NULL));
    roster_release(roster);
    directory_release(directory);
}

/* Signs a body that directory_sign() would not make. */
static void assert_refused(const Pb__Directory *body, unsigned signer, const char *cause)
{
    struct identity identity = sample_identity(signer);
    struct statement statement = statement_sign(body, "directory", &identity);
    Pb__Signed view = statement_view(&statement);
    struct blob packed = record_pack(&view);
    struct error err;
    assert_null(
        directory_open(packed.data, packed.len, sample_identity(SAMPLE_AUTHORITY).key, &err));
    assert_contains(err.text, cause);
    blob_clear(&packed);
    blob_clear(&statement.body);
}

static Pb__Directory *body_of(unsigned count)
{
    struct directory *directory = sample_directory(count);
    Pb__Signed *sent = statement_unpack(directory->bytes.data, directory->bytes.len);
    Pb__Directory *body =
        record_unpack(&pb__directory__descriptor, sent->body.data, sent->body.len);
    record_free(sent);
    directory_release(directory);
    return body;
}

#define assert_refused_with(field, value, cause) \
    do { \
        __typeof__(field) sound = (field); \
        (field) = (value); \
        assert_refused(body, SAMPLE_AUTHORITY, cause); \
        (field) = sound; \
    } while (0)

static void the_authoritys_signature_excuses_no_bad_head(void **state)
{
    (void)state;
    static char filler[DIRECTORY_SIZE_MAX];
    Pb__Directory *body = body_of(1);
    assert_refused_with(body->version, DIRECTORY_VERSION + 1, "this Tutti reads version");
    assert_refused_with(body->serial, 0, "out of range");
    assert_refused_with(body->serial, ROSTER_SERIAL_MAX + 1, "out of range");
    assert_refused_with(body->expires_s, ROSTER_EXPIRES_MAX + 1, "out of range");
    assert_refused_with(body->n_nodes, 0, "nodes, not 0");
    memset(filler, ' ', sizeof filler - 1);
    assert_refused_with(body->nodes[0]->policy, filler, "the directory is longer than");

    Pb__DirectoryNode *crowd[DIRECTORY_NODES_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = body->nodes[0];
    Pb__Directory crowded = *body;
    crowded.nodes = crowd;
    crowded.n_nodes = COUNT_OF(crowd);
    assert_refused(&crowded, SAMPLE_AUTHORITY, "nodes, not 513");
    record_free(body);
}

static void the_authoritys_signature_excuses_no_bad_node(void **state)
{
    (void)state;
    static uint8_t neutral[KEY_SIZE] = {1};
    Pb__Directory *body = body_of(2);
    Pb__DirectoryNode *a = body->nodes[0], *b = body->nodes[1];
    assert_refused_with(b->name, a->name, "the same name");
    assert_refused_with(b->key, a->key, "the same key");
    assert_refused_with(b->address, a->address, "the same address");
    assert_refused_with(b->tree, a->tree, "the same tree address");
    assert_refused_with(b->name, (char *)"two\nlines", "bad name");
    uint8_t longer[KEY_SIZE + 1] = {0};
    memcpy(longer, b->key.data, KEY_SIZE);
    assert_refused_with(b->key, record_bytes(longer, sizeof longer), "is malformed");
    assert_refused_with(b->key.data, neutral, "is malformed");
    assert_refused_with(b->address->port, 0, "lacks a port");
    assert_refused_with(b->tree->port, 0, "lacks a port");
    assert_refused_with(b->resolver->port, 53, "port");
    assert_refused_with(b->exit, false, "only an exit");
    assert_refused_with(b->policy, (char *)"forbid", "forbid");
    body->nodes[0] = b;
    body->nodes[1] = a;
    assert_refused(body, SAMPLE_AUTHORITY, "not sorted");
    record_free(body);

    struct error err;
    struct directory_node first = sample_node(0), second = sample_node(1);
    first.id = second.id = 7;
    assert_false(directory_check_pair(&first, &second, &err));
    assert_contains(err.text, "the same id");
    memcpy(first.key, neutral, KEY_SIZE);
    assert_false(directory_check_node(&first, NULL));
    second.resolver = (struct address){{0x20, 0x01, 0x0d, 0xb8, [15] = 1}, 16, 0};
    assert_true(directory_check_node(&second, NULL));
    second.ipv6 = false;
    assert_false(directory_check_node(&second, NULL));
}

static void a_stranger_cannot_hand_the_office_to_itself(void **state)
{
    (void)state;
    struct identity stranger = sample_identity(SAMPLE_RELAY), pretender = stranger;
    struct blob chain = {0};
    memcpy(pretender.key, sample_identity(SAMPLE_AUTHORITY).key, KEY_SIZE);
    assert_true(handovers_extend(&chain, &pretender, stranger.key, NULL));
    Pb__Directory *body = body_of(1), forged = *body;
    forged.authority = record_bytes(stranger.key, KEY_SIZE);
    forged.handovers = record_bytes(chain.data, chain.len);
    assert_refused(&forged, SAMPLE_RELAY, "hand-over 1 is wrongly signed");
    blob_clear(&chain);
    record_free(body);
}

static void ranking_is_even_and_outlasts_new_nodes(void **state)
{
    (void)state;
    struct directory *few = sample_directory(4), *more = sample_directory(9);
    unsigned firsts[4] = {0};
    for (uint8_t key[KEY_SIZE] = {0}; key[0] < 200; key[0]++) {
        const struct directory_node *old[9], *new[9];
        assert_int_equal(directory_rank(few, key, DIRECTORY_ANY, old, 9), 4);
        assert_int_equal(directory_rank(more, key, DIRECTORY_TREE, new, 9), 9);
        for (size_t i = 0, next = 0; i < 9; i++)
            if (directory_find(few, new[i]->id))
                assert_int_equal(new[i]->id, old[next++]->id);
        firsts[old[0] - few->nodes]++;
    }
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        assert_in_range(firsts[i], 30, 70);
    directory_release(few);
    directory_release(more);
}

static void exits_and_trees_are_as_the_source_says(void **state)
{
    (void)state;
    char text[SAMPLE_TEXT_SIZE];
    struct directory *directory = sign_text(sample_expand(text, sample_directory_source), NULL);
    const struct directory_node *oslo = directory_find_name(directory, "OSLO"), *ranked[2];
    const struct directory_node *lima = directory_find_name(directory, "lima");
    assert_int_equal(directory_rank(directory, directory->hash, DIRECTORY_EXIT, ranked, 2), 1);
    assert_ptr_equal(ranked[0], oslo);
    assert_int_equal(directory_rank(directory, directory->hash, DIRECTORY_TREE, ranked, 2), 1);
    assert_ptr_equal(ranked[0], lima);

    struct rule_target target = {(uint8_t[16]){192, 0, 2, 1}, 4, RULE_TCP, 0, 443};
    assert_true(directory_exit_allows(oslo, &target));
    assert_false(directory_exit_allows(lima, &target));
    target.ip_len = 16;
    assert_false(directory_exit_allows(oslo, &target));
    target.ip_len = 4;
    target.port = 25;
    assert_false(directory_exit_allows(oslo, &target));
    directory_release(directory);
}

static void mistakes_in_a_source_name_their_line(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"[directory]\nserial = 3\nexpires = 2099-06-30\n", "",
         "d:1: the section [directory] is missing"},
        {"2099", "2001", "d:3: the directory has already expired"},
        {"[node lima]", "[nodes]", "d:11: unknown section [nodes]; the nearest is [node NAME]"},
        {"[node lima]", "[node Oslo]", "d:11: as on line 4: oslo and Oslo have the same name"},
        {"[node lima]", "[node li/ma]", "d:11: bad name"},
        {"192.0.2.2:7300", "192.0.2.1:7300",
         "d:11: as on line 4: oslo and lima have the same address"},
        {"192.0.2.2:7300", "192.0.2.2", "d:11: node lima: the address 192.0.2.2 lacks a port"},
        {"192.0.2.2:7300", "224.0.0.1:7300",
         "d:11: node lima: 224.0.0.1:7300 is not the address of one"},
        {"192.0.2.2:7300", "[2001:db8::1]:7300", "d:11: node lima: its address must be an IPv4"},
        {"address = 192.0.2.2:7300\n", "", "d:11: [node NAME] lacks the required key \"address\""},
        {"exit = yes", "exit = no", "d:4: node oslo: only an exit has"},
        {"port 25", "dscp 4", "d:4: node oslo: its policy cannot go by dscp"},
        {"policy", "polcy", "d:8: unknown key \"polcy\" in [node NAME]; the nearest is \"policy\""},
    };
    for (const struct mistake *m = mistakes; m < mistakes + COUNT_OF(mistakes); m++) {
        struct error err;
        assert_null(sign_text(edited(sample_directory_source, m->old, m->new), &err));
        assert_starts(err.text, m->error);
    }
}

static void a_later_key_outranks_any_serial(void **state)
{
    (void)state;
    struct identity first = sample_identity(SAMPLE_AUTHORITY),
                    second = sample_identity(SAMPLE_RELAY);
    struct directory_node node = sample_node(0);
    struct directory draft = {.serial = 1000, .expires_s = 10, .count = 1, .nodes = &node};
    struct directory *old = directory_sign(&draft, &first, NULL);
    draft.serial++;
    struct directory *next = directory_sign(&draft, &first, NULL),
                     *foreign = directory_sign(&draft, &second, NULL);
    draft.serial = 1;
    assert_true(handovers_extend(&draft.handovers, &first, second.key, NULL));
    struct directory *handed = directory_sign(&draft, &second, NULL);
    assert_true(directory_succeeds(next, old, 9, NULL) &&
                directory_succeeds(handed, next, 9, NULL));
    assert_false(directory_succeeds(next, old, 10, NULL));
    assert_false(directory_succeeds(old, next, 9, NULL) || directory_succeeds(old, old, 9, NULL));
    assert_false(directory_succeeds(foreign, old, 9, NULL) ||
                 directory_succeeds(next, handed, 9, NULL));
    blob_clear(&draft.handovers);
    directory_release(old);
    directory_release(next);
    directory_release(foreign);
    directory_release(handed);
}

static void a_roster_holds_the_most_of_everything(void **state)
{
    (void)state;
    static uint8_t parameters[GROUP_PARAMETERS_MAX];
    static struct roster_entry members[MEMBERS_MAX];
    struct group_file boards[BOARDS_MAX];
    struct roster *sample = sample_roster(), draft = *sample;
    for (unsigned i = 0; i < MEMBERS_MAX; i++) {
        snprintf(members[i].name, NAME_SIZE, "%032u", i);
        memcpy(members[i].key, sample_identity(SAMPLE_MEMBER + i).key, KEY_SIZE);
    }
    for (unsigned i = 0; i < BOARDS_MAX; i++) {
        boards[i] =
            (struct group_file){CARRIER_BOARD, .parameters = {parameters, sizeof parameters}};
        snprintf(boards[i].name, sizeof boards[i].name, "%032u", i);
    }
    draft.members = (struct roster_list){MEMBERS_MAX, members};
    draft.directory = sample_directory(DIRECTORY_NODES_MAX);
    draft.boards = boards;
    draft.board_count = BOARDS_MAX;
    struct identity authority = sample_identity(SAMPLE_AUTHORITY);
    struct roster *roster = roster_sign(&draft, &authority, NULL);
    assert_memory_equal(roster->directory->hash, draft.directory->hash, HASH_SIZE);
    assert_string_equal(roster->boards[BOARDS_MAX - 1].name, boards[BOARDS_MAX - 1].name);
    assert_true(roster->bytes.len - draft.directory->bytes.len + DIRECTORY_SIZE_MAX <
                ROSTER_SIZE_MAX);
    roster_release(roster);

    struct error err;
    draft.members = sample->members;
    directory_release(draft.directory);
    draft.directory = NULL;
    boards[1] = boards[0];
    assert_null(roster_sign(&draft, &authority, &err));
    assert_starts(err.text, "two boards are called");
    boards[0].carrier = CARRIER_TREE;
    assert_null(roster_sign(&draft, &authority, &err));
    assert_non_null(strstr(err.text, "is not a board"));
    roster_release(sample);
}

static void mistakes_in_a_nodes_config_name_their_line(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"directory = /directories/signed\n", "",
         "c:1: [node] lacks the required key \"directory\""},
        {"authority", "#", "c:1: in [node], directory and authority go together"},
        {"key = /keys/n1.key", "", "c:1: [node] lacks the required key \"key\""},
        {"state", "roster", "c:3: unknown key \"roster\" in [node]"},
        {"[dataplane]\nwan_port = eth0\n", "", "c:1: [node] needs a section [dataplane]"},
        {"wan_port", "lan_port", "c:14: lan_port: a node without [relay] has no LAN"},
        {"wan_port = eth0", "", "c:13: [dataplane] lacks the required key \"wan_port\""},
        {"[dataplane]", "[guard]\n[dataplane]", "c:1: [node] belongs in a file with [relay]"},
    };
    static struct config config;
    for (const struct mistake *m = mistakes; m < mistakes + COUNT_OF(mistakes); m++) {
        struct error err;
        const char *text = edited(sample_node_config, m->old, m->new);
        assert_false(config_parse(&config, "c", "/", (const uint8_t *)text, strlen(text), &err));
        assert_starts(err.text, m->error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_are_found_and_have_their_onion_keys),
        cmocka_unit_test(no_bit_can_change_and_no_other_kind_passes),
        cmocka_unit_test(the_authoritys_signature_excuses_no_bad_head),
        cmocka_unit_test(the_authoritys_signature_excuses_no_bad_node),
        cmocka_unit_test(a_stranger_cannot_hand_the_office_to_itself),
        cmocka_unit_test(ranking_is_even_and_outlasts_new_nodes),
        cmocka_unit_test(exits_and_trees_are_as_the_source_says),
        cmocka_unit_test(mistakes_in_a_source_name_their_line),
        cmocka_unit_test(a_later_key_outranks_any_serial),
        cmocka_unit_test(a_roster_holds_the_most_of_everything),
        cmocka_unit_test(mistakes_in_a_nodes_config_name_their_line),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
