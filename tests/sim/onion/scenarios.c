/* onion-sim FIRST COUNT: the source among real nodes, for each of those seeds. */
#include <stdio.h>

#include "tests/parties/wrap.h"
#include "tests/sim/onion/trip.h"
#include "tests/unit/unit.h"

#define LONG_LIFE (10 * MINUTE)

static uint64_t seed;

/* Every length of path, in directories from the least that will do to a roomy one. */
static unsigned some_hops(void)
{
    return 1 + (seed + 2) % ONION_HOPS_MAX;
}

static struct trip *begin(size_t spare_nodes, unsigned hops, uint64_t lifetime)
{
    struct trip *trip = trip_new(seed, MAX(hops, 2) + spare_nodes, hops, lifetime);

    trip_run(trip, SECOND);
    assert_int_equal(session_state(visitor_session(trip->visitor)), SESSION_UP);
    return trip;
}

static uint32_t exit_of(const struct trip *trip)
{
    return visitor_exit(trip->visitor) ? visitor_exit(trip->visitor)->id : 0;
}

static struct session_route route_of(const struct trip *trip)
{
    return session_route(visitor_session(trip->visitor));
}

static void kill_node(struct trip *trip, uint32_t id)
{
    trip->mesh.nodes[mesh_index(&trip->mesh, id)].dead = true;
}

/* Over a sound network, all that is sent from now on comes back once, from that exit. */
static void finish(struct trip *trip, uint32_t exit)
{
    trip->mesh.loss = 0;
    mesh_run(&trip->mesh, SECOND);
    size_t missing = trip->sent - trip->echoed;
    trip_run(trip, SECOND);
    mesh_run(&trip->mesh, SECOND);
    assert_int_equal(trip->sent - trip->echoed, missing);
    assert_int_equal(trip->spoilt, 0);
    assert_int_equal(exit_of(trip), exit);
    trip_free(trip);
}

static void ways_differ_as_far_as_the_directory_allows(void **state)
{
    (void)state;
    unsigned hops = some_hops(), back = MAX(hops, 2) - 1;
    struct trip *trip = begin(seed % 9, hops, LONG_LIFE);
    struct session_route route = route_of(trip);
    unsigned uses[2][MESH_NODES_MAX] = {0}, used = 0;

    for (size_t way = 0; way < 2; way++)
        for (size_t i = 0; i < (way ? back : hops); i++)
            assert_int_equal(uses[way][mesh_index(&trip->mesh, route.nodes[way][i])]++, 0);
    for (size_t i = 0; i < trip->mesh.count; i++)
        used += uses[0][i] || uses[1][i];
    assert_int_equal(route.nodes[0][hops - 1], exit_of(trip));
    assert_int_equal(uses[1][mesh_index(&trip->mesh, exit_of(trip))], 0);
    assert_int_equal(used, MIN(trip->mesh.count, hops + back));
    assert_int_equal(trip_counter(trip, "onion_setups"), 1);
    /* A probe's round trip, the set-up's, and the packet's own. */
    assert_int_equal(trip->slowest, (2 + 2 * (hops + back + 1)) * trip->mesh.delay);
    finish(trip, exit_of(trip));
}

static void the_sites_relay_is_no_exit_and_a_last_resort(void **state)
{
    (void)state;
    struct trip *trip = trip_new(seed, 4, 3, LONG_LIFE);
    const struct directory_node *own = &trip->mesh.directory->nodes[seed % 4];
    struct roster_entry relay = {0};

    memcpy(relay.key, own->key, KEY_SIZE);
    source_set_relays(trip->source, &(struct roster_list){1, &relay});
    for (int i = 0; i < 8; i++) {
        trip_visit(trip);
        trip_run(trip, SECOND / 5);
    }
    assert_true(trip->echoed > 0);
    assert_int_equal(
        mesh_counter(node_counters(trip->mesh.nodes[mesh_index(&trip->mesh, own->id)].node),
                     "onion_setups"),
        0);
    kill_node(trip, route_of(trip).nodes[0][1]);
    trip_run(trip, 8 * SECOND);
    finish(trip, exit_of(trip));
}

static void loss_and_reordering_cost_only_packets(void **state)
{
    (void)state;
    struct trip *trip = begin(seed % 5, some_hops(), MINUTE);
    uint32_t exit = exit_of(trip);

    trip->mesh.loss = 10;
    trip->mesh.jitter = 20 * MILLISECOND;
    trip_run(trip, MINUTE);
    assert_in_range(trip->echoed, trip->sent * 6 / 10, trip->sent - 1);
    trip->mesh.loss = 0;
    trip_run(trip, 5 * SECOND);
    finish(trip, exit);
}

