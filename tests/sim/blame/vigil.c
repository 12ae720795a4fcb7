/* A dishonest relay splits the log, throws a member out or delays its polls, and the clients say
 * so. An honest one, on a bad LAN, brings no such alarm. */
#include "tests/sim/attacks/attack.h"
#include "tests/sim/blame/cheat.h"
#include "tests/sim/inner.h"

#define ACCUSED "the relay stands accused"
#define THROWN_OUT "thrown out while this host was running"
#define LATE "polls keep coming late"

struct split {
    uint64_t sequence, round;
    bool signs_both;
};

static struct world *begin(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.channel.idle_interval = 50 * MILLISECOND;
    return attack_begin(seed, &options);
}

static struct split split_soon(struct world *world)
{
    const struct relay_epoch *epoch = world->dataplane->relay->current;
    world->control->dishonest = world->dataplane->dishonest = true;
    return (struct split){epoch->sequence, epoch->polled + epoch->channel.pipeline, false};
}

/* The first client is told another time in one poll. */
static bool split_log(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                      size_t *len)
{
    const struct split *split = world->hooks.context;
    struct frame_header header;
    struct poll_edit edit;
    if (cell_header(&header, frame, *len) && header.epoch == split->sequence &&
        header.round >= split->round + world->options.channel.pipeline)
        world_fail(world, "%s acts on a split log", from->name);
    if (to == world->clients && poll_edit_open(&edit, to, frame, *len) &&
        edit.header.epoch == split->sequence && edit.header.round == split->round) {
        edit.body.time++;
        poll_edit_close(&edit, frame, len);
    }
    return true;
}

static bool sign_for_each(struct world *world, struct node *from, struct node *to,
                          Pb__Message *message)
{
    const struct split *split = world->hooks.context;
    if (!split->signs_both || to != world->clients ||
        message->kind_case != PB__MESSAGE__KIND_SUMMONS)
        return message->kind_case != PB__MESSAGE__KIND_CHECKPOINT;
    const struct client_epoch *epoch = to->client->current;
    struct log_mark mark = {.rounds = split->round + 1};
    world_require(world, epoch_hash_at(epoch, &mark));
    struct statement other = log_mark_sign(&mark, epoch->id, "checkpoint", &from->identity);
    Pb__Signed view = statement_view(&other);
    Pb__Summons summons = *message->summons;
    summons.grounds = &(Pb__Signed *){&view};
    node_send(from, to, MESSAGE(SUMMONS, summons, &summons));
    blob_clear(&other.body);
    return false;
}

static void require_halted(struct node *client, const char *why)
{
    attack_await_note(client, why);
    uint64_t cells = node_counter(client, "cells");
    world_run(client->world, SECOND);
    struct client_status status = node_client_status(client);
    world_require(client->world, strcmp(status.state, "halted") == 0 && strstr(status.reason, why));
    world_require(client->world, node_counter(client, "cells") == cells);
}

static void one_signature(uint64_t seed)
{
    struct world *world = begin(seed);
    struct split split = split_soon(world);
    world->hooks =
        (struct world_hooks){.frame = split_log, .message = sign_for_each, .context = &split};
    require_halted(world->clients, "has signed for another log than it sent here");
    world_require(world, node_counter(world->clients, "testimonies") == 0);
    world_free(world);
}

static void two_signatures(uint64_t seed)
{
    struct world *world = begin(seed);
    struct split split = split_soon(world);
    split.signs_both = true;
    world->hooks =
        (struct world_hooks){.frame = split_log, .message = sign_for_each, .context = &split};
    for (struct node *client = world->clients + 1; client < world->clients + 4; client++) {
        require_halted(client, "the relay has signed for");
        struct verdict verdict;
        world_require(world, evidence_verify(client->evidence.data, client->evidence.len,
                                             world->authority.key, &verdict, NULL));
        world_require(world, verdict.charge == CHARGE_EQUIVOCATED && verdict.proven &&
                                 strcmp(verdict.culprit, "relay") == 0);
    }
    world_free(world);
}

