/* Every invariant but that of failing closed, checked from outside the parties. The linker's --wrap
 * shows us each use of a pad, a nonce or a signing key, whatever code makes it. */
#include <inttypes.h>

#include "proto/roles/client/state.h"
#include "proto/roles/relay/state.h"
#include "tests/sim/inner.h"

enum fact_kind {
    CELL_PART_SIZE_OF, /* epoch, round, part */
    CELL_PART_BYTES,   /* epoch, round, part, client */
    CELLS_SENT,        /* epoch, client */
    PAD_USED_TO,       /* key, stream */
    NONCE_USED,        /* key, nonce */
    VOTES,             /* epoch, round, log hash */
    ROUNDS_AGREED,     /* epoch */
    SEALED_IN_EPOCH,   /* packet */
    SEALED_IN_ROUND,   /* packet */
    SEALED_SEQUENCE,   /* packet */
    SIGNED,            /* guard, hash */
    COMPANY,           /* data plane's life, persona: a bit for each client that is ruled out */
    FIRST_INSTANCE,    /* data plane's life, persona, client */
    PARTY_OF,          /* epoch, party: a node's index */
    PLAINTEXT,         /* key, stream, offset */
};

struct watch {
    struct world *world;
    struct facts *facts;
    const struct client_epoch *building; /* a cell, now */
};

static struct watch *active;

#define FACT(...) \
    facts_at(active->facts, (const uint64_t[]){__VA_ARGS__}, \
             sizeof((const uint64_t[]){__VA_ARGS__}))

struct watch *watch_new(struct world *world)
{
    active = mem_new(1, sizeof *active);
    *active = (struct watch){.world = world, .facts = facts_new()};
    return active;
}

void watch_free(struct watch *watch)
{
    facts_free(watch->facts);
    free(watch);
    active = NULL;
}

static const struct node *honest_actor(void)
{
    const struct node *node = active ? active->world->acting : NULL;
    return node && !node->dishonest ? node : NULL;
}

static uint64_t name_of(const uint8_t bytes[32])
{
    return facts_digest(bytes, 32);
}

static void show_primitive(const char *name, size_t len)
{
    if (active && active->world->hooks.primitive)
        active->world->hooks.primitive(active->world, name, len);
}

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(aes_ctr_xor) __real_aes_ctr_xor, __wrap_aes_ctr_xor;
__typeof__(aes_gcm_seal) __real_aes_gcm_seal, __wrap_aes_gcm_seal;
__typeof__(aes_gmac) __real_aes_gmac, __wrap_aes_gmac;
__typeof__(cell_send) __real_cell_send, __wrap_cell_send;
__typeof__(testimony_sign) __real_testimony_sign, __wrap_testimony_sign;
__typeof__(packet_seal) __real_packet_seal, __wrap_packet_seal;
__typeof__(sign_hash) __real_sign_hash, __wrap_sign_hash;

void __wrap_aes_ctr_xor(const struct aes_ctr_key *key, uint64_t stream, uint64_t offset,
                        uint8_t *bytes, size_t len)
{
    const struct node *node = honest_actor();
    if (node && active->building && len) {
        bool plain = node->world->options.watch_plaintext && key == &active->building->pads[0];
        for (size_t i = 0; plain && i < len; i++)
            if (bytes[i])
                *FACT(PLAINTEXT, name_of(key->opaque), stream, offset + i) = bytes[i];
        uint64_t *used = FACT(PAD_USED_TO, name_of(key->opaque), stream);
        if (offset < *used)
            world_fail(node->world, "one use: %s uses a pad byte again", node->name);
        *used = offset + len;
    }
    show_primitive("ctr", len);
    __real_aes_ctr_xor(key, stream, offset, bytes, len);
}

uint32_t __wrap_cell_send(struct client *client, struct client_epoch *epoch, uint64_t round,
                          const struct grant_list *grants, struct moment now)
{
    active->building = epoch;
    uint32_t expected = __real_cell_send(client, epoch, round, grants, now);
    active->building = NULL;
    return expected;
}

static void watch_testimony(const struct node *node, const struct testimony *testimony)
{
    struct world *world = node->world;
    const struct client_epoch *epoch =
        node->client ? epochs_find(node->client, testimony->subject.epoch_id) : NULL;
    if (epoch && testimony->step == STEP_REVEAL &&
        *FACT(PLAINTEXT, name_of(epoch->pads[0].opaque), subject_stream(&testimony->subject),
              testimony->position / 8) >>
                testimony->position % 8 &
            1)
        world_fail(world, "harmless blame: %s reveals a bit that it sent as 1", node->name);
    if (testimony->step != STEP_OPENING)
        return;
    const uint8_t *id = testimony->subject.epoch_id;
    const struct node *peer = &world->nodes[*FACT(PARTY_OF, name_of(id), testimony->position)];
    if (!peer->dishonest)
        world_fail(world, "harmless blame: %s opens its key with an honest party", node->name);
}

