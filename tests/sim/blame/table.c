/* Every kind of misbehaviour, by each role that can commit it, at each step of a case: the right
 * party is named, with the right charge, and the others carry on. */
#include "tests/sim/blame/cheat.h"

#define MEMBER ROLE_CLIENT
#define GUARD ROLE_GUARD

static const struct row {
    enum role role;
    enum deed deed;
    enum plea plea;
    enum trick trick;
    enum step trick_at;
    enum charge charge;
    bool proven;
} rows[] = {
    {MEMBER, DEED_DATA, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {MEMBER, DEED_DATA, PLEA_ADMIT, 0, 0, CHARGE_JAMMED, true},
    {MEMBER, DEED_DATA, PLEA_FALSE_PAD, 0, 0, CHARGE_FALSE_PAD, true},
    {MEMBER, DEED_REQUEST, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {MEMBER, DEED_REQUEST, PLEA_ADMIT, 0, 0, CHARGE_JAMMED, true},
    {MEMBER, DEED_REQUEST, PLEA_FALSE_PAD, 0, 0, CHARGE_FALSE_PAD, true},
    {GUARD, DEED_DATA, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {GUARD, DEED_DATA, PLEA_ADMIT, 0, 0, CHARGE_JAMMED, true},
    {GUARD, DEED_DATA, PLEA_FALSE_PAD, 0, 0, CHARGE_FALSE_PAD, true},
    {GUARD, DEED_REQUEST, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {GUARD, DEED_REQUEST, PLEA_ADMIT, 0, 0, CHARGE_JAMMED, true},
    {GUARD, DEED_REQUEST, PLEA_FALSE_PAD, 0, 0, CHARGE_FALSE_PAD, true},

    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_BAD_PROOF, STEP_BALLOT, CHARGE_BAD_BALLOT, true},
    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_OTHER_CONTEXT, STEP_BALLOT, CHARGE_MALFORMED, false},
    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_BAD_SIGNATURE, STEP_BALLOT, CHARGE_SILENT, false},
    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_SILENCE, STEP_BALLOT, CHARGE_SILENT, false},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_BAD_PROOF, STEP_SHARE, CHARGE_BAD_SHARE, true},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_WRONG_SUM, STEP_SHARE, CHARGE_WRONG_SUM, true},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_OTHER_CONTEXT, STEP_SHARE, CHARGE_MALFORMED, false},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_BAD_SIGNATURE, STEP_SHARE, CHARGE_SILENT, false},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_SILENCE, STEP_SHARE, CHARGE_SILENT, false},
    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_OTHER_CONTEXT, STEP_REVEAL, CHARGE_MALFORMED, false},
    {MEMBER, DEED_DATA, PLEA_DENY, TRICK_SILENCE, STEP_REVEAL, CHARGE_SILENT, false},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_OTHER_CONTEXT, STEP_REVEAL, CHARGE_MALFORMED, false},
    {GUARD, DEED_DATA, PLEA_DENY, TRICK_SILENCE, STEP_REVEAL, CHARGE_SILENT, false},
    {MEMBER, DEED_DATA, PLEA_FALSE_PAD, TRICK_BAD_PROOF, STEP_OPENING, CHARGE_BAD_OPENING, true},
    {MEMBER, DEED_DATA, PLEA_FALSE_PAD, TRICK_SILENCE, STEP_OPENING, CHARGE_FALSE_PAD, true},
    {GUARD, DEED_DATA, PLEA_FALSE_PAD, TRICK_BAD_PROOF, STEP_OPENING, CHARGE_BAD_OPENING, true},
    {GUARD, DEED_DATA, PLEA_FALSE_PAD, TRICK_SILENCE, STEP_OPENING, CHARGE_FALSE_PAD, true},

    {MEMBER, DEED_TAG, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {MEMBER, DEED_TAG, PLEA_ADMIT, 0, 0, CHARGE_FALSE_TAG, true},
    {MEMBER, DEED_TAG, PLEA_OTHER_LOG, 0, 0, CHARGE_DENIES_LOG, false},
    {MEMBER, DEED_TAG, PLEA_DENY, TRICK_SILENCE, STEP_TAGS, CHARGE_SILENT, false},
    {MEMBER, DEED_TAG, PLEA_ADMIT, TRICK_BAD_PROOF, STEP_OPENING, CHARGE_BAD_OPENING, true},
    {MEMBER, DEED_TAG, PLEA_ADMIT, TRICK_SILENCE, STEP_OPENING, CHARGE_FALSE_TAG, true},
    {MEMBER, DEED_OWN_TAG, PLEA_DENY, 0, 0, CHARGE_DENIES_CELL, false},
    {MEMBER, DEED_COMPLAINT, PLEA_DENY, 0, 0, CHARGE_FALSE_COMPLAINT, false},
    {MEMBER, DEED_COMPLAINT, PLEA_FALSE_EXPECTATION, 0, 0, CHARGE_FALSE_TAG, true},
    {MEMBER, DEED_COMPLAINT, PLEA_DENY, TRICK_SILENCE, STEP_TAGS, CHARGE_SILENT, false},
};