static bool spoil_aggregate(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                            size_t *len)
{
    (void)from;
    const struct split *split = world->hooks.context;
    struct poll_edit edit;
    if (to == world->clients && poll_edit_open(&edit, to, frame, *len) &&
        edit.header.epoch == split->sequence && edit.header.round == split->round) {
        edit.aggregate ^= 1;
        poll_edit_close(&edit, frame, len);
    }
    return true;
}

static bool hear_no_case(struct world *world, struct node *from, struct node *to,
                         Pb__Message *message)
{
    (void)world, (void)from, (void)to;
    return message->kind_case != PB__MESSAGE__KIND_DAMAGE;
}

/* A true verdict clears the relay once, and not a second time. */
static void no_verdict(uint64_t seed)
{
    struct world *world = begin(seed);
    struct node *victim = world->clients;
    struct cheats cheats = {1, {{DEED_TAG, PLEA_ADMIT, 0, 0, NULL}}, NULL};
    EACH_CLIENT (world, client)
        if ((client->client->current->place + 1) % 4 == victim->client->current->place)
            cheats.each[0].node = client;
    cheats_begin(world, &cheats);
    attack_await_note(victim, "a wrong aggregate");
    world_run(world, 35 * SECOND);
    cheats_end(world, &cheats);
    world_require(world, victim->verdicts == 1 && !attack_noted(victim, ACCUSED));

    attack_forget_notes();
    struct split split = split_soon(world);
    world->hooks =
        (struct world_hooks){.frame = spoil_aggregate, .message = hear_no_case, .context = &split};
    attack_await_note(victim, "a wrong aggregate");
    Pb__Signed *old =
        record_unpack(&pb__signed__descriptor, victim->evidence.data, victim->evidence.len);
    if (seed % 2)
        node_send(world->control, victim, MESSAGE(EVIDENCE, evidence, old));
    record_free(old);
    attack_await_note(victim, ACCUSED);
    world_free(world);
}

static bool ignore_first(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                         size_t *len)
{
    (void)to, (void)frame, (void)len;
    return from != world->clients;
}

static void thrown_out(uint64_t seed)
{
    struct world *world = begin(seed);
    struct node *sleeper = &world->clients[1];
    node_freeze(sleeper, 2 * SECOND);
    world_run(world, 3 * SECOND);
    attack_recover(world);
    world_require(world, node_counter(world->control, "departures") == 1);
    world_require(world, !attack_noted(sleeper, THROWN_OUT));

    world->hooks.frame = ignore_first;
    attack_await_note(world->clients, THROWN_OUT);
    attack_end(world);
}

static bool delay_first(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                        size_t *len)
{
    struct frame_header header;
    if (to != world->clients || !frame_parse(&header, frame, *len) || header.round % 8)
        return true;
    world->options.lan_delay += 50 * MILLISECOND;
    node_inject(from, to, frame, *len);
    world->options.lan_delay -= 50 * MILLISECOND;
    return false;
}

static void delayed_polls(uint64_t seed)
{
    struct world *world = begin(seed);
    world->options.loss = 50;
    world_run(world, 40 * SECOND);
    world_require(world, node_counter(world->dataplane, "reminds_sent") > 50);
    EACH_CLIENT (world, client)
        attack_require_unharmed(client);

    world->options.loss = 0;
    world->hooks.frame = delay_first;
    attack_await_note(world->clients, LATE);
    EACH_CLIENT (world, client)
        world_require(world, client == world->clients || !attack_noted(client, LATE));
    attack_end(world);
}

const struct scenario vigil_scenarios[] = {
    {"one-signature", "a client that was sent another log halts", one_signature},
    {"two-signatures", "a relay that signs for two logs leaves evidence", two_signatures},
    {"no-verdict", "a relay that explains no wrong aggregate stands accused", no_verdict},
    {"thrown-out", "a healthy client that is thrown out says so", thrown_out},
    {"delayed-polls", "delayed polls raise an alarm, and lost ones do not", delayed_polls},
    {0},
};
