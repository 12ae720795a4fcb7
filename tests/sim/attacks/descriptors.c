/* Control writes a descriptor that would tell it who owns a slot. Guards refuse to sign it, and a
 * client refuses it even when they all have. */
#include "tests/sim/attacks/plot.h"

#define NOT_PROVEN "does not prove that it knows its key"

static struct plot *prepared(struct world *world)
{
    struct plot *plot = plot_new(world);
    plot_prepare(plot);
    return plot;
}

static struct world *begin(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.guards = 1 + seed % 3;
    return attack_begin(seed, &options);
}

/* `client_says` is NULL where a client cannot know. */
static void require_refused(struct plot *plot, const char *guard_says, const char *client_says)
{
    for (size_t i = 0; i < plot->guards; i++)
        plot_require_refusal(plot, plot_sign(plot, i), guard_says);
    plot_collude_all(plot);
    EACH_CLIENT (plot->world, client)
        if (client_says)
            plot_offer_refused(plot, client, plot->guards, client_says);
    plot_free(plot);
}

static void sequence_stale(uint64_t seed)
{
    struct world *world = begin(seed);
    attack_rotate(world);
    for (uint64_t back = 0; back < 2; back++) {
        struct plot *plot = prepared(world);
        plot->record.sequence = node_control_status(world->control).epoch.sequence - back;
        plot_relay_key(plot, plot->record.list.data);
        require_refused(plot, "sequence number does not rise", "sequence number does not rise");
    }
    attack_end(world);
}

static void signature_wrong(uint64_t seed)
{
    struct world *world = begin(seed);
    struct node *client = &world->clients[0];
    struct plot *plot = prepared(world);
    plot_collude_all(plot);
    plot_offer_refused(plot, client, plot->guards - 1, "lacks the signature");
    plot_offer_refused(plot, client, 0, "lacks the signature");
    for (size_t i = 0; i < plot->guards; i++) {
        plot->signatures[i][world_draw(world, SIGNATURE_SIZE)] ^= 1;
        plot_offer_refused(plot, client, plot->guards, plot_guard(world, i)->name);
        if (plot->guards > 1) {
            memcpy(plot->signatures[i], plot->signatures[!i], SIGNATURE_SIZE);
            plot_offer_refused(plot, client, plot->guards, plot_guard(world, i)->name);
        }
        plot_collude(plot, i);
    }
    world_require(world, plot_offer(plot, client, plot->guards));
    plot_free(plot);
    attack_end(world);
}

static void relay_key_base(uint64_t seed)
{
    struct world *world = begin(seed);
    struct plot *plot = prepared(world);
    plot_relay_key(plot, group_base);
    require_refused(plot, NOT_PROVEN, NOT_PROVEN);
    attack_end(world);
}

static void relay_key_unproven(uint64_t seed)
{
    struct world *world = begin(seed);
    struct plot *plot = prepared(world);
    memcpy(plot->relay.point, plot->record.list.data + POINT_SIZE, POINT_SIZE);
    require_refused(plot, NOT_PROVEN, NOT_PROVEN);

    plot = prepared(world);
    memset(plot->relay_proof, 0, sizeof plot->relay_proof);
    require_refused(plot, NOT_PROVEN, NOT_PROVEN);

    plot = prepared(world);
    plot->record.relay_proof.len = 0;
    plot_collude_all(plot);
    world_require(world, !plot_offer(plot, &world->clients[0], plot->guards));
    require_refused(plot, "wrong size", NULL);
    attack_end(world);
}

