#include "tests/sim/blame/probe.h"

void court_copy(struct court *court, const struct court *held)
{
    if (!court_open(court, held->roster, record_bytes(held->epoch.data, held->epoch.len),
                    record_bytes(held->signatures.data, held->signatures.len), NULL))
        abort();
}

void summons_send(struct node *to, const struct subject *subject, enum step step,
                  ProtobufCBinaryData damaged, uint32_t bit, const struct statement *grounds,
                  size_t count)
{
    Pb__Signed views[PROBE_PARTIES_MAX], *pointers[PROBE_PARTIES_MAX];
    for (size_t i = 0; i < count; i++) {
        views[i] = statement_view(&grounds[i]);
        pointers[i] = &views[i];
    }
    Pb__Subject about = subject_view(subject);
    Pb__Summons summons = PB__SUMMONS__INIT;
    summons.subject = &about;
    summons.step = step;
    summons.damaged = damaged;
    summons.bit = bit;
    summons.grounds = pointers;
    summons.n_grounds = count;
    node_send(to->world->control, to, MESSAGE(SUMMONS, summons, &summons));
}

static bool overhear(struct world *world, struct node *from, struct node *to, Pb__Message *message)
{
    (void)from, (void)to;
    struct probe *probe = world->hooks.context;
    if (message->kind_case != PB__MESSAGE__KIND_TESTIMONY)
        return true;
    struct testimony testimony;
    world_require(world, testimony_open(&testimony, &probe->court, message->testimony));
    struct statement *said = &probe->said[testimony.step][testimony.party];
    blob_clear(&said->body);
    *said = statement_copy(message->testimony);
    probe->answers++;
    return false;
}

/* Once the first client's cell has a grant of its own, that round is the last to be polled. */
static bool muffle(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                   size_t *len)
{
    (void)to;
    struct probe *probe = world->hooks.context;
    struct frame_header header;
    if (from != world->clients || !cell_header(&header, frame, *len) || probe->muffled)
        return !probe->muffled || from != world->clients;
    const struct client_epoch *epoch = from->client->current;
    const struct grant_list *list = &epoch_past(epoch, header.round - epoch->pipeline)->grants;
    if (header.round <= probe->subject.round || !list->count)
        return true;
    probe->subject.round = header.round;
    probe->len = list->grants[0].size;
    probe->muffled = true;
    return false;
}

static bool stands_still(struct world *world)
{
    return ((struct probe *)world->hooks.context)->muffled;
}

void probe_move_on(struct probe *probe)
{
    probe->muffled = false;
    world_run_until(probe->world, stands_still, PATIENCE, "a grant");
    world_run(probe->world, 5 * MILLISECOND);
}

struct probe *probe_begin(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.watch_plaintext = true;
    options.control.timeout = MINUTE;
    struct probe *probe = mem_new(1, sizeof *probe);
    struct world *world = probe->world = attack_begin(seed, &options);
    world->control->dishonest = world->dataplane->dishonest = true;
    court_copy(&probe->court, &world->clients[0].client->current->court);
    probe->members = options.clients;
    probe->guards = options.guards;
    for (size_t i = 0; i < court_parties(&probe->court); i++)
        probe->parties[i] = world_find(world, court_party(&probe->court, i)->key);

    const struct client_epoch *epoch = world->clients[0].client->current;
    probe->subject =
        (struct subject){.field = FIELD_DATA, .slot = epoch->slot, .round = epoch->answered};
    memcpy(probe->subject.epoch_id, epoch->id, HASH_SIZE);
    memset(probe->damaged, 0xff, sizeof probe->damaged);
    world->hooks = (struct world_hooks){.message = overhear, .frame = muffle, .context = probe};
    app_start(world->clients, 20 * MILLISECOND, 1, 100);
    probe_move_on(probe);
    return probe;
}

void probe_end(struct probe *probe)
{
    for (size_t step = 0; step < COUNT_OF(probe->said); step++)
        for (size_t party = 0; party < PROBE_PARTIES_MAX; party++)
            blob_clear(&probe->said[step][party].body);
    court_close(&probe->court);
    world_free(probe->world);
    free(probe);
}

bool probe_ask(struct probe *probe, size_t party, enum step step, uint32_t bit,
               const struct statement *grounds, size_t count)
{
    struct node *node = probe->parties[party];
    uint64_t refused = node_counter(node, "summonses_refused");
    size_t answers = probe->answers;
    summons_send(node, &probe->subject, step, record_bytes(probe->damaged, probe->len), bit,
                 grounds, count);
    world_run(probe->world, 20 * MILLISECOND);
    world_require(probe->world,
                  probe->answers - answers + node_counter(node, "summonses_refused") - refused ==
                      1);
    return probe->answers > answers;
}

void probe_ballots(struct probe *probe)
{
    for (size_t i = 0; i < probe->members; i++)
        world_require(probe->world, probe_ask(probe, i, STEP_BALLOT, 0, NULL, 0));
}

uint32_t probe_shares(struct probe *probe)
{
    struct share share = {0};
    uint8_t products[GUARDS_MAX * POINT_SIZE];
    for (size_t i = 0; i < probe->guards; i++) {
        world_require(probe->world, probe_ask(probe, probe->members + i, STEP_SHARE, 0,
                                              probe->said[STEP_BALLOT], probe->members));
        struct testimony testimony = probe_read(probe, STEP_SHARE, probe->members + i);
        memcpy(&share, testimony.value, sizeof share);
        memcpy(products + i * POINT_SIZE, share.opened, POINT_SIZE);
    }
    uint64_t vote = ballot_tally(share.sum, products, probe->guards, 16 * probe->len);
    world_require(probe->world, vote);
    return (uint32_t)vote - 1;
}

void probe_reveals(struct probe *probe, uint32_t bit)
{
    for (size_t i = 0; i < probe->members; i++)
        world_require(probe->world,
                      probe_ask(probe, i, STEP_REVEAL, bit,
                                probe->said[STEP_SHARE] + probe->members, probe->guards));
}

size_t probe_party(const struct probe *probe, const struct node *node)
{
    return (size_t)court_find(&probe->court, node->identity.key);
}

struct testimony probe_read(const struct probe *probe, enum step step, size_t party)
{
    struct testimony testimony;
    Pb__Signed said = statement_view(&probe->said[step][party]);
    world_require(probe->world, testimony_open(&testimony, &probe->court, &said));
    return testimony;
}

void probe_forge(struct probe *probe, const struct testimony *testimony)
{
    struct node *node = probe->parties[testimony->party];
    struct statement *said = &probe->said[testimony->step][testimony->party];
    node->dishonest = true;
    blob_clear(&said->body);
    *said = testimony_sign(testimony, &node->identity);
}
