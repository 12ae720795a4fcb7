/* The relay ends an epoch with a packet in the log's unconfirmed tail, which some members do not
 * get, and watches for the reply. Void epochs may lie between that one and the next real one. */
#include "tests/sim/attacks/attack.h"

#define OTHER_HASH "the relay names another log than it sent here"

enum lie {
    LATE,       /* none: the others get the tail when they ask */
    WITHHELD,   /* they never do */
    CHANGED,    /* theirs lacks the packet */
    TWO_ENDS,   /* they are told that the log ended before the tail */
    WRONG_HASH, /* all are told a hash that nobody has */
    CUT_OFF,    /* all are told that those without the tail do not continue */
    CUT_ASIDE,  /* only they are told so */
};

struct tail {
    enum lie lie;
    unsigned deceived, given; /* a bit for each client; `given` the true tail so far */
    struct bait bait;
    uint64_t old, next;  /* sequence numbers; any between them are of void epochs */
    uint64_t from_round; /* of the old log */
    bool patient;        /* control waits for those who do not answer */
};

static bool is_deceived(const struct tail *tail, const struct node *node)
{
    return tail->deceived >> node->index & 1;
}

static size_t place_in(const struct relay_epoch *epoch, const struct node *client)
{
    size_t place = 0;
    while (place < epoch->member_count &&
           memcmp(epoch->identities + place * KEY_SIZE, client->identity.key, KEY_SIZE) != 0)
        place++;
    return place;
}

static struct log_start read_start(struct world *world, const struct poll_edit *edit)
{
    struct log_start start;
    world_require(world, log_start_parse(&start, &edit->body, edit->epoch->member_count));
    return start;
}

/* A first poll holds no other entry. A lie that is told to all goes into the relay's own log. */
static void write_start(struct poll_edit *edit, const struct log_start *start, bool to_all)
{
    edit->entries.len = 0;
    log_start_write(&edit->entries, start, edit->epoch->member_count);
    if (!to_all || edit->epoch->polled != 1)
        return;
    uint8_t bytes[POLL_BODY_MAX], digest[HASH_SIZE];
    struct poll_body body = edit->body;
    body.entries = edit->bytes;
    body.entries_len = edit->entries.len;
    log_digest_body(digest, bytes, poll_body_write(bytes, &body));
    memcpy(edit->epoch->log_hash, edit->epoch->id, HASH_SIZE);
    log_hash_advance(edit->epoch->log_hash, digest);
}

static void misname(const struct tail *tail, struct poll_edit *edit, struct node *to)
{
    struct log_start start = read_start(to->world, edit);
    if (tail->lie == TWO_ENDS && is_deceived(tail, to) && to->client->current) {
        const struct log_mark *heard = &to->client->current->head;
        start.rounds = heard->rounds;
        start.decoded = MIN(start.decoded, start.rounds);
        memcpy(start.hash, heard->hash, HASH_SIZE);
    }
    start.hash[0] ^= tail->lie == WRONG_HASH;
    bool cut = tail->lie == CUT_OFF || (tail->lie == CUT_ASIDE && is_deceived(tail, to));
    EACH_CLIENT (to->world, client) {
        size_t place = place_in(edit->epoch, client);
        if (cut && is_deceived(tail, client))
            start.continuing[place / 8] &= (uint8_t) ~(1U << place % 8);
    }
    write_start(edit, &start, tail->lie == WRONG_HASH || tail->lie == CUT_OFF);
}

/* No application sent these bytes, so the run fails if they are ever delivered. */
static void plant_packet(struct poll_edit *edit, const struct node *victim)
{
    static const uint8_t packet[32];
    struct downstream_keys keys;
    keys_downstream(&keys, victim->client->persona->chain.key, edit->epoch->id);
    struct log_place place = {edit->header.round, 0, edit->entries.len};
    packet_seal(entry_claim(&edit->entries, ENTRY_PACKET, sizeof packet + PACKET_OVERHEAD), &keys,
                place, packet, sizeof packet);
}

static bool steer_old(struct tail *tail, struct poll_edit *edit, const struct node *to)
{
    if (tail->from_round == NEVER && poll_edit_has_packet(edit))
        tail->from_round = edit->header.round;
    if (edit->header.round < tail->from_round || !is_deceived(tail, to))
        return true;
    if (tail->lie == CHANGED)
        poll_edit_remove_packets(edit);
    return tail->lie == CHANGED || tail->lie == WRONG_HASH ||
           (tail->lie == LATE && to->world->dataplane->relay->current->sequence >= tail->next);
}

static bool steer(struct world *world, struct node *from, struct node *to, uint8_t *frame,
                  size_t *len)
{
    (void)from;
    struct tail *tail = world->hooks.context;
    struct frame_header header;
    if (cell_header(&header, frame, *len))
        return header.epoch == tail->old ? header.round < tail->from_round
                                         : header.epoch >= tail->next;
    struct poll_edit edit;
    if (!poll_edit_open(&edit, to, frame, *len))
        return true;
    if (header.epoch == tail->old && !steer_old(tail, &edit, to))
        return false;
    if (header.epoch == tail->old && poll_edit_has_packet(&edit) && tail->lie != WRONG_HASH) {
        tail->given |= 1U << to->index;
        tail->bait.heard = (size_t)__builtin_popcount(tail->given);
    }
    if (header.epoch > tail->old && header.epoch < tail->next && to == tail->bait.victim)
        plant_packet(&edit, to);
    if (header.epoch == tail->next && header.round == 0)
        misname(tail, &edit, to);
    poll_edit_close(&edit, frame, len);
    return true;
}

