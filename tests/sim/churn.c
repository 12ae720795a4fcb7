/* Scenarios in which parties come, go and crash. The first two clients are left alone, and their
 * applications must lose no packet, unless the data plane dies or the channel resets. */
#include "tests/sim/scenario.h"

#define BYSTANDERS 2
/* More messages than the script of the crash scenario ever takes. */
#define CRASH_STEPS 320

static void require_bystanders_unharmed(struct world *world)
{
    for (size_t i = 0; i < BYSTANDERS; i++) {
        world_require(world, world->clients[i].app.resets == 0);
        require_no_alarm(&world->clients[i]);
    }
}

static struct world *begin_with_load(uint64_t seed, const struct world_options *options)
{
    struct world *world = scenario_begin(seed, options);
    for (size_t i = 0; i < options->clients; i++)
        scenario_load(&world->clients[i]);
    world_run(world, 100 * MILLISECOND);
    return world;
}

static struct node *some_other_client(struct world *world)
{
    return &world->clients[BYSTANDERS +
                           world_draw(world, (uint32_t)world->options.clients - BYSTANDERS)];
}

static void rotate(struct world *world)
{
    if (world->control->party)
        control_rotate(world->control->control, world_moment(world));
    node_poke(world->control);
}

static void leave_or_rejoin(struct node *node)
{
    if (node->party && client_has_left(node->client))
        client_rejoin(node->client, world_moment(node->world));
    else if (node->party)
        client_leave(node->client, world_moment(node->world));
    node_poke(node);
}

/* The news may reach any party first. */
static void change_roster(struct world *world)
{
    struct node *node = &world->nodes[world_draw(world, (uint32_t)world->node_count)];
    if (!node->control && !node->guard)
        return;
    world->options.channel.pipeline = 1 + world_draw(world, 3);
    struct roster *roster = world_next_roster(world, world->options.clients, world->options.guards);
    struct moment now = world_moment(world);
    world_require(world, node->control ? control_load_roster(node->control, roster, now, NULL)
                                       : guard_load_roster(node->guard, roster, now, NULL));
    node_poke(node);
}

static void planned_event(struct world *world)
{
    switch (world_draw(world, 4)) {
    case 0:
        rotate(world);
        break;
    case 1:
        change_roster(world);
        break;
    default:
        leave_or_rejoin(some_other_client(world));
    }
}

static void planned(uint64_t seed)
{
    struct world_options options = scenario_options(seed, seed % 2);
    options.session_lifetime = seed % 3 ? HOUR : 2 * SECOND;
    options.control.rotation = seed % 5 ? HOUR : 700 * MILLISECOND;
    struct world *world = begin_with_load(seed, &options);
    for (int i = 0; i < 6; i++) {
        planned_event(world);
        world_run(world, world_draw(world, 600 * MILLISECOND));
    }
    scenario_finish(world);
    require_bystanders_unharmed(world);
    world_require(world, node_counter(world->control, "departures") == 0);
    world_free(world);
}

static void restart(struct node *node)
{
    if (node->party) {
        node_kill(node);
        return;
    }
    node_start(node);
    if (node->client)
        scenario_load(node);
}

/* Returns whether the bystanders may lose their connections by it. */
static bool abrupt_event(struct world *world)
{
    struct node *client = some_other_client(world);
    struct node *server = &world->nodes[world_draw(world, 2 + (uint32_t)world->options.guards)];
    uint64_t span = world_draw(world, SECOND);
    switch (world_draw(world, 8)) {
    case 0:
        node_freeze(client, span);
        return false;
    case 1:
        node_cut_off(client, span);
        return false;
    case 2:
        client->address++;
        node_break_links(client);
        return false;
    case 3:
        node_freeze(server, span);
        return false;
    case 4:
        node_break_links(server);
        return false;
    case 5:
        node_kill(server);
        world_run(world, span);
        node_start(server);
        return server == world->dataplane;
    default:
        restart(client);
        return false;
    }
}

static void abrupt(uint64_t seed)
{
    struct world_options options = scenario_options(seed, seed % 2);
    options.control.spares = 1 + seed % 3;
    options.channel.departures = seed % 7 ? DEPARTURES_KEEP : DEPARTURES_RESET;
    struct world *world = begin_with_load(seed, &options);
    bool harmful = options.channel.departures == DEPARTURES_RESET;
    for (int i = 0; i < 6; i++) {
        if (world_draw(world, 4))
            harmful |= abrupt_event(world);
        else
            planned_event(world);
        world_run(world,
                  world_draw(world, world_draw(world, 2) ? 600 * MILLISECOND : 30 * MILLISECOND));
    }
    world_run(world, SECOND);
    scenario_finish(world);
    if (!harmful)
        require_bystanders_unharmed(world);
    world_free(world);
}

