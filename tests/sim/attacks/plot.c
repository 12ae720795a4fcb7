#include "tests/sim/attacks/plot.h"

#include "proto/crypto/shuffle.h"

/* Above any that the true control gives. */
#define FIRST_NUMBER (UINT64_C(1) << 40)

struct node *plot_guard(struct world *world, size_t place)
{
    return world_find(world, world->roster->guards.entries[place].key);
}

struct node *plot_member(struct world *world, size_t place)
{
    return world_find(world, world->roster->members.entries[place].key);
}

struct plot *plot_new(struct world *world)
{
    struct plot *plot = mem_new(1, sizeof *plot);
    plot->world = world;
    plot->number = FIRST_NUMBER + world_draw(world, UINT32_MAX);
    plot->guards = world->options.guards;
    plot->count = world->options.clients;
    for (size_t i = 0; i < plot->count; i++)
        plot->sessions[i] =
            statement_view(&plot_member(world, i)->client->sessions[0]->session->statement);
    return plot;
}

void plot_free(struct plot *plot)
{
    blob_clear(&plot->input);
    for (size_t i = 0; i < plot->steps; i++) {
        blob_clear(&plot->lists[i]);
        blob_clear(&plot->proofs[i]);
    }
    free(plot);
}

static void pack_input(struct plot *plot)
{
    const struct control *control = plot->world->control->control;
    Pb__Signed guards[GUARDS_MAX], *guard_list[GUARDS_MAX], *member_list[PLOT_MEMBERS_MAX];
    for (size_t i = 0; i < plot->guards; i++) {
        guards[i] = statement_view(&control->guards[i].session);
        guard_list[i] = &guards[i];
    }
    for (size_t i = 0; i < plot->count; i++)
        member_list[i] = &plot->sessions[i];
    Pb__ShuffleInput input = PB__SHUFFLE_INPUT__INIT;
    input.version = CHAIN_VERSION;
    input.roster_hash = record_bytes(control->roster->hash, HASH_SIZE);
    input.relay = record_bytes(control->identity->key, KEY_SIZE);
    input.members = member_list;
    input.n_members = plot->count;
    input.guards = guard_list;
    input.n_guards = plot->guards;
    plot->input = record_pack(&input);
}

static Pb__Shuffle *view_of(struct shuffle_view *view, struct plot *plot)
{
    if (!plot->input.len)
        pack_input(plot);
    struct lineup lineup = {.input = plot->input};
    struct shuffle shuffle = {.lineup = &lineup, .steps = plot->steps};
    memcpy(shuffle.lists, plot->lists, sizeof shuffle.lists);
    memcpy(shuffle.proofs, plot->proofs, sizeof shuffle.proofs);
    return shuffle_view(view, &shuffle);
}

struct question {
    struct plot *plot;
    size_t guard;
    bool answered, complied;
};

static bool take_answer(struct world *world, struct node *from, struct node *to,
                        Pb__Message *message)
{
    (void)from, (void)to;
    struct question *question = world->hooks.context;
    struct plot *plot = question->plot;
    int kind = message->kind_case;
    if (kind == PB__MESSAGE__KIND_SHUFFLED && message->shuffled->number == plot->number) {
        const Pb__ShuffleStep *step = message->shuffled->step;
        plot->lists[plot->steps] = blob_copy(step->list.data, step->list.len);
        plot->proofs[plot->steps++] = blob_copy(step->proof.data, step->proof.len);
    } else if (kind == PB__MESSAGE__KIND_SIGNATURE && message->signature->number == plot->number) {
        memcpy(plot->signatures[question->guard], message->signature->signature.data,
               SIGNATURE_SIZE);
    } else if (kind == PB__MESSAGE__KIND_FAILURE && message->failure->number == plot->number) {
        error_format(&plot->refusal, "%s", message->failure->reason);
    } else if (kind != PB__MESSAGE__KIND_CHECKED || message->checked->number != plot->number) {
        return true;
    }
    question->answered = true;
    question->complied = kind != PB__MESSAGE__KIND_FAILURE;
    return false;
}