struct statement __wrap_testimony_sign(const struct testimony *testimony,
                                       const struct identity *signer)
{
    if (honest_actor())
        watch_testimony(honest_actor(), testimony);
    return __real_testimony_sign(testimony, signer);
}

static void use_nonce(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE])
{
    const struct node *node = honest_actor();
    if (node && (*FACT(NONCE_USED, name_of(key->opaque), facts_digest(nonce, AES_NONCE_SIZE)))++)
        world_fail(node->world, "one use: %s repeats a nonce", node->name);
}

void __wrap_aes_gcm_seal(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                         const uint8_t *plain, size_t len, uint8_t *out)
{
    use_nonce(key, nonce);
    show_primitive("seal", len);
    __real_aes_gcm_seal(key, nonce, plain, len, out);
}

void __wrap_aes_gmac(const struct aes_gcm_key *key, const uint8_t nonce[AES_NONCE_SIZE],
                     const uint8_t *bytes, size_t len, uint8_t tag[AES_TAG_SIZE])
{
    /* The relay makes one only to check it. */
    if (honest_actor() && honest_actor()->client)
        use_nonce(key, nonce);
    show_primitive("gmac", len);
    __real_aes_gmac(key, nonce, bytes, len, tag);
}

void __wrap_packet_seal(uint8_t *out, const struct downstream_keys *keys, struct log_place place,
                        const uint8_t *packet, size_t len)
{
    if (active) {
        const struct relay_epoch *epoch = active->world->dataplane->relay->current;
        uint64_t name = facts_digest(packet, len);
        *FACT(SEALED_IN_EPOCH, name) = name_of(epoch->id);
        *FACT(SEALED_IN_ROUND, name) = place.round;
        *FACT(SEALED_SEQUENCE, name) = epoch->sequence;
    }
    __real_packet_seal(out, keys, place, packet, len);
}