static void relay_key_each(uint64_t seed)
{
    struct world *world = begin(seed);
    struct plot *plot = prepared(world);
    size_t honest = world_draw(world, (uint32_t)plot->guards);
    plot_collude_all(plot);
    world_require(world, plot_sign(plot, honest));
    world_require(world, plot_offer(plot, &world->clients[0], plot->guards));
    for (size_t i = 1; i < plot->count; i++) {
        if (i % 2)
            plot_relay_key(plot, plot->record.list.data);
        else
            plot_renumber(plot);
        plot_require_refusal(plot, plot_sign(plot, honest), "signed already");
        for (size_t guard = 0; guard < plot->guards; guard++)
            if (guard != honest)
                plot_collude(plot, guard);
        plot_offer_refused(plot, &world->clients[i], plot->guards, plot_guard(world, honest)->name);
    }
    plot_free(plot);
    attack_end(world);
}

/* With keys of its own in the others' places, the relay could take off their pads. */
static void descriptor_keys(uint64_t seed)
{
    struct world *world = begin(seed);
    struct plot *plot = prepared(world);
    memcpy(plot->member_points[world_draw(world, 4)], plot->relay.point, POINT_SIZE);
    require_refused(plot, "a member or a key that the shuffle lacks", NULL);

    plot = prepared(world);
    memcpy(plot->guard_points[0], plot->relay.point, POINT_SIZE);
    require_refused(plot, "a guard's key that the shuffle lacks", NULL);

    plot = prepared(world);
    plot->places[1] = plot->places[0];
    require_refused(plot, "a member twice", NULL);

    plot = prepared(world);
    memcpy(plot->record.list.data, group_base, POINT_SIZE);
    plot_renumber(plot);
    require_refused(plot, "not of this shuffle", "lacks this client's pseudonym");
    attack_end(world);
}

static bool first_is_held(struct world *world)
{
    return strcmp(node_client_status(&world->clients[0]).state, "held") == 0;
}

/* The relay narrows down who is sending by running an epoch without the last client. */
static void require_held_without_last(struct world *world, const char *reason)
{
    struct node *careful = &world->clients[0], *last = &world->clients[world->options.clients - 1];
    attack_start(world);
    scenario_load(careful);
    world_run(world, 100 * MILLISECOND);
    world_require(world, careful->app.delivered > 0);
    node_kill(last);
    world_run_until(world, first_is_held, PATIENCE, "traffic to be held");
    world_require(world, strstr(node_client_status(careful).reason, reason));

    uint64_t packets = node_counter(world->dataplane, "packets_up");
    uint64_t cells = node_counter(careful, "cells");
    world_run(world, 300 * MILLISECOND);
    world_require(world, node_counter(world->dataplane, "packets_up") == packets);
    world_require(world, node_counter(careful, "cells") > cells);
    world_require(world, careful->app.held > 0 && careful->app.resets == 1);
    node_start(last);
    attack_end(world);
}

static void too_few(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.channel.min_anonymity = seed % 2 ? 4 : 2;
    struct world *world = attack_world(seed, &options);
    world->clients[0].settings.min_anonymity = seed % 2 ? 2 : 4;
    require_held_without_last(world, "min_anonymity is 4");
}

static void buddy_absent(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    struct world *world = attack_world(seed, &options);
    struct client_settings *settings = &world->clients[0].settings;
    memcpy(settings->buddies[settings->buddy_count++], world->clients[1].name, NAME_SIZE);
    memcpy(settings->buddies[settings->buddy_count++], world->clients[3].name, NAME_SIZE);
    require_held_without_last(world, "the buddy c4 is absent");
}

const struct scenario descriptor_attacks[] = {
    {"sequence-stale", "a sequence number that does not rise", sequence_stale},
    {"signature-wrong", "a guard's signature is missing, damaged or another's", signature_wrong},
    {"relay-key-base", "the relay's key is on the standard base", relay_key_base},
    {"relay-key-unproven", "the relay does not prove that it knows its key", relay_key_unproven},
    {"relay-key-each", "the relay has another key for each client", relay_key_each},
    {"descriptor-keys", "a descriptor has keys that its shuffle lacks", descriptor_keys},
    {"too-few", "an epoch has fewer members than min_anonymity", too_few},
    {"buddy-absent", "an epoch lacks a buddy", buddy_absent},
    {0},
};