static bool answered(struct world *world)
{
    return ((struct question *)world->hooks.context)->answered;
}

static bool ask(struct plot *plot, size_t guard, const Pb__Message *message)
{
    struct world *world = plot->world;
    struct question question = {plot, guard, false, false};
    world->hooks = (struct world_hooks){.message = take_answer, .context = &question};
    node_send(world->control, plot_guard(world, guard), message);
    world_run_until(world, answered, PATIENCE, "a guard's answer");
    world->hooks = (struct world_hooks){0};
    return question.complied;
}

static Pb__ShuffleRequest request_of(struct shuffle_view *view, struct plot *plot)
{
    Pb__ShuffleRequest request = PB__SHUFFLE_REQUEST__INIT;
    request.number = plot->number;
    request.shuffle = view_of(view, plot);
    return request;
}

bool plot_step(struct plot *plot)
{
    struct shuffle_view view;
    Pb__ShuffleRequest request = request_of(&view, plot);
    return ask(plot, plot->steps, MESSAGE(SHUFFLE, shuffle, &request));
}

bool plot_check(struct plot *plot, size_t guard)
{
    struct shuffle_view view;
    Pb__ShuffleRequest request = request_of(&view, plot);
    return ask(plot, guard, MESSAGE(CHECK, check, &request));
}

bool plot_sign(struct plot *plot, size_t guard)
{
    struct blob descriptor = record_pack(&plot->record);
    Pb__SignRequest request = PB__SIGN_REQUEST__INIT;
    request.number = plot->number;
    request.epoch = record_bytes(descriptor.data, descriptor.len);
    struct node *node = plot_guard(plot->world, guard);
    uint64_t before = node_counter(node, "epochs_signed");
    bool complied = ask(plot, guard, MESSAGE(SIGN, sign, &request));
    world_require(plot->world, node_counter(node, "epochs_signed") == before + complied);
    blob_clear(&descriptor);
    return complied;
}

void plot_require_refusal(const struct plot *plot, bool complied, const char *reason)
{
    if (complied || !strstr(plot->refusal.text, reason))
        world_fail(plot->world, "a guard should have said \"%s\", but %s", reason,
                   complied ? "complied" : plot->refusal.text);
}

void plot_own_step(struct plot *plot, const uint8_t *list)
{
    struct world *world = plot->world;
    struct shuffle_view view;
    const Pb__Shuffle *shuffle = view_of(&view, plot);
    struct chain *chain = chain_parse(shuffle, world->roster, NULL);
    world_require(world, chain);
    if (!list)
        list = plot->steps ? plot->lists[plot->steps - 1].data : chain->list;
    uint8_t context[HASH_SIZE];
    chain_hash(context, shuffle, plot->steps);
    size_t list_size = shuffle_list_size(plot->count), proof_size = shuffle_proof_size(plot->count);
    struct blob out = {mem_new(list_size, 1), list_size};
    struct blob proof = {mem_new(proof_size, 1), proof_size};
    world_require(world, shuffle_prove(context, plot->count, list, out.data, proof.data,
                                       &world->rng.rng, NULL));
    plot->lists[plot->steps] = out;
    plot->proofs[plot->steps++] = proof;
    chain_free(chain);
}

static void describe(struct plot *plot)
{
    struct world *world = plot->world;
    struct shuffle_view view;
    const Pb__Shuffle *shuffle = view_of(&view, plot);
    struct chain *chain = chain_parse(shuffle, world->roster, NULL);
    world_require(world, chain);
    chain_hash(plot->shuffle_id, shuffle, plot->steps);
    memcpy(plot->places, chain->places, plot->count * sizeof *plot->places);
    memcpy(plot->member_points, chain->member_points, plot->count * POINT_SIZE);
    memcpy(plot->guard_points, chain->guard_points, sizeof plot->guard_points);
    chain_free(chain);

    Pb__Descriptor *record = &plot->record;
    pb__descriptor__init(record);
    record->version = DESCRIPTOR_VERSION;
    record->roster_hash = record_bytes(world->roster->hash, HASH_SIZE);
    record->relay = record_bytes(world->control->identity.key, KEY_SIZE);
    record->shuffle_id = record_bytes(plot->shuffle_id, HASH_SIZE);
    record->list = shuffle->steps[plot->steps - 1]->list;
    record->members = plot->places;
    record->n_members = plot->count;
    record->member_points = record_bytes(plot->member_points, plot->count * POINT_SIZE);
    record->guard_points = record_bytes(plot->guard_points, plot->guards * POINT_SIZE);
    record->relay_point = record_bytes(plot->relay.point, POINT_SIZE);
    record->relay_proof = record_bytes(plot->relay_proof, KNOWLEDGE_PROOF_SIZE);
    plot_renumber(plot);
}

