/* Any members, guards and relay are dishonest at random, and try to frame the rest. The invariants
 * check that no honest party gets a proven verdict, reveals a bit that it sent as 1, or opens its
 * key with another honest one. An honest relay must give an honest party no verdict at all. */
#include "proto/roles/control/trial.h"
#include "proto/roles/guard/state.h"
#include "tests/sim/blame/cheat.h"
#include "tests/sim/blame/probe.h"
#include "tests/sim/inner.h"

#define SEEN_MAX 64
#define SPAN (150 * MILLISECOND)

/* The hooks' context is `cheats`. */
struct frame_up {
    struct cheats cheats;
    struct world *world;
    struct court court; /* of the first case */
    size_t seen_count, summons_count, proven;
    struct statement seen[SEEN_MAX];
    struct testimony read[SEEN_MAX];
    struct blob summonses[SEEN_MAX];
};

static struct frame_up *frame_up_of(struct world *world)
{
    return CONTAINER_OF(world->hooks.context, struct frame_up, cheats);
}

static bool one_in(struct world *world, uint32_t count)
{
    return !world_draw(world, count);
}

static struct node *node_at(const struct frame_up *up, size_t party)
{
    return world_find(up->world, court_party(&up->court, party)->key);
}

static bool linked(const struct node *node)
{
    for (const struct end *end = node->world->ends; end; end = end->next)
        if (end->node == node->world->control && end->other->node == node && !end->closed)
            return true;
    return false;
}

static void remember(struct frame_up *up, const Pb__Signed *sent)
{
    for (size_t i = 0; i < up->seen_count; i++)
        if (record_equals(sent->signature, up->seen[i].signature, SIGNATURE_SIZE))
            return;
    if (up->court.roster && up->seen_count < SEEN_MAX &&
        testimony_open(&up->read[up->seen_count], &up->court, sent))
        up->seen[up->seen_count++] = statement_copy(sent);
}

/* Sends an earlier summons, perhaps with one thing changed, to `to` or else to any party. */
static void summon_wrongly(struct frame_up *up, size_t index, struct node *to)
{
    struct world *world = up->world;
    struct blob old = up->summonses[index];
    Pb__Summons *summons = record_unpack(&pb__summons__descriptor, old.data, old.len);
    struct statement grounds[PROBE_PARTIES_MAX];
    size_t count = summons->n_grounds;
    for (size_t i = 0; i < count; i++) {
        grounds[i].body =
            (struct blob){summons->grounds[i]->body.data, summons->grounds[i]->body.len};
        memcpy(grounds[i].signature, summons->grounds[i]->signature.data, SIGNATURE_SIZE);
    }
    struct subject subject;
    world_require(world, subject_parse(&subject, summons->subject));
    uint32_t change = summons->step == STEP_REVEAL && one_in(world, 2) ? 0 : world_draw(world, 9);
    summons->bit ^= change == 0 ? 1 + world_draw(world, 7) : 0;
    subject.round += change == 1;
    subject.slot ^= change == 2;
    count -= change == 3 && count;
    if (change == 4 && summons->damaged.len)
        summons->damaged.data[0] ^= 0xff;
    if (change == 5)
        summons->step = STEP_BALLOT + world_draw(world, STEP_OPENING);
    if (change == 6) {
        summons->step = STEP_OPENING;
        count = up->seen_count > 0;
    }
    if ((change == 6 || change == 7) && count && up->seen_count)
        grounds[world_draw(world, (uint32_t)count)] =
            up->seen[world_draw(world, (uint32_t)up->seen_count)];

    if (!to)
        to = &world->guards[world_draw(world, (uint32_t)world->node_count - 2)];
    if (linked(to))
        summons_send(to, &subject, summons->step, summons->damaged, summons->bit, grounds, count);
    record_free(summons);
}

static bool meddle(struct world *world, struct node *from, struct node *to, Pb__Message *message)
{
    struct frame_up *up = frame_up_of(world);
    const struct trial *trial = world->control->control->trial;
    if (trial && !up->court.roster)
        court_copy(&up->court, &trial->court);
    bool sent = cheats_message(world, from, to, message);
    if (message->kind_case == PB__MESSAGE__KIND_TESTIMONY)
        remember(up, message->testimony);
    if (!world->control->dishonest)
        return sent;

    if (message->kind_case == PB__MESSAGE__KIND_DAMAGE && one_in(world, 2)) {
        ProtobufCBinaryData copies = message->damage->copies;
        for (size_t i = 0; copies.len && i < 4; i++)
            copies.data[world_draw(world, (uint32_t)copies.len)] ^= (uint8_t)world_draw(world, 256);
    }
    if (message->kind_case == PB__MESSAGE__KIND_SUMMONS && up->summons_count < SEEN_MAX) {
        up->summonses[up->summons_count++] = record_pack(message->summons);
        /* Ballots are given once, so a false summons for each would end most cases there. */
        if (message->summons->step != STEP_BALLOT || one_in(world, 4))
            summon_wrongly(up, up->summons_count - 1, to);
    }
    return sent;
}