static bool wait_for_stalled(struct world *world, struct node *from, struct node *to,
                             Pb__Message *message)
{
    (void)from, (void)to;
    const struct tail *tail = world->hooks.context;
    return message->kind_case != PB__MESSAGE__KIND_STALLED ||
           message->stalled->sequence >= tail->next + tail->patient;
}

static void watch_bait(struct world *world)
{
    bait_watch(&((struct tail *)world->hooks.context)->bait);
}

static bool tail_begun(struct world *world)
{
    return ((struct tail *)world->hooks.context)->from_round != NEVER;
}

static bool bait_taken(struct world *world)
{
    return ((struct tail *)world->hooks.context)->bait.taken;
}

static const char *alarm_for(const struct tail *tail, const struct node *client)
{
    if (tail->lie == WRONG_HASH)
        return OTHER_HASH;
    if (tail->lie == TWO_ENDS || tail->lie == CUT_ASIDE)
        return "a wrong aggregate";
    if (tail->lie == LATE || !is_deceived(tail, client))
        return NULL;
    if (tail->lie == WITHHELD)
        return tail->patient ? "withholds the end of the old log" : "thrown out";
    return tail->lie == CHANGED ? OTHER_HASH : "an epoch went on without it";
}

static void mount(uint64_t seed, enum lie lie)
{
    struct world_options options = attack_options(seed);
    options.guards = 1;
    options.guard_delay = MILLISECOND;
    options.jitter = seed % 3 * options.lan_delay;
    options.duplication = seed % 3 * 20;
    struct world *world = attack_world(seed, &options);
    /* One that insists on everyone's company must never deliver the packet at all. */
    bool strict = world_draw(world, 4) == 0;
    world->clients[0].settings.min_anonymity = strict ? 4 : 2;
    attack_start(world);
    world->dataplane->dishonest = true;

    struct tail tail = {.lie = lie,
                        .deceived = (1 + world_draw(world, 7)) << 1,
                        .old = world->dataplane->relay->current->sequence,
                        .from_round = NEVER,
                        .patient = lie != WITHHELD || world_draw(world, 2)};
    tail.next = tail.old + 1 + world_draw(world, 3);
    tail.bait.victim = &world->clients[0];
    world->hooks = (struct world_hooks){
        .message = wait_for_stalled, .frame = steer, .after_step = watch_bait, .context = &tail};
    attack_send_one(tail.bait.victim);
    world_run_until(world, tail_begun, PATIENCE, "the packet");
    while (world->dataplane->relay->current->sequence < tail.next) {
        world_require(world, !tail.bait.taken);
        attack_switch(world);
    }

    EACH_CLIENT (world, client)
        if (alarm_for(&tail, client))
            attack_await_note(client, alarm_for(&tail, client));
    if (lie == LATE) {
        world_run_until(world, bait_taken, PATIENCE, "the tail's packet");
        EACH_CLIENT (world, client)
            attack_require_unharmed(client);
    }
    world_run(world, 50 * MILLISECOND);
    attack_recover(world);
    world_require(world, lie == LATE || !strict || !tail.bait.taken);
    attack_end(world);
}

static void tail_late(uint64_t seed)
{
    mount(seed, LATE);
}

static void tail_withheld(uint64_t seed)
{
    mount(seed, WITHHELD);
}

static void tail_changed(uint64_t seed)
{
    mount(seed, CHANGED);
}

static void tail_misnamed(uint64_t seed)
{
    mount(seed, seed % 2 ? TWO_ENDS : WRONG_HASH);
}

static void tail_cut_off(uint64_t seed)
{
    mount(seed, seed % 2 ? CUT_OFF : CUT_ASIDE);
}

static bool claim_continuing(struct world *world, struct node *from, struct node *to,
                             uint8_t *frame, size_t *len)
{
    const struct node *newcomer = world->hooks.context;
    struct frame_header header;
    struct poll_edit edit;
    if (from == newcomer && cell_header(&header, frame, *len))
        world_fail(world, "%s answers as if it had heard the old log", from->name);
    if (!poll_edit_open(&edit, to, frame, *len) || edit.header.round != 0)
        return true;
    struct log_start start = read_start(world, &edit);
    bit_set(start.continuing, place_in(edit.epoch, newcomer));
    write_start(&edit, &start, true);
    poll_edit_close(&edit, frame, len);
    return true;
}

/* A member that has started anew, and so has dropped its connections, would count as company. */
static void false_continuing(uint64_t seed)
{
    struct world_options options = attack_options(seed);
    options.guards = 1;
    struct world *world = attack_begin(seed, &options);
    struct node *newcomer = &world->clients[3];
    scenario_load(&world->clients[0]);
    world_run(world, 50 * MILLISECOND);
    node_kill(newcomer);
    world_run(world, world_draw(world, 400 * MILLISECOND));
    node_start(newcomer);
    world->dataplane->dishonest = true;
    world->hooks = (struct world_hooks){.frame = claim_continuing, .context = newcomer};
    attack_await_note(newcomer, "it follows another log");
    world->hooks.frame = NULL;
    attack_recover(world);
    world_require(world, node_client_status(&world->clients[0]).anonymity_set == 3);
    attack_require_unharmed(&world->clients[0]);
    attack_end(world);
}

const struct scenario tail_attacks[] = {
    {"tail-late", "some get the log's tail late, and nobody delivers it before", tail_late},
    {"tail-withheld", "the relay gives the tail to some members only", tail_withheld},
    {"tail-changed", "the relay gives some members another tail", tail_changed},
    {"tail-misnamed", "the relay names a wrong end of the log, to some or all", tail_misnamed},
    {"tail-cut-off", "the relay says that those without the tail do not continue", tail_cut_off},
    {"false-continuing", "the relay says that a newcomer continues", false_continuing},
    {0},
};
