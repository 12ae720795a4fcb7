/* A party that runs takes a sequence of messages, over the link of a peer that is welcome, or over
 * a new one on which nothing has been said. An input is the receiver, the sender, whether the link
 * is new, and then messages, each after its length. The seeds are a true run's messages. */
#include "proto/base/bytes.h"
#include "proto/roles/control/standing.h"
#include "tests/fuzz/live.h"
#include "tests/sim/attacks/attack.h"
#include "tests/sim/inner.h"

#define INPUT_MAX 8192

static struct world *world;

static void put_message(struct writer *w, const Pb__Message *message)
{
    struct blob packed = record_pack(message);
    writer_uint(w, 2, packed.len);
    writer_put(w, packed.data, packed.len);
    blob_clear(&packed);
}

/* One seed for each kind of message between two roles, and one for each link's whole story. */
static bool record(struct world *recorded, struct node *from, struct node *to, Pb__Message *message)
{
    static bool seen[ROLE_CLIENT + 1][ROLE_CLIENT + 1][256];
    struct writer *story =
        &((struct writer(*)[ROLE_CLIENT + 1]) recorded->hooks.context)[to->role][from->role];
    if (from->index || to->index || message->kind_case == PB__MESSAGE__KIND_PAD_CHUNK)
        return true;
    uint8_t bytes[INPUT_MAX] = {(uint8_t)(to - recorded->nodes), (uint8_t)(from - recorded->nodes)};
    if (!story->len)
        writer_put(story, (uint8_t[]){bytes[0], bytes[1], true}, 3);
    put_message(story, message);

    struct writer w = writer_of(bytes, sizeof bytes);
    writer_claim(&w, 3);
    put_message(&w, message);
    bool *known = &seen[to->role][from->role][message->kind_case % 256];
    if (!*known)
        fuzz_seed(bytes, w.len);
    *known = true;
    return true;
}

/* The last client jams a request, and then the second spoils a tag, so that blame runs. */
static bool jam(struct world *jammed, struct node *from, struct node *to, uint8_t *frame,
                size_t *len)
{
    (void)to;
    const struct client_epoch *victim = jammed->clients[0].client->current;
    if (from == &jammed->clients[2] && jammed->control->verdicts == 0)
        cell_tamper(from, frame, *len, victim->members * AGREEMENT_TAG_SIZE + victim->slot, 1);
    if (from == &jammed->clients[1] && jammed->control->verdicts == 1)
        cell_tamper(from, frame, *len, victim->place * AGREEMENT_TAG_SIZE, 1);
    return true;
}

static bool both_blamed(struct world *jammed)
{
    return jammed->control->verdicts >= 2;
}

/* A relay with no partner sends none of these. */
static void seed_sharing(struct node *from, struct node *to)
{
    const struct sanction sanction = {.until_s = 1};
    struct statement standing = standing_sign(
        &world->control->identity, world->clients[0].identity.key, &sanction, (struct blob){0});
    Pb__Signed view = statement_view(&standing);
    Pb__Message messages[] = {PB__MESSAGE__INIT, PB__MESSAGE__INIT, PB__MESSAGE__INIT};
    messages[0].kind_case = PB__MESSAGE__KIND_STANDING;
    messages[0].standing = &view;
    messages[1].kind_case = PB__MESSAGE__KIND_RECEIPT;
    messages[1].receipt = 1;
    messages[2].kind_case = PB__MESSAGE__KIND_RETELL;
    messages[2].retell = &(Pb__Empty)PB__EMPTY__INIT;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        record(world, from, to, &messages[i]);
    blob_clear(&standing.body);
}

void fuzz_start(void)
{
    static uint8_t bytes[ROLE_CLIENT + 1][ROLE_CLIENT + 1][INPUT_MAX];
    struct writer stories[ROLE_CLIENT + 1][ROLE_CLIENT + 1];
    for (size_t to = 0; to <= ROLE_CLIENT; to++)
        for (size_t from = 0; from <= ROLE_CLIENT; from++)
            stories[to][from] = writer_of(bytes[to][from], INPUT_MAX);
    world = live_begin((struct world_hooks){.message = record, .context = stories});
    world->hooks.frame = jam;
    world_run_until(world, both_blamed, PATIENCE, "two verdicts");
    fuzz_require(control_load_roster(world->control->control, world_next_roster(world, 3, 2),
                                     world_moment(world), NULL));
    client_leave(world->clients[0].client, world_moment(world));
    world_run(world, 200 * MILLISECOND);
    seed_sharing(world->control, &world->guards[0]);
    seed_sharing(&world->guards[0], world->control);
    for (size_t to = 0; to <= ROLE_CLIENT; to++)
        for (size_t from = 0; from <= ROLE_CLIENT; from++)
            if (stories[to][from].len)
                fuzz_seed(bytes[to][from], stories[to][from].len);
    world = live_begin((struct world_hooks){0});
}

static struct end *welcome_end(const struct node *to, const struct node *from)
{
    for (struct end *end = world->ends; end; end = end->next)
        if (end->node == to && end->other->node == from && end->up && !end->closed)
            return end;
    return NULL;
}

/* Of the kind that a host would make for this pair. The far end is closed, and takes nothing. */
static struct end *new_end(struct node *to, struct node *from)
{
    bool local = to->role <= ROLE_DATAPLANE && from->role <= ROLE_DATAPLANE;
    bool accepted =
        to->role == ROLE_GUARD || (to->role == ROLE_CONTROL && from->role != ROLE_GUARD);
    struct end *near = mem_new(1, sizeof *near), *far = mem_new(1, sizeof *far);
    *far = (struct end){.node = from, .other = near, .next = world->ends, .closed = true};
    *near = (struct end){.link.kind = local      ? LINK_LOCAL
                                      : accepted ? LINK_ACCEPTED
                                                 : LINK_DIALLED,
                         .node = to,
                         .other = far,
                         .next = far,
                         .up = true};
    memcpy(near->link.key, from->identity.key, KEY_SIZE);
    world->ends = near;
    to->party->link_up(to->party, &near->link, world_moment(world));
    return near;
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    if (live_worn(300))
        world = live_begin((struct world_hooks){0});
    struct reader input = reader_of(bytes, len);
    struct node *to = &world->nodes[reader_uint(&input, 1) % world->node_count];
    struct node *from = &world->nodes[reader_uint(&input, 1) % world->node_count];
    bool fresh = reader_uint(&input, 1) % 2;
    struct end *end = fresh ? new_end(to, from) : welcome_end(to, from);
    while (end && !end->closed && input.left) {
        size_t size = reader_uint(&input, 2);
        size = MIN(size, input.left);
        if (!size)
            continue;
        uint8_t *exact = mem_copy(reader_take(&input, size), size);
        to->party->receive(to->party, &end->link, exact, size, world_moment(world));
        free(exact);
        node_poke(to);
        world_run(world, MILLISECOND);
    }
    if (fresh)
        to->host.close(&to->host, &end->link);
    world_run(world, MILLISECOND);
}
