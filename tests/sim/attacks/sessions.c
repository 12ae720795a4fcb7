/* An insider enters keys that would mark its victim's slot, or control enters members that are
 * none. Each session is tried on control, and on the guards by a control that lets it through. */
#include "tests/sim/attacks/plot.h"

#define NO_PROOF "lacks a good proof"
#define REPEATED "a session key is repeated"

/* A session in the making. Its keys are proven with whatever secrets stand beside them. */
struct forgery {
    struct world *world;
    const struct session *victim;
    struct identity claimed, signer;
    struct keypair dh, shuffle;
    const Pb__Session *borrowed; /* whose proof for the shuffle key to use, or NULL */
    Pb__Session *victim_record;
};

static struct statement seal(struct forgery *forgery)
{
    struct rng *rng = &forgery->world->rng.rng;
    uint8_t context[HASH_SIZE], proofs[2][KNOWLEDGE_PROOF_SIZE];
    session_proof_context(context, forgery->claimed.key, "dh");
    knowledge_prove(proofs[0], context, group_base, &forgery->dh, rng);
    session_proof_context(context, forgery->claimed.key, "shuffle");
    knowledge_prove(proofs[1], context, group_base, &forgery->shuffle, rng);

    Pb__Session record = PB__SESSION__INIT;
    record.identity = record_bytes(forgery->claimed.key, KEY_SIZE);
    record.dh_point = record_bytes(forgery->dh.point, POINT_SIZE);
    record.dh_proof = record_bytes(proofs[0], KNOWLEDGE_PROOF_SIZE);
    record.shuffle_point = record_bytes(forgery->shuffle.point, POINT_SIZE);
    record.shuffle_proof = forgery->borrowed ? forgery->borrowed->shuffle_proof
                                             : record_bytes(proofs[1], KNOWLEDGE_PROOF_SIZE);
    return statement_sign(&record, session_label(SESSION_MEMBER), &forgery->signer);
}

static void multiple_of_shuffle_key(struct forgery *forgery)
{
    group_keypair(&forgery->shuffle, forgery->victim->shuffle.point, &forgery->world->rng.rng);
}

static void multiple_of_dh_key(struct forgery *forgery)
{
    group_keypair(&forgery->dh, forgery->victim->dh.point, &forgery->world->rng.rng);
}

static void copy_with_its_proof(struct forgery *forgery)
{
    memcpy(forgery->shuffle.point, forgery->victim->shuffle.point, POINT_SIZE);
    forgery->borrowed = forgery->victim_record;
}

/* The secret zero gives a proof whose equation holds. */
static void identity_as_dh_key(struct forgery *forgery)
{
    forgery->dh = (struct keypair){0};
}

static void identity_as_shuffle_key(struct forgery *forgery)
{
    forgery->shuffle = (struct keypair){0};
}

static void accomplices_key(struct forgery *forgery)
{
    forgery->shuffle = forgery->victim->shuffle;
}

static void one_key_twice(struct forgery *forgery)
{
    forgery->dh = forgery->shuffle;
}

static void base_as_key(struct forgery *forgery)
{
    forgery->shuffle = (struct keypair){.secret = {1}};
    memcpy(forgery->shuffle.point, group_base, POINT_SIZE);
}

static void member_twice(struct forgery *forgery)
{
    forgery->claimed = forgery->signer = plot_member(forgery->world, 0)->identity;
}

static void stranger(struct forgery *forgery)
{
    forgery->claimed = forgery->signer = forgery->world->authority;
}

static void signed_by_relay(struct forgery *forgery)
{
    forgery->signer = forgery->world->control->identity;
}

struct flaw {
    void (*make)(struct forgery *forgery);
    const char *control_says, *guard_says;
};

/* The victim is the first on the roster. */
static struct statement forge(const struct flaw *flaw, struct node *insider)
{
    struct world *world = insider->world;
    struct forgery forgery = {.world = world,
                              .victim = plot_member(world, 0)->client->sessions[0]->session,
                              .claimed = insider->identity,
                              .signer = insider->identity};
    const struct blob *body = &forgery.victim->statement.body;
    forgery.victim_record = record_unpack(&pb__session__descriptor, body->data, body->len);
    group_keypair(&forgery.dh, group_base, &world->rng.rng);
    group_keypair(&forgery.shuffle, group_base, &world->rng.rng);
    if (flaw)
        flaw->make(&forgery);
    struct statement statement = seal(&forgery);
    record_free(forgery.victim_record);
    return statement;
}