void __wrap_sign_hash(uint8_t signature[SIGNATURE_SIZE], const struct identity *signer,
                      const uint8_t hash[HASH_SIZE])
{
    if (active)
        *FACT(SIGNED, name_of(signer->key), name_of(hash)) = 1;
    __real_sign_hash(signature, signer, hash);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static size_t honest_members(const struct world *world, const struct client_epoch *epoch)
{
    size_t count = epoch->members;
    for (size_t i = 0; i < world->options.clients; i++)
        for (size_t j = 0; world->clients[i].dishonest && j < epoch->members; j++)
            count -=
                memcmp(epoch_identity(epoch, j), world->clients[i].identity.key, KEY_SIZE) == 0;
    return count;
}

static void watch_new_cell(struct node *node, const struct client_epoch *epoch, uint64_t round)
{
    struct world *world = node->world;
    uint64_t id = name_of(epoch->id);
    for (size_t i = 0; round == 0 && i < epoch->guards; i++)
        if (!*FACT(SIGNED, name_of(epoch->roster->guards.entries[i].key), id))
            world_fail(world, "known company: %s is in an epoch that a guard did not sign",
                       node->name);
    for (size_t i = 0; round == 0 && !*FACT(PARTY_OF, id, court_parties(&epoch->court) - 1); i++)
        *FACT(PARTY_OF, id, i) =
            (uint64_t)(world_find(world, court_party(&epoch->court, i)->key) - world->nodes);
    if ((*FACT(CELLS_SENT, id, node->index))++ != round)
        world_fail(world, "sameness: %s skips or repeats a round", node->name);
    ++*FACT(VOTES, id, round, name_of(epoch->head.hash));
    if (round < epoch->pipeline)
        return;
    uint64_t confirmed = round - epoch->pipeline;
    if (*FACT(VOTES, id, confirmed, name_of(epoch_past(epoch, confirmed)->hash)) <
        honest_members(world, epoch))
        world_fail(world, "confirm, then use: %s fills a cell from an unconfirmed log", node->name);
    uint64_t *agreed = FACT(ROUNDS_AGREED, id);
    *agreed = MAX(*agreed, confirmed + 1);
}

void watch_client_frame(struct node *node, const uint8_t *frame, size_t len)
{
    struct world *world = node->world;
    const uint64_t seen[] = {world->lan_trace, world->now, node->index, frame[1], len};
    world->lan_trace = facts_digest(seen, sizeof seen);
    struct frame_header header;
    if (node->dishonest)
        return;
    world_require(world, frame_parse(&header, frame, len));
    if (header.type != FRAME_CELL) {
        world_require(world, header.type == FRAME_REPAIR && len == NUDGE_SIZE);
        return;
    }
    const struct client_epoch *epoch = node->client->current;
    uint64_t id = name_of(epoch->id), digest = facts_digest(frame, len);
    uint64_t *size = FACT(CELL_PART_SIZE_OF, id, header.round, header.part);
    if (*size && *size != len)
        world_fail(world, "sameness: %s sends a frame of another size than the rest", node->name);
    *size = len;

    uint64_t *bytes = FACT(CELL_PART_BYTES, id, header.round, header.part, node->index);
    if (*bytes && *bytes != digest)
        world_fail(world, "one use: %s resends a cell with other bytes", node->name);
    bool first = !*bytes && header.part == 0;
    *bytes = digest;
    if (first)
        watch_new_cell(node, epoch, header.round);
}

void watch_client_step(struct node *node)
{
    const struct client_epoch *epoch = node->client->current;
    if (node->dishonest || !epoch || epoch->silent)
        return;
    if (follow_round_whole(epoch, epoch->head.rounds) ||
        *FACT(CELLS_SENT, name_of(epoch->id), node->index) != epoch->head.rounds)
        world_fail(node->world, "sameness: %s has not answered a poll at once", node->name);
}

void watch_packet_delivered(struct node *node, const uint8_t *packet, size_t len)
{
    uint64_t name = facts_digest(packet, len);
    uint64_t id = *FACT(SEALED_IN_EPOCH, name), round = *FACT(SEALED_IN_ROUND, name);
    if (node->dishonest || *FACT(ROUNDS_AGREED, id) > round)
        return;
    /* Or it is of a tail, which a later epoch's first poll has named to all. */
    const struct client_epoch *epochs[] = {node->client->current, node->client->previous};
    for (size_t i = 0; i < COUNT_OF(epochs); i++)
        if (epochs[i] && epochs[i]->sequence > *FACT(SEALED_SEQUENCE, name) &&
            *FACT(ROUNDS_AGREED, name_of(epochs[i]->id)))
            return;
    world_fail(node->world, "confirm, then use: %s delivers an unconfirmed packet", node->name);
}

static uint64_t instance_in(const struct relay_epoch *epoch, const struct node *client)
{
    for (size_t i = 0; i < epoch->member_count; i++)
        if (memcmp(epoch->identities + i * KEY_SIZE, client->identity.key, KEY_SIZE) == 0)
            return epoch->instances[i];
    return 0;
}

/* Plays the relay's intersection attack on every persona, among the first 64 clients. */
void watch_packet_left(struct node *node, persona_t persona)
{
    struct world *world = node->world;
    const struct relay_epoch *epoch = world->dataplane->relay->current;
    if (node->dishonest || world->options.clients > 64)
        return;
    uint64_t life = world->dataplane->life, ruled_out = *FACT(COMPANY, life, persona);
    for (size_t i = 0; i < world->options.clients; i++) {
        uint64_t instance = instance_in(epoch, &world->clients[i]);
        uint64_t *first = FACT(FIRST_INSTANCE, life, persona, i);
        *first = *first ? *first : instance;
        ruled_out |= (uint64_t)(!instance || instance != *first) << i;
    }
    *FACT(COMPANY, life, persona) = ruled_out;
    size_t company = world->options.clients - (size_t)__builtin_popcountll(ruled_out);
    if (company < MAX(node->settings.min_anonymity, epoch->channel.min_anonymity))
        world_fail(world, "known company: %s sends among only %zu", node->name, company);
    for (size_t i = 0; i < node->settings.buddy_count; i++)
        for (size_t j = 0; j < world->options.clients; j++)
            if (ruled_out >> j & 1 &&
                strcmp(world->clients[j].name, node->settings.buddies[i]) == 0)
                world_fail(world, "known company: %s sends without a buddy", node->name);

    const struct client_epoch *own = node->client ? node->client->current : NULL;
    if (own && own->sequence == epoch->sequence && node_client_status(node).anonymity_set > company)
        world_fail(world, "known company: %s shows more than its %zu", node->name, company);
}

void watch_verdict(struct node *keeper, const struct verdict *verdict, struct blob evidence)
{
    struct world *world = keeper->world;
    struct verdict checked;
    world_require(
        world, evidence_verify(evidence.data, evidence.len, world->authority.key, &checked, NULL));
    world_require(world, memcmp(checked.hash, verdict->hash, HASH_SIZE) == 0);
    const struct node *culprit = world_find(world, checked.culprit_key);
    if (checked.proven && !culprit->dishonest &&
        !(culprit == world->control && world->dataplane->dishonest))
        world_fail(world, "harmless blame: the honest %s gets a proven verdict", culprit->name);
    keeper->verdicts++;
    keeper->verdict = checked;
    blob_clear(&keeper->evidence);
    keeper->evidence = blob_copy(evidence.data, evidence.len);
}