static void renewal_loses_and_delays_nothing(void **state)
{
    (void)state;
    struct trip *trip = begin(seed % 5, some_hops(), 10 * SECOND);
    uint32_t exit = exit_of(trip);

    trip->mesh.jitter = 2 * MILLISECOND;
    trip->slowest = 0;
    trip_run(trip, 40 * SECOND);
    mesh_run(&trip->mesh, 30 * SECOND);
    assert_true(session_turn(visitor_session(trip->visitor)) >= 10);
    assert_int_equal(trip->echoed, trip->sent);
    assert_true(trip->slowest <= (2 * some_hops() + 1) * (trip->mesh.delay + trip->mesh.jitter));
    assert_int_equal(trip_counter(trip, "onion_paths_failed"), 0);
    finish(trip, exit);
}

static void a_dead_node_is_left_and_the_exit_kept(void **state)
{
    (void)state;
    unsigned hops = MAX(some_hops(), 2);
    size_t spare = 1 + seed % 11;
    struct trip *trip = begin(spare, hops, LONG_LIFE);
    uint32_t exit = exit_of(trip);

    kill_node(trip, route_of(trip).nodes[seed % 2][seed / 2 % (hops - 1)]);
    trip_run(trip, (hops <= 3 ? 8 : 20) * SECOND);
    assert_true(trip->echoed < trip->sent);
    assert_false(source_is_alarmed(trip->source));
    finish(trip, exit);
}

static void a_dead_exit_is_given_up_and_not_picked_again(void **state)
{
    (void)state;
    struct trip *trip = begin(1 + seed % 6, 3, LONG_LIFE);
    uint32_t dead = exit_of(trip);

    kill_node(trip, dead);
    trip_run(trip, 12 * SECOND);
    assert_int_equal(exit_of(trip), 0);
    assert_false(source_is_alarmed(trip->source));
    for (int i = 0; i < 20; i++) {
        trip_visit(trip);
        assert_int_not_equal(exit_of(trip), dead);
    }
    finish(trip, exit_of(trip));
}

static void an_exit_that_never_answered_costs_no_packet(void **state)
{
    (void)state;
    struct trip *trip = trip_new(seed, 4 + seed % 6, 3, LONG_LIFE);

    kill_node(trip, exit_of(trip));
    trip_send(trip);
    mesh_run(&trip->mesh, 15 * SECOND);
    assert_int_equal(trip->echoed, 1);
    finish(trip, exit_of(trip));
}

static bool drop_the_sources(struct mesh *mesh, struct datagram_in_flight *datagram)
{
    (void)mesh;
    return datagram->from != MESH_SOURCE;
}

static void an_outage_of_the_relay_costs_no_exit(void **state)
{
    (void)state;
    struct trip *trip = begin(seed % 9, some_hops(), seed % 2 ? MINUTE : LONG_LIFE);
    uint32_t exit = exit_of(trip);

    trip->mesh.meddle = drop_the_sources;
    trip_run(trip, (5 + seed % 4 * 30) * SECOND);
    assert_int_equal(session_state(visitor_session(trip->visitor)), SESSION_WAITING);
    trip->mesh.meddle = NULL;
    trip_run(trip, 6 * SECOND);
    if (trip->sent > VISITOR_QUEUE_MAX)
        assert_true(trip_counter(trip, "drop_onion_queue_full") > 0);
    finish(trip, exit);
}

static bool pass_only_probes(struct mesh *mesh, struct datagram_in_flight *datagram)
{
    return drop_the_sources(mesh, datagram) || datagram->len == ONION_PROBE_SIZE;
}

static void a_relay_that_steers_is_slowed_and_noticed(void **state)
{
    (void)state;
    struct trip *trip = begin(9, 3, LONG_LIFE);

    trip->mesh.meddle = seed % 2 ? pass_only_probes : drop_the_sources;
    for (size_t second = 0; second < 300; second++) {
        if (!exit_of(trip))
            trip_visit(trip);
        trip_send(trip);
        mesh_run(&trip->mesh, SECOND);
        if (trip_counter(trip, "onion_ends_lost") > 2 || second > 60)
            assert_true(source_is_alarmed(trip->source));
    }
    assert_in_range(trip_counter(trip, "onion_setups") +
                        trip_counter(trip, "onion_entries_silent") / 2,
                    20, 24 + 300 / 5 + 1 + trip_counter(trip, "onion_ends_lost") + 1);
    source_reset(trip->source);
    assert_true(source_is_alarmed(trip->source));
    trip_free(trip);
}

static void what_is_replayed_on_any_link_arrives_once(void **state)
{
    (void)state;
    struct trip *trip = begin(seed % 5, 2 + seed % 2, 10 * SECOND);

    trip->mesh.repeats = 400;
    trip_run(trip, 12 * SECOND);
    mesh_run(&trip->mesh, SECOND);
    assert_int_equal(trip->echoed, trip->sent);
    assert_true(trip_counter(trip, "drop_onion_replayed") > 0);
    assert_true(trip_counter(trip, "drop_onion_late_answer") > 0);
    finish(trip, exit_of(trip));
}

