/* Control and all guards but one cheat in a shuffle, or use one twice. */
#include "proto/crypto/shuffle.h"
#include "tests/sim/attacks/plot.h"

#define OWN_STEP "does not hold this guard's own step"
#define SIGNED_ALREADY "not checked, or is signed already"

static struct world *begin(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.clients = 3;
    options.guards = 2 + (seed % 4 == 3);
    options.guard_delay = MILLISECOND;
    return attack_begin(seed, &options);
}

static void random_point(struct world *world, uint8_t point[POINT_SIZE])
{
    struct keypair pair;
    group_keypair(&pair, group_base, &world->rng.rng);
    memcpy(point, pair.point, POINT_SIZE);
}

/* Up to and with the step of `cheat`, which is still a true one. */
static struct plot *shuffle_until(struct world *world, size_t cheat)
{
    struct plot *plot = plot_new(world);
    while (plot->steps < cheat)
        world_require(world, plot_step(plot));
    plot_own_step(plot, NULL);
    return plot;
}

/* No honest guard signs, whether it steps before the cheat or after. NULL requires that all pass.
 */
static void finish_shuffle(struct plot *plot, size_t cheat, const char *reason)
{
    bool stepped = true;
    while (stepped && plot->steps < plot->guards)
        stepped = plot_step(plot);
    if (!stepped)
        plot_require_refusal(plot, false, reason ? reason : "nothing");
    for (size_t i = 0; i < plot->steps; i++) {
        if (i != cheat && reason)
            plot_require_refusal(plot, plot_check(plot, i), stepped ? reason : "step");
        else if (i != cheat)
            world_require(plot->world, plot_check(plot, i));
    }
    plot_free(plot);
}

static void step_keys(uint64_t seed)
{
    struct world *world = begin(seed);
    size_t cheat = world_draw(world, (uint32_t)world->options.guards), n = world->options.clients;
    finish_shuffle(shuffle_until(world, cheat), cheat, NULL);
    for (size_t i = 0; i <= n; i++) {
        struct plot *plot = shuffle_until(world, cheat);
        random_point(world, plot->lists[cheat].data + i * POINT_SIZE);
        finish_shuffle(plot, cheat, "proof does not hold");

        plot = shuffle_until(world, cheat);
        uint8_t *list = plot->lists[cheat].data;
        memcpy(list + i * POINT_SIZE, list + (i % n + 1) * POINT_SIZE, POINT_SIZE);
        finish_shuffle(plot, cheat, "proof does not hold");
    }

    struct plot *plot = shuffle_until(world, cheat);
    plot->lists[cheat].len -= POINT_SIZE;
    finish_shuffle(plot, cheat, "has the wrong size");

    plot = shuffle_until(world, cheat);
    memset(plot->lists[cheat].data + n * POINT_SIZE, 0, POINT_SIZE);
    finish_shuffle(plot, cheat, "is not valid");

    /* A flawless proof, but of a list of the cheat's own. */
    plot = shuffle_until(world, cheat);
    struct blob other = plot->lists[--plot->steps];
    blob_clear(&plot->proofs[cheat]);
    plot_own_step(plot, other.data);
    blob_clear(&other);
    finish_shuffle(plot, cheat, "proof does not hold");
    attack_end(world);
}

static void step_proof(uint64_t seed)
{
    struct world *world = begin(seed);
    size_t cheat = world_draw(world, (uint32_t)world->options.guards);
    for (size_t at = 0; at < shuffle_proof_size(world->options.clients); at += POINT_SIZE) {
        struct plot *plot = shuffle_until(world, cheat);
        uint8_t *element = plot->proofs[cheat].data + at;
        if (group_valid(element))
            random_point(world, element);
        else
            element[0] ^= 1;
        finish_shuffle(plot, cheat, "the shuffle's proof");
    }
    attack_end(world);
}

/* The guard steps afresh, and is then shown `chain` under that number. */
static void show_in_place_of_fresh(struct plot *chain, size_t guard)
{
    struct plot *fresh = plot_new(chain->world);
    while (fresh->steps <= guard)
        world_require(chain->world, plot_step(fresh));
    chain->number = fresh->number;
    plot_require_refusal(chain, plot_check(chain, guard), OWN_STEP);
    plot_free(fresh);
}

static void step_missing(uint64_t seed)
{
    struct world *world = begin(seed);
    size_t honest = world_draw(world, (uint32_t)world->options.guards);
    struct plot *made_up = plot_new(world), *old = plot_new(world);
    while (made_up->steps < made_up->guards)
        plot_own_step(made_up, NULL);
    plot_require_refusal(made_up, plot_check(made_up, honest), "no fresh step");
    show_in_place_of_fresh(made_up, honest);
    plot_prepare(old);
    show_in_place_of_fresh(old, honest);

    struct plot *unchecked = plot_new(world);
    while (unchecked->steps < unchecked->guards)
        world_require(world, plot_step(unchecked));
    unchecked->record = old->record;
    plot_require_refusal(unchecked, plot_sign(unchecked, honest), SIGNED_ALREADY);
    plot_free(unchecked);
    plot_free(made_up);
    plot_free(old);
    attack_end(world);
}

/* Something that might make a party forget a shuffle. */
static void let_time_pass(struct world *world, struct node *guard, struct node *client)
{
    switch (world_draw(world, 6)) {
    case 0:
        node_kill(guard);
        node_start(guard);
        break;
    case 1:
        node_break_links(guard);
        break;
    case 2:
        node_break_links(client);
        break;
    case 3:
        attack_rotate(world);
        return;
    default:
        return;
    }
    world_run(world, 60 * MILLISECOND);
    world_run_until(world, world_steady, PATIENCE, "a steady epoch");
}

/* The slot that fell silent in the second epoch would be the missing member's. */
static void shuffle_reuse(uint64_t seed)
{
    struct world *world = begin(seed);
    size_t honest = world_draw(world, (uint32_t)world->options.guards);
    struct node *client = &world->clients[0];
    struct plot *plot = plot_new(world);
    plot_prepare(plot);
    for (size_t i = 0; i < plot->guards; i++)
        world_require(world, plot_sign(plot, i));
    world_require(world, plot_offer(plot, client, plot->guards));

    for (unsigned events = world_draw(world, 3); events > 0; events--)
        let_time_pass(world, plot_guard(world, honest), client);
    plot_leave_out(plot, &world->clients[1 + world_draw(world, 2)]);
    plot_renumber(plot);
    plot_require_refusal(plot, plot_sign(plot, honest), SIGNED_ALREADY);
    plot_require_refusal(plot, plot_check(plot, honest), "no fresh step");
    show_in_place_of_fresh(plot, honest);
    plot_require_refusal(plot, plot_sign(plot, honest), SIGNED_ALREADY);

    /* Guards that all collude can give the shuffle a new name, too. */
    plot->shuffle_id[0] ^= (uint8_t)world_draw(world, 2);
    plot_renumber(plot);
    plot_collude_all(plot);
    plot_offer_refused(plot, client, plot->guards, "its shuffle has served another epoch");
    plot_free(plot);
    attack_end(world);
}

const struct scenario shuffle_attacks[] = {
    {"step-keys", "a guard replaces, repeats or drops a key", step_keys},
    {"step-proof", "a guard changes each element of its proof in turn", step_proof},
    {"step-missing", "a chain lacks the guard's step, or has an old one", step_missing},
    {"shuffle-reuse", "a second descriptor for one shuffle", shuffle_reuse},
    {0},
};