/* The relay has the key that a cell is tagged under. */
static bool fake_damage(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                        size_t *len)
{
    struct frame_header header;
    if (world->control->dishonest && cell_header(&header, frame, *len) && one_in(world, 20)) {
        world->acting = world->dataplane;
        cell_tamper(from, frame, *len,
                    world_draw(world, (uint32_t)(*len - FRAME_HEADER_SIZE - AES_TAG_SIZE)),
                    (uint8_t)(1 + world_draw(world, 255)));
        world->acting = from;
    }
    return cheats_frame(world, from, to, frame, len);
}

static void try_verdict(struct frame_up *up, const struct finding *finding)
{
    struct world *world = up->world;
    struct statement evidence = verdict_sign(&up->court, finding, &world->control->identity, 0);
    Pb__Signed view = statement_view(&evidence);
    struct verdict verdict;
    if (verdict_check(&verdict, &view, NULL, up->court.roster, NULL)) {
        if (!world_find(world, verdict.culprit_key)->dishonest)
            world_fail(world, "a forgery holds: %s", verdict.explanation);
        up->proven++;
    }
    blob_clear(&evidence.body);
}

static void try_opening(struct frame_up *up, struct finding finding,
                        const struct statement *opening)
{
    finding.ground_count = 2;
    finding.grounds[1] = statement_view(opening);
    for (finding.charge = CHARGE_FALSE_PAD; finding.charge <= CHARGE_FALSE_TAG; finding.charge++)
        try_verdict(up, &finding);
}

static const struct keypair *dh_of(const struct node *node, const uint8_t id[HASH_SIZE])
{
    const struct client_epoch *held = node->client ? epochs_find(node->client, id) : NULL;
    for (size_t i = 0; node->guard && i < COUNT_OF(node->guard->sites); i++)
        if (guard_pads_find(&node->guard->sites[i], id))
            return &guard_pads_find(&node->guard->sites[i], id)->dh;
    return held ? &held->dh : NULL;
}

/* An accomplice opens its key with the accused, or passes off another secret as that. */
static void try_accomplice(struct frame_up *up, const struct finding *finding, size_t accused)
{
    struct node *node = up->cheats.each[world_draw(up->world, (uint32_t)up->cheats.count)].node;
    const struct keypair *dh = dh_of(node, up->court.descriptor.id);
    int party = court_find(&up->court, node->identity.key);
    struct testimony opening, own = {.subject = finding->subject, .party = (size_t)party};
    if (!dh || party < 0 ||
        !rules_write_opening(&opening, &up->court, &own, accused, dh, &node->rng.rng))
        return;
    if (one_in(up->world, 2))
        memcpy(opening.value, group_base, POINT_SIZE);
    struct statement signed_opening = testimony_sign(&opening, &node->identity);
    try_opening(up, *finding, &signed_opening);
    blob_clear(&signed_opening.body);
}

static void forge_from(struct frame_up *up, size_t index)
{
    static const enum charge by_itself[] = {CHARGE_BAD_BALLOT, CHARGE_BAD_SHARE, CHARGE_WRONG_SUM,
                                            CHARGE_JAMMED, CHARGE_BAD_OPENING};
    const struct testimony *said = &up->read[index];
    uint8_t ballots[PROBE_PARTIES_MAX * BALLOT_SIZE] = {0};
    struct finding finding = {.culprit = court_party(&up->court, said->party)->key,
                              .subject = said->subject,
                              .ground_count = 1,
                              .grounds = {statement_view(&up->seen[index])},
                              .ballots = {ballots, up->court.descriptor.members * BALLOT_SIZE}};
    for (size_t i = 0; i < up->seen_count; i++) {
        const struct testimony *other = &up->read[i];
        if (other->step == STEP_OPENING)
            try_opening(up, finding, &up->seen[i]);
        if (other->step == STEP_BALLOT && subject_equal(&other->subject, &said->subject))
            memcpy(ballots + other->party * BALLOT_SIZE, other->value, BALLOT_SIZE);
    }
    bool honest = !node_at(up, said->party)->dishonest;
    if (honest && one_in(up->world, 2))
        memcpy(ballots, group_base, POINT_SIZE);
    for (size_t i = 0; i < COUNT_OF(by_itself); i++) {
        finding.charge = by_itself[i];
        try_verdict(up, &finding);
    }
    if (up->cheats.count)
        try_accomplice(up, &finding, said->party);

    /* And what a dishonest party signed, under an honest one's name. */
    finding.culprit = up->world->clients[0].identity.key;
    for (size_t i = 0; !honest && i < COUNT_OF(by_itself); i++) {
        finding.charge = by_itself[i];
        try_verdict(up, &finding);
    }
}