static bool all_have_a_verdict(struct world *world)
{
    for (size_t i = 0; i < world->options.clients; i++)
        if (!world->clients[i].dishonest && !world->clients[i].verdicts)
            return false;
    return world->control->verdicts > 0;
}

static void require_changes_fail(struct world *world, struct blob evidence)
{
    struct verdict verdict;
    for (int i = 0; i < 8; i++) {
        uint32_t bit = world_draw(world, 8 * (uint32_t)evidence.len);
        evidence.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        world_require(world, !evidence_verify(evidence.data, evidence.len, NULL, &verdict, NULL));
        evidence.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static struct world *begin(uint64_t seed, size_t least_clients)
{
    struct world_options options = scenario_options(seed, seed % 3 == 0);
    options.clients = MAX(options.clients, least_clients);
    options.watch_plaintext = true;
    struct world *world = scenario_begin(seed, &options);
    app_start(&world->clients[0], 20 * MILLISECOND, 1, 300);
    app_start(&world->clients[1], 20 * MILLISECOND, 1, 300);
    world_run(world, 50 * MILLISECOND);
    return world;
}

/* Jammed packets are lost, but no persona is. */
static void finish(struct world *world)
{
    world_run_until(world, world_steady, PATIENCE, "an epoch without the culprits");
    for (size_t i = 0; i < 2; i++)
        world->clients[i].app.echoed = world->clients[i].app.next;
    scenario_finish(world);
    world_require(world, world->clients[0].app.resets + world->clients[1].app.resets == 0);
    world_require(world, node_counter(world->control, "departures") == 0);
}

static void verdicts(uint64_t seed)
{
    const struct row *row = &rows[seed % COUNT_OF(rows)];
    struct world *world = begin(seed, 3);
    struct node *culprit = row->role == GUARD
                               ? &world->guards[world_draw(world, (uint32_t)world->options.guards)]
                               : &world->clients[2];
    struct cheats cheats = {1, {{row->deed, row->plea, row->trick, row->trick_at, culprit}}, NULL};
    cheats_begin(world, &cheats);
    /* A guard's first pads are in hand already. */
    if (row->role == GUARD)
        control_rotate(world->control->control, world_moment(world));
    world_run_until(world, all_have_a_verdict, PATIENCE, "a verdict");

    const struct verdict *verdict = &world->control->verdict;
    if (verdict->charge != row->charge || strcmp(verdict->culprit, culprit->name) != 0)
        world_fail(world, "%s should get charge %d, but: %s", culprit->name, row->charge,
                   verdict->explanation);
    world_require(world,
                  verdict->proven == row->proven && culprit->sanction.excluded == row->proven);
    world_require(world, memcmp(world->clients[0].verdict.hash, verdict->hash, HASH_SIZE) == 0);
    require_changes_fail(world, world->control->evidence);

    if (row->role == GUARD) {
        world_run(world, 200 * MILLISECOND);
        uint64_t rounds = node_counter(world->dataplane, "rounds");
        world_run(world, 2 * SECOND);
        struct control_status status = node_control_status(world->control);
        world_require(world,
                      strcmp(status.state, "stopped") == 0 && strstr(status.reason, culprit->name));
        world_require(world, node_counter(world->dataplane, "rounds") == rounds);
    } else {
        finish(world);
        world_require(world, node_control_status(world->control).epoch.members ==
                                 world->options.clients - 1);
    }
    world_require(world, world->control->verdicts == 1);
    cheats_end(world, &cheats);
    world_free(world);
}

static bool all_cheats_out(struct world *world)
{
    const struct cheats *cheats = world->hooks.context;
    for (size_t i = 0; i < cheats->count; i++)
        if (!cheats->each[i].node->sanction.excluded &&
            cheats->each[i].node->sanction.until_s < world_moment(world).unix_s + 30)
            return false;
    return true;
}

static void colluders(uint64_t seed)
{
    struct world *world = begin(seed, 5);
    struct cheats cheats = {0};
    for (size_t i = 2; i < 5; i++)
        cheats.each[cheats.count++] = (struct cheat){
            .deed = (enum deed[]){DEED_DATA, DEED_REQUEST, DEED_TAG}[world_draw(world, 3)],
            .plea = (enum plea)world_draw(world, 3),
            .node = &world->clients[i]};
    cheats_begin(world, &cheats);
    world_run_until(world, all_cheats_out, PATIENCE, "three verdicts");
    finish(world);
    world_require(world, world->control->verdicts == 3);

    /* A new control keeps them out. */
    node_kill(world->control);
    node_start(world->control);
    world_run(world, SECOND);
    finish(world);
    world_require(world, node_control_status(world->control).epoch.members == 2);
    cheats_end(world, &cheats);
    world_free(world);
}

const struct scenario verdict_scenarios[] = {
    {"verdicts", "each misbehaviour at each step of a case gets the right verdict", verdicts},
    {"colluders", "several jammers go one after another", colluders},
    {0},
};
