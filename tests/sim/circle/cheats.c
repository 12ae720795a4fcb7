/* Circles of five, whose last peer cheats, or whose last two do. Odd seeds are secured. */
#include "proto/crypto/xor.h"
#include "tests/sim/circle/scenario.h"

/* The honest end up together, having excluded all cheaters, and a message gets through. */
static void require_exclusion(struct net *net)
{
    uint32_t honest = net_honest(net);
    const struct post *post = net_post(net, 1, 300);
    await_arrival(net, post);
    await_company(net, honest);
    EACH_PEER (peer, honest)
        net_require(net->peers[peer].circle->excluded == (0x1f & ~honest));
    await_arrival(net, net_post(net, 0, 300));
}

static void scribble_and_lose(uint64_t seed, size_t cheaters,
                              void (*scribble)(struct circle *c, uint8_t *plain))
{
    struct net *net = five_formed(seed, cheaters);
    net->scribble = scribble;
    require_exclusion(net);
    net_require(counted(net, 0, CIRCLE_AUDITS) && !counted(net, 0, CIRCLE_DISPUTES));
    net_free(net);
}

static void noise_in_slots(struct circle *c, uint8_t *plain)
{
    if (c->company->use == STEP_RESERVE)
        rng_fill(c->host->rng, plain, c->company->table.columns * SLOT_SIZE);
}

static void bit_in_piece(struct circle *c, uint8_t *plain)
{
    if (c->company->use == STEP_COMPOUND)
        plain[rng_below(c->host->rng, 300)] ^= 1;
}

static void sign_slot(struct circle *c, uint8_t *plain, size_t column, size_t total)
{
    struct slot *slot = (struct slot *)plain + column;
    struct keypair pair;
    uint8_t context[HASH_SIZE];
    group_keypair(&pair, group_base, c->host->rng);
    memcpy(slot->key, pair.point, POINT_SIZE);
    bytes_store(slot->total, 4, total);
    letters_slot_context(c, context, slot, column + 1);
    knowledge_prove(slot->proof, context, group_base, &pair, c->host->rng);
}

static void every_slot(struct circle *c, uint8_t *plain)
{
    for (size_t i = 0; c->company->use == STEP_RESERVE && i < c->company->table.columns; i++)
        sign_slot(c, plain, i, CIRCLE_MESSAGE_MAX);
}

/* Two slots are too few to stand out. Each begins a long message, with a piece of zeros. */
static void two_slots(struct circle *c, uint8_t *plain)
{
    static const uint8_t zeros[PIECE_MAX];
    for (size_t i = 0; c->company->use == STEP_RESERVE && i < 2; i++) {
        hash_bytes(((struct slot *)plain)[i].digest, "circle piece", zeros, sizeof zeros);
        sign_slot(c, plain, i, CIRCLE_MESSAGE_MAX);
    }
}

static void crowds_the_others(uint64_t seed)
{
    struct net *net = five_formed(seed, 1);
    net->scribble = two_slots;
    await_arrival(net, net_post(net, 2, 6 * PIECE_MAX));
    require_exclusion(net);
    net_free(net);
}

static void jams_slots(uint64_t seed)
{
    scribble_and_lose(seed, 1 + seed / 2 % 2, noise_in_slots);
}

static void jams_pieces(uint64_t seed)
{
    scribble_and_lose(seed, 1, bit_in_piece);
}

static void takes_every_slot(uint64_t seed)
{
    scribble_and_lose(seed, 1, every_slot);
}

static void commits_to_false_pads(uint64_t seed)
{
    struct net *net = five_formed(seed, 1);
    net->false_pads = true;
    require_exclusion(net);
    net_require(counted(net, 0, CIRCLE_DISPUTES) == 1);
    net_free(net);
}

/* A length beyond the limit spoils its slot, and a false digest its own piece: nothing more. */
static void one_bad_slot(struct circle *c, uint8_t *plain)
{
    if (c->company->use != STEP_RESERVE)
        return;
    c->company->column = 1;
    sign_slot(c, plain, 0, c->company->round % 2 ? UINT32_MAX : CIRCLE_MESSAGE_MAX);
}

static void asks_for_too_much(uint64_t seed)
{
    struct net *net = five_formed(seed, 1);
    net->scribble = one_bad_slot;
    uint64_t before = net->peers[0].bytes, steps = counted(net, 0, CIRCLE_STEPS);
    for (size_t i = 0; i < 3; i++)
        await_arrival(net, net_post(net, i, 300));
    steps = counted(net, 0, CIRCLE_STEPS) - steps;
    net_require(net->peers[0].bytes - before < steps * 4 * PIECE_MAX / 2);
    net_free(net);
}