static void enlist(struct frame_up *up, struct node *node)
{
    struct world *world = up->world;
    static const enum deed deeds[] = {DEED_DATA, DEED_REQUEST, DEED_DATA,     DEED_REQUEST,
                                      DEED_TAG,  DEED_OWN_TAG, DEED_OWN_SLOT, DEED_COMPLAINT};
    struct cheat *cheat = &up->cheats.each[up->cheats.count++];
    cheat->node = node;
    cheat->deed = deeds[world_draw(world, node->guard ? 2 : COUNT_OF(deeds))];
    cheat->plea = (enum plea)world_draw(world, PLEA_OTHER_LOG + 1);
    cheat->trick = (enum trick)(one_in(world, 2) * world_draw(world, TRICK_WRONG_SUM + 1));
    cheat->trick_at = STEP_BALLOT + world_draw(world, STEP_OPENING);
}

static struct world *begin(struct frame_up *up, uint64_t seed)
{
    struct world_options options = scenario_options(seed, seed % 4 == 0);
    options.clients = MIN(options.clients, 4);
    options.guards = MIN(options.guards, 2);
    options.guard_delay /= 10;
    options.control.spares = 0;
    options.control.lan_budget = 10000000;
    options.watch_plaintext = true;
    struct world *world = up->world = scenario_begin(seed, &options);
    world->control->dishonest = world->dataplane->dishonest = !one_in(world, 3);
    for (size_t i = 2; i < options.clients; i++)
        if (!one_in(world, 4))
            enlist(up, &world->clients[i]);
    if (options.guards > 1 && one_in(world, 3)) {
        enlist(up, &world->guards[world_draw(world, 2)]);
        /* Its first pads are in hand already. */
        control_rotate(world->control->control, world_moment(world));
        node_poke(world->control);
    }
    cheats_begin(world, &up->cheats);
    world->hooks.message = meddle;
    world->hooks.frame = fake_damage;
    EACH_CLIENT (world, client)
        app_start(client, 10 * MILLISECOND, 1, 100);
    return world;
}

static void framing(uint64_t seed)
{
    struct frame_up *up = mem_new(1, sizeof *up);
    struct world *world = begin(up, seed);
    const struct verdict *given = &world->control->verdict;
    for (uint64_t until = world->now + SPAN;
         world->now < until && !world->control->verdicts && up->seen_count < SEEN_MAX / 4;)
        world_run(world, 100);
    if (!world->control->dishonest && world->control->verdicts &&
        !world_find(world, given->culprit_key)->dishonest)
        world_fail(world, "an honest relay says: %s", given->explanation);
    bool provable = given->proven && given->charge != CHARGE_BAD_OPENING &&
                    memcmp(given->epoch_id, up->court.descriptor.id, HASH_SIZE) == 0;

    for (size_t i = 0; up->summons_count && i < 8; i++)
        summon_wrongly(up, world_draw(world, (uint32_t)up->summons_count), NULL);
    world_run(world, 5 * MILLISECOND);
    for (size_t i = 0; i < up->seen_count; i++)
        forge_from(up, i);
    /* The forger's work does hold against the guilty. */
    world_require(world, up->proven || !provable);

    for (size_t i = 0; i < SEEN_MAX; i++) {
        blob_clear(&up->seen[i].body);
        blob_clear(&up->summonses[i]);
    }
    court_close(&up->court);
    cheats_end(world, &up->cheats);
    world_free(world);
    free(up);
}

const struct scenario framing_scenarios[] = {
    {"framing", "random dishonest parties, the relay too, frame no honest one", framing},
    {0},
};