void plot_prepare(struct plot *plot)
{
    while (plot->steps < plot->guards)
        world_require(plot->world, plot_step(plot));
    for (size_t i = 0; i < plot->guards; i++)
        world_require(plot->world, plot_check(plot, i));
    describe(plot);
}

void plot_relay_key(struct plot *plot, const uint8_t base[POINT_SIZE])
{
    uint8_t context[HASH_SIZE];
    descriptor_proof_context(context, &plot->record);
    group_keypair(&plot->relay, base, &plot->world->rng.rng);
    knowledge_prove(plot->relay_proof, context, base, &plot->relay, &plot->world->rng.rng);
}

void plot_renumber(struct plot *plot)
{
    plot->record.sequence = ++plot->world->control->control->sequence;
    plot_relay_key(plot, plot->record.list.data);
}

void plot_leave_out(struct plot *plot, const struct node *member)
{
    size_t kept = 0;
    for (size_t i = 0; i < plot->record.n_members; i++) {
        if (plot_member(plot->world, plot->places[i]) == member)
            continue;
        memmove(plot->member_points[kept], plot->member_points[i], POINT_SIZE);
        plot->places[kept++] = plot->places[i];
    }
    plot->record.n_members = kept;
    plot->record.member_points.len = kept * POINT_SIZE;
}

void plot_collude(struct plot *plot, size_t guard)
{
    uint8_t id[HASH_SIZE];
    struct blob descriptor = record_pack(&plot->record);
    descriptor_id(id, record_bytes(descriptor.data, descriptor.len));
    sign_hash(plot->signatures[guard], &plot_guard(plot->world, guard)->identity, id);
    blob_clear(&descriptor);
}

void plot_collude_all(struct plot *plot)
{
    for (size_t i = 0; i < plot->guards; i++)
        plot_collude(plot, i);
}

bool plot_offer(struct plot *plot, struct node *client, size_t guards)
{
    static const uint8_t link_secret[KEY_SIZE];
    struct world *world = plot->world;
    struct blob descriptor = record_pack(&plot->record);
    Pb__Offer offer = PB__OFFER__INIT;
    offer.epoch = record_bytes(descriptor.data, descriptor.len);
    offer.signatures = record_bytes(plot->signatures, guards * SIGNATURE_SIZE);
    offer.link_secret = record_bytes(link_secret, KEY_SIZE);
    uint64_t refused = node_counter(client, "offers_refused");
    node_send(world->control, client, MESSAGE(OFFER, offer, &offer));
    world_run(world, 2 * world->options.lan_delay);

    uint8_t id[HASH_SIZE];
    descriptor_id(id, offer.epoch);
    blob_clear(&descriptor);
    const struct client_epoch *newest = client->client->offers[0];
    bool taken = newest && memcmp(newest->id, id, HASH_SIZE) == 0;
    world_require(world, node_counter(client, "offers_refused") == refused + !taken);
    return taken;
}

void plot_offer_refused(struct plot *plot, struct node *client, size_t guards, const char *reason)
{
    uint64_t alarms = node_counter(client, "alarms");
    bool taken = plot_offer(plot, client, guards);
    if (taken || node_counter(client, "alarms") != alarms + 1 ||
        !strstr(client->client->alarm.text, reason))
        world_fail(plot->world, "%s should have raised the alarm \"%s\", but %s", client->name,
                   reason, taken ? "took the epoch" : client->client->alarm.text);
}