/* Returns whether every guard passed the shuffle. */
static bool try_on_guards(struct world *world, const struct flaw *flaw, size_t place)
{
    struct statement forged = forge(flaw, plot_member(world, place));
    struct plot *plot = plot_new(world);
    plot->sessions[place] = statement_view(&forged);
    bool passed = true;
    while (passed && plot->steps < plot->guards)
        passed = plot_step(plot);
    for (size_t i = 0; i < plot->steps; i++) {
        passed = plot_check(plot, i);
        if (flaw)
            plot_require_refusal(plot, passed, flaw->guard_says);
    }
    if (flaw)
        plot_require_refusal(plot, passed, flaw->guard_says);
    plot_free(plot);
    blob_clear(&forged.body);
    return passed;
}

static void try_on_control(struct world *world, const struct flaw *flaw, struct node *insider)
{
    struct statement forged = forge(flaw, insider);
    Pb__Signed session = statement_view(&forged);
    Pb__Join join = PB__JOIN__INIT;
    join.session = &session;
    join.instance = insider->client->instance;
    attack_forget_notes();
    node_send(insider, world->control, MESSAGE(JOIN, join, &join));
    attack_await_note(insider, flaw->control_says);
    world_require(world, node_counter(world->control, "session_renewals") == 0);
    world_run(world, 100 * MILLISECOND);
    blob_clear(&forged.body);
}

static void try_all(uint64_t seed, const struct flaw *flaws, size_t count)
{
    struct world_options options = attack_options(seed);
    options.guards = 1 + seed % 3;
    struct world *world = attack_begin(seed, &options);
    size_t place = 1 + world_draw(world, (uint32_t)options.clients - 1);
    plot_member(world, place)->dishonest = true;
    world_require(world, try_on_guards(world, NULL, place));
    for (size_t i = 0; i < count; i++) {
        try_on_guards(world, &flaws[i], place);
        try_on_control(world, &flaws[i], plot_member(world, place));
    }
    world_require(world, node_counter(world->control, "guard_failures") == 0);
    attack_require_unharmed(plot_member(world, 0));
    attack_end(world);
}

static void key_multiple(uint64_t seed)
{
    static const struct flaw flaws[] = {{multiple_of_shuffle_key, NO_PROOF, NO_PROOF},
                                        {multiple_of_dh_key, NO_PROOF, NO_PROOF},
                                        {copy_with_its_proof, NO_PROOF, REPEATED}};
    try_all(seed, flaws, COUNT_OF(flaws));
}

static void key_identity(uint64_t seed)
{
    static const struct flaw flaws[] = {{identity_as_dh_key, NO_PROOF, NO_PROOF},
                                        {identity_as_shuffle_key, NO_PROOF, "is not valid"}};
    try_all(seed, flaws, COUNT_OF(flaws));
}

static void key_repeated(uint64_t seed)
{
    static const struct flaw flaws[] = {{accomplices_key, REPEATED, REPEATED},
                                        {one_key_twice, REPEATED, REPEATED},
                                        {base_as_key, REPEATED, REPEATED}};
    try_all(seed, flaws, COUNT_OF(flaws));
}

static void member_repeated(uint64_t seed)
{
    static const struct flaw flaw = {member_twice, "another member's", "repeated or out of order"};
    try_all(seed, &flaw, 1);
}

static void member_invented(uint64_t seed)
{
    static const struct flaw flaws[] = {
        {stranger, "another member's", "not on the roster"},
        {signed_by_relay, "signature is wrong", "signature is wrong"}};
    try_all(seed, flaws, COUNT_OF(flaws));
}

const struct scenario session_attacks[] = {
    {"key-multiple", "an insider enters a multiple or a copy of its victim's key", key_multiple},
    {"key-identity", "an insider enters the identity point", key_identity},
    {"key-repeated", "a key is entered twice, with good proofs", key_repeated},
    {"member-repeated", "a member is entered twice", member_repeated},
    {"member-invented", "a stranger, or keys that a member never signed", member_invented},
    {0},
};