static struct datagram_in_flight recorded;

static bool record_then_replay(struct mesh *mesh, struct datagram_in_flight *datagram)
{
    (void)mesh;
    if (datagram->to == MESH_SOURCE && datagram->len == ONION_DATA_SIZE && !recorded.len)
        recorded = *datagram;
    if (datagram->from == MESH_SOURCE && datagram->len == ONION_DATA_SIZE && recorded.len)
        *datagram = recorded;
    return true;
}

static void an_old_answer_does_not_keep_a_dead_path_alive(void **state)
{
    (void)state;
    struct trip *trip = trip_new(seed, 5, 3, LONG_LIFE);

    recorded.len = 0;
    trip->mesh.meddle = record_then_replay;
    mesh_run(&trip->mesh, SECOND);
    trip_run(trip, 4 * SECOND);
    assert_int_equal(trip_counter(trip, "onion_paths_failed"), 1);
    trip_free(trip);
}

static bool change_some(struct mesh *mesh, struct datagram_in_flight *datagram)
{
    if (datagram->to == MESH_SOURCE && rng_below(&mesh->random.rng, 5) == 0)
        datagram->bytes[rng_below(&mesh->random.rng, datagram->len)] ^= 1;
    return true;
}

static void what_is_changed_is_dropped(void **state)
{
    (void)state;
    struct trip *trip = begin(seed % 5, some_hops(), LONG_LIFE);

    trip->mesh.meddle = change_some;
    trip_run(trip, 20 * SECOND);
    trip->mesh.meddle = NULL;
    assert_true(trip_counter(trip, "drop_onion_header") > 0);
    assert_true(trip_counter(trip, "drop_onion_payload") > 0);
    finish(trip, exit_of(trip));
}

static size_t mappings;

WRAP(mem_new_secret);
void *wrap_mem_new_secret(size_t count, size_t size)
{
    mappings++;
    return real_mem_new_secret(count, size);
}

static bool hold_the_reply(struct mesh *mesh, struct datagram_in_flight *datagram)
{
    (void)mesh;
    if (datagram->to != MESH_SOURCE || onion_type_of(datagram->bytes, datagram->len) != ONION_SETUP)
        return true;
    recorded = *datagram;
    return false;
}

/* The relay sees the reply's label. If a forgery under it made the owner map memory, the relay
 * could send many, and see who answers polls late. */
static void a_forged_setup_reply_maps_no_memory_and_spoils_nothing(void **state)
{
    (void)state;
    struct trip *trip = trip_new(seed, MAX(some_hops(), 2) + seed % 5, some_hops(), LONG_LIFE);

    recorded.len = 0;
    trip->mesh.meddle = hold_the_reply;
    mesh_run(&trip->mesh, SECOND / 2);
    trip->mesh.meddle = NULL;
    assert_int_equal(recorded.len, ONION_SETUP_SIZE);

    mappings = 0;
    for (size_t at = seed % 16; at < recorded.len; at += 16) {
        recorded.bytes[at] ^= 1;
        source_receive(trip->source, recorded.bytes, recorded.len, trip->mesh.now);
        recorded.bytes[at] ^= 1;
    }
    assert_true(trip_counter(trip, "drop_onion_header") >= recorded.len / 16 - 2);
    assert_int_equal(mappings, 0);

    for (int copies = 0; copies < 2; copies++)
        source_receive(trip->source, recorded.bytes, recorded.len, trip->mesh.now);
    assert_int_equal(mappings, 1);
    assert_int_equal(trip_counter(trip, "onion_paths"), 1);
    assert_int_equal(trip_counter(trip, "onion_setups"), 1);
    finish(trip, exit_of(trip));
}

static bool all_but(struct directory_node *node, size_t index, size_t left_out)
{
    (void)node;
    return index != left_out;
}

static void it_follows_the_directory(void **state)
{
    (void)state;
    struct trip *trip = begin(3, 3, LONG_LIFE);
    struct mesh *mesh = &trip->mesh;
    uint32_t exit = exit_of(trip);
    struct error why;

    mesh_relist(mesh, mesh->now.unix_s + 60, all_but,
                mesh_index(mesh, route_of(trip).nodes[seed % 2][seed / 2 % 2]));
    source_follow(trip->source, mesh->directory);
    trip_run(trip, SECOND);
    assert_int_equal(session_turn(visitor_session(trip->visitor)), 2);
    assert_int_equal(exit_of(trip), exit);

    mesh_relist(mesh, mesh->now.unix_s + 10, all_but, mesh_index(mesh, exit));
    source_follow(trip->source, mesh->directory);
    assert_int_equal(exit_of(trip), 0);
    trip_visit(trip);
    size_t echoed = trip->echoed;
    trip_run(trip, 12 * SECOND);
    assert_true(trip->echoed > echoed);
    assert_int_equal(exit_of(trip), 0);
    assert_null(source_directory(trip->source, &why));
    assert_contains(why.text, "expired");
    assert_false(source_can_use(mesh->directory, 6, 0, &why));
    assert_contains(why.text, "lists 5 nodes");
    trip_free(trip);
}