static void noise_while_fast(struct circle *c, uint8_t *plain)
{
    if (!c->company->secured && !counter_get(&c->counters[CIRCLE_FALLBACKS]))
        noise_in_slots(c, plain);
}

static void jams_then_hides(uint64_t seed)
{
    struct net *net = five_formed(seed * 2, 1);
    net->scribble = noise_while_fast;
    await_arrival(net, net_post(net, 2, 300));
    net_require(circle_status(net->peers[0].circle).secured);
    net_await(net, !circle_status(net->peers[0].circle).secured);
    net_require(counted(net, 0, CIRCLE_COMPANIES) == 1);
    net_free(net);
}

static enum step_kind aimed_at;

static uint64_t fork_step(struct net_peer *from, size_t to, struct blob message)
{
    if (own_step(from, message) && from->circle->company->kind == aimed_at && to % 2) {
        message.data[message.len - (aimed_at == STEP_KNOCK ? 1 : 2)] ^= 1;
        net_reseal(from, message);
    }
    return 0;
}

static void tells_peers_apart(uint64_t seed)
{
    static const enum step_kind kinds[] = {STEP_KNOCK, STEP_PLEDGE, STEP_RESERVE, STEP_COMPOUND};
    for (size_t i = 0; i < 2; i++) {
        struct net *net = five_formed(seed, 1);
        aimed_at = kinds[2 * i + seed % 2];
        net->tamper = fork_step;
        require_exclusion(net);
        net_free(net);
    }
}

static uint64_t change_share(struct net_peer *from, size_t to, struct blob message)
{
    (void)to;
    return fork_step(from, 1, message);
}

static void breaks_its_pledge(uint64_t seed)
{
    struct net *net = five_formed(seed * 2 + 1, 1);
    aimed_at = STEP_RESERVE;
    net->tamper = change_share;
    await_arrival(net, net_post(net, 0, 300));
    net_require(counted(net, 0, CIRCLE_BAD_BODY) && !counted(net, 0, CIRCLE_SPOILED_SLOTS));
    net_free(net);
}

/* If pads did not depend on the transcript, the two halves' shares would still add up. */
static void learns_nothing_from_halves(uint64_t seed)
{
    struct net *net = net_new(seed, 5);
    memset(net->latency, 0, sizeof net->latency);
    net->cheaters = 1;
    net_form(net);
    for (size_t i = 0; i < 25; i++)
        net->latency[i / 5][i % 5] = 10 * MILLISECOND;
    aimed_at = STEP_KNOCK;
    net_post(net, 1, 20);
    net->tamper = fork_step;
    uint8_t sum[10 * SLOT_SIZE] = {0};
    uint32_t added = 0;
    for (; added != 0x1f; net_step(net)) {
        const struct company *company = net->acting->circle->company;
        net_require(net->now < HOUR + NET_TIMEOUT);
        if (!company || company->kind != STEP_RESERVE || added & PEER(net->acting->place))
            continue;
        added |= PEER(net->acting->place);
        xor_into(sum, company->share.data, sizeof sum);
    }
    for (size_t i = 0; i < 10; i++)
        net_require(!sodium_is_zero(sum + i * SLOT_SIZE, SLOT_SIZE));
    net_free(net);
}

static uint64_t shun_the_first(struct net_peer *from, size_t to, struct blob message)
{
    return message.data[0] == SAY_STEP && to == 0 && from ? NEVER : 0;
}

static void ignores_and_accuses_one(uint64_t seed)
{
    struct net *net = net_new(seed, 5);
    net->cheaters = 2;
    net->tamper = shun_the_first;
    for (size_t i = 0; i < 5; i++)
        net_start(net, i);
    net->peers[3].circle->excluded = net->peers[4].circle->excluded = PEER(0);
    await_company(net, 0x1f);
    await_arrival(net, net_post(net, 0, 300));
    net_require(counted(net, 0, CIRCLE_COMPANIES) == 1);
    net_free(net);
}

static uint64_t withhold(struct net_peer *from, size_t to, struct blob message)
{
    (void)to;
    return own_step(from, message) && from->circle->company->kind == STEP_RESERVE ? NEVER : 0;
}

/* Only peer 1 gets it, so late that some have given up and some have not. */
static uint64_t dawdle(struct net_peer *from, size_t to, struct blob message)
{
    if (!withhold(from, to, message))
        return 0;
    return to == 1 ? NET_TIMEOUT - rng_below(&from->net->stream.rng, 120 * MILLISECOND) : NEVER;
}