struct crash {
    struct node *victim;
    uint64_t at_message, back_at;
};

static void crash_when_due(struct world *world)
{
    struct crash *crash = world->hooks.context;
    if (world->messages >= crash->at_message) {
        crash->at_message = NEVER;
        crash->back_at = world->now + world_draw(world, 400 * MILLISECOND);
        node_kill(crash->victim);
    } else if (world->now >= crash->back_at) {
        crash->back_at = NEVER;
        node_start(crash->victim);
    }
}

/* Consecutive seeds kill each kind of party after each message of a start, a join, a rotation, a
 * leave and a departure. */
static void crash(uint64_t seed)
{
    struct world_options options = world_defaults();
    options.clients = 4;
    options.control.spares = 1;
    options.channel.pipeline = 1 + seed / 5 / CRASH_STEPS % 3;
    struct world *world = world_new(seed, &options);
    struct node *victims[] = {world->control, world->dataplane, &world->guards[seed / 5 % 2],
                              &world->clients[2], &world->clients[3]};
    /* The stride lets a short run sample the whole script. */
    struct crash plan = {victims[seed % 5], 1 + seed / 5 * 37 % CRASH_STEPS, NEVER};
    world->hooks = (struct world_hooks){.after_step = crash_when_due, .context = &plan};

    for (struct node *node = world->nodes; node < &world->clients[3]; node++)
        node_start(node);
    world_run_until(world, world_steady, PATIENCE, "the first epoch");
    app_start(&world->clients[0], 30 * MILLISECOND, 1, 300);
    app_start(&world->clients[1], 30 * MILLISECOND, 1, 300);
    node_start(&world->clients[3]);
    world_run_until(world, world_steady, PATIENCE, "the join");
    rotate(world);
    world_run(world, 100 * MILLISECOND);
    leave_or_rejoin(&world->clients[3]);
    world_run(world, 100 * MILLISECOND);
    node_kill(&world->clients[2]);
    world_run_until(world, world_steady, PATIENCE, "the departure");
    world_require(world, plan.at_message == NEVER || world->messages < CRASH_STEPS);

    world->hooks.after_step = NULL;
    world_start_all(world);
    scenario_finish(world);
    if (plan.victim != world->dataplane)
        require_bystanders_unharmed(world);
    world_free(world);
}

/* On a clean network, in simulated time: the timeout, a round trip to the guards, and a few rounds.
 */
static void outage(uint64_t seed)
{
    struct world_options options = scenario_options(seed, false);
    options.clients = 5;
    options.control.lan_budget = 0;
    struct world *world = begin_with_load(seed, &options);
    app_start(&world->clients[0], 2 * MILLISECOND, 1, 100);
    /* Until the pads' windows have grown to this load, far guards cause gaps of their own. */
    world_run(world, 500 * MILLISECOND);
    world->clients[0].app.longest_gap = 0;
    uint64_t round = 2 * options.lan_delay, slack = 4 * options.channel.idle_interval;
    uint64_t bound = options.control.timeout + 3 * options.guard_delay + 12 * round + slack;
    for (size_t i = BYSTANDERS; i < options.clients; i++) {
        if (world_draw(world, 2))
            node_kill(&world->clients[i]);
        else
            node_freeze(&world->clients[i], HOUR);
        world_run(world, bound + 100 * MILLISECOND);
        world_require(world,
                      node_control_status(world->control).epoch.members == options.clients + 1 - i);
        world_require(world, node_client_status(&world->clients[0]).anonymity_set ==
                                 options.clients + 1 - i);
    }
    world_require(world, world->clients[0].app.longest_gap < bound);
    require_bystanders_unharmed(world);
    world_free(world);
}

const struct scenario churn_scenarios[] = {
    {"planned", "joins, leaves, rotation, renewal and new rosters lose no packet", planned},
    {"abrupt", "parties are killed, frozen, cut off and moved, at random", abrupt},
    {"crash", "each kind of party is killed after each protocol message", crash},
    {"outage", "departures in a row each cost the timeout and one round trip", outage},
    {0},
};