struct caller {
    struct session_owner owner;
    size_t answers, failures, nested;
};

static void on_nested(struct session_owner *owner, struct session *session,
                      const uint8_t payload[PARCEL_SIZE])
{
    (void)session;
    CONTAINER_OF(owner, struct caller, owner)->nested += memcmp(payload, "nested", 7) == 0;
}

static void on_answer(struct session_owner *owner, struct session *session, uint64_t label,
                      struct reader *answer)
{
    struct caller *caller = CONTAINER_OF(owner, struct caller, owner);
    (void)session;

    if (answer)
        assert_int_equal(reader_uint(answer, 1), label);
    *(answer ? &caller->answers : &caller->failures) += 1;
}

static void sessions_ask_and_nest(void **state)
{
    (void)state;
    struct trip *trip = begin(3, some_hops(), 10 * SECOND);
    struct caller caller = {.owner = {.nested = on_nested, .answered = on_answer}};
    struct session *a = session_open(trip->source, trip->mesh.nodes[0].id, NULL, &caller.owner);
    struct session *b = session_open(trip->source, trip->mesh.nodes[1].id, NULL, &caller.owner);
    uint64_t expires_s;

    trip->mesh.repeats = 50;
    for (uint8_t i = 0; i <= SESSION_QUESTIONS_MAX; i++)
        assert_int_equal(session_ask(a, &i, 1, i), i < SESSION_QUESTIONS_MAX);
    mesh_run(&trip->mesh, SECOND);
    assert_int_equal(caller.answers, SESSION_QUESTIONS_MAX);

    trip->mesh.repeats = 0;
    struct onion_return back = *session_return(b, &expires_s);
    while (session_turn(b) == 1)
        mesh_run(&trip->mesh, SECOND / 10);
    assert_true(session_send_nested(a, &back, (uint8_t[PARCEL_SIZE]){"nested"}));
    mesh_run(&trip->mesh, SECOND);
    assert_int_equal(caller.nested, 1);

    assert_true(session_ask(a, (const uint8_t *)"", 1, 0));
    source_reset(trip->source);
    trip->mesh.meddle = drop_the_sources;
    uint64_t sent = trip_counter(trip, "onion_probes") + trip_counter(trip, "onion_payloads_sent");
    mesh_run(&trip->mesh, MINUTE);
    assert_int_equal(caller.failures, 1);
    assert_int_equal(trip_counter(trip, "onion_probes") + trip_counter(trip, "onion_payloads_sent"),
                     sent);
    session_close(a);
    session_close(b);
    trip_free(trip);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest scenarios[] = {
        cmocka_unit_test(ways_differ_as_far_as_the_directory_allows),
        cmocka_unit_test(the_sites_relay_is_no_exit_and_a_last_resort),
        cmocka_unit_test(loss_and_reordering_cost_only_packets),
        cmocka_unit_test(renewal_loses_and_delays_nothing),
        cmocka_unit_test(a_dead_node_is_left_and_the_exit_kept),
        cmocka_unit_test(a_dead_exit_is_given_up_and_not_picked_again),
        cmocka_unit_test(an_exit_that_never_answered_costs_no_packet),
        cmocka_unit_test(an_outage_of_the_relay_costs_no_exit),
        cmocka_unit_test(a_relay_that_steers_is_slowed_and_noticed),
        cmocka_unit_test(what_is_replayed_on_any_link_arrives_once),
        cmocka_unit_test(an_old_answer_does_not_keep_a_dead_path_alive),
        cmocka_unit_test(what_is_changed_is_dropped),
        cmocka_unit_test(a_forged_setup_reply_maps_no_memory_and_spoils_nothing),
        cmocka_unit_test(it_follows_the_directory),
        cmocka_unit_test(sessions_ask_and_nest),
    };
    int failed = 0;

    if (argc != 3 || !crypto_init(NULL)) {
        fprintf(stderr, "usage: onion-sim FIRST-SEED COUNT\n");
        return 2;
    }
    seed = strtoull(argv[1], NULL, 10);
    for (uint64_t end = seed + strtoull(argv[2], NULL, 10); seed < end; seed++) {
        printf("seed %llu\n", (unsigned long long)seed);
        failed |= cmocka_run_group_tests(scenarios, NULL, NULL);
    }
    return failed != 0;
}