static void stalls(uint64_t seed)
{
    struct net *net = five_formed(seed, 1);
    net->tamper = seed / 2 % 2 ? withhold : dawdle;
    for (size_t i = 0; i < 3; i++)
        await_arrival(net, net_post(net, i, 300));
    net_free(net);
}

/* It gives each peer another offer, and so another idea of the company. */
static uint64_t fork_offer(struct net_peer *from, size_t to, struct blob message)
{
    struct offer *offer = (void *)(message.data + 1);
    if (message.data[0] != SAY_OFFER || offer->author != from->place)
        return 0;
    uint8_t digest[HASH_SIZE];
    offer->last[0] = (uint8_t)(to + 1);
    circle_digest(from->circle, digest, SAY_OFFER, offer, sizeof *offer);
    sign_hash(offer->signature, &from->identity, digest);
    return 0;
}

/* It offers peer 1's key, with peer 1's proof. */
static uint64_t copy_key(struct net_peer *from, size_t to, struct blob message)
{
    struct offer *offer = (void *)(message.data + 1);
    if (message.data[0] == SAY_OFFER && offer->author == from->place)
        memcpy(offer->key, from->net->peers[1].circle->seats[1].offer.key,
               POINT_SIZE + KNOWLEDGE_PROOF_SIZE);
    return fork_offer(from, to, message);
}

static void offers_falsely(uint64_t seed)
{
    for (size_t i = 0; i < 2; i++) {
        struct net *net = net_new(seed, 5);
        net->cheaters = 1;
        net->tamper = i ? copy_key : fork_offer;
        for (size_t j = 0; j < 5; j++)
            net_start(net, j);
        await_company(net, 0xf);
        await_arrival(net, net_post(net, 0, 300));
        net_require(!i || !net->peers[0].circle->seats[CHEATER].offers);
        net_free(net);
    }
}

/* As the last to speak, it cancels what the others said, so that the circle seems idle. */
static uint64_t erase(struct net_peer *from, size_t to, struct blob message)
{
    const struct company *company = from->circle->company;
    if (!own_step(from, message) || company->kind != aimed_at || company->secured)
        return 0;
    (void)to;
    return NEVER;
}

static void erases_the_others(uint64_t seed)
{
    struct net *net = five_formed(seed * 2, 1);
    net_run(net, net->terms.interval / 2);
    /* Else it would sign twice for the step under way. */
    net_await(net, !net->peers[CHEATER].circle->company->spoken);
    aimed_at = seed % 2 ? STEP_RESERVE : STEP_KNOCK;
    net->tamper = erase;
    const struct post *post = net_post(net, 0, 20);
    struct net_peer *cheater = &net->peers[CHEATER];
    uint64_t erased = 0, last = 0;
    for (; !post->finished; net_step(net)) {
        struct company *company = cheater->circle->company;
        net_require(company && net->now < HOUR + 4 * NET_TIMEOUT);
        if (company->kind != aimed_at || company->secured || company->now.heard != 0x1f ||
            company->now.number == last)
            continue;
        last = company->now.number;
        struct blob own = company->now.said[CHEATER];
        uint8_t *share = own.data + BODY_OFFSET;
        memset(share, 0, company->share.len);
        EACH_PEER (peer, 0xf)
            xor_into(share, body_of(company->now.said[peer]), company->share.len);
        net_reseal(cheater, own);
        EACH_PEER (peer, 0xf)
            net_inject(net, CHEATER, peer, own.data, own.len);
        erased++;
    }
    net_require(erased > 10 && post->delivered == 0x1f);
    net_require(counted(net, 0, CIRCLE_FALLBACKS) == seed % 2);
    net_free(net);
}

const struct circle_scenario cheat_scenarios[] = {
    {"jams-slots", jams_slots},
    {"jams-pieces", jams_pieces},
    {"every-slot", takes_every_slot},
    {"crowds", crowds_the_others},
    {"broken-pledge", breaks_its_pledge},
    {"false-pads", commits_to_false_pads},
    {"too-much", asks_for_too_much},
    {"hides", jams_then_hides},
    {"fork", tells_peers_apart},
    {"halves", learns_nothing_from_halves},
    {"accuses", ignores_and_accuses_one},
    {"stalls", stalls},
    {"false-offers", offers_falsely},
    {"erases", erases_the_others},
    {"frames", frames_a_peer},
    {"last-step", splits_the_last_step},
    {"mark", leaves_a_mark},
    {0},
};
