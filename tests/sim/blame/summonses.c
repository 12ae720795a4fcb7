/* A dishonest relay, with some members and guards, asks for what would expose an honest party. Each
 * scenario also asks properly, so that a refusal for some other cause does not pass. */
#include "tests/sim/blame/probe.h"
#include "tests/sim/inner.h"

#define ANSWERS(probe, ...) world_require((probe)->world, probe_ask(probe, __VA_ARGS__))
#define REFUSES(probe, ...) world_require((probe)->world, !probe_ask(probe, __VA_ARGS__))

static size_t owner_of(const struct probe *probe)
{
    return probe_party(probe, &probe->world->clients[0]);
}

static size_t bystander_of(const struct probe *probe)
{
    return probe_party(probe, &probe->world->clients[1]);
}

static void no_guard_answers(struct probe *probe, enum step step, const struct statement *grounds,
                             size_t count)
{
    for (size_t i = 0; i < probe->guards; i++)
        if (!probe->parties[probe->members + i]->dishonest)
            REFUSES(probe, probe->members + i, step, 0, grounds, count);
}

static void no_member_reveals(struct probe *probe, uint32_t bit, const struct statement *shares,
                              size_t count)
{
    for (size_t i = 0; i < probe->members; i++)
        if (!probe->parties[i]->dishonest)
            REFUSES(probe, i, STEP_REVEAL, bit, shares, count);
}

/* The owner turns dishonest, and votes as it likes. */
static struct testimony owner_votes(struct probe *probe, uint64_t vote)
{
    struct node *owner = probe->world->clients;
    struct testimony ballot = probe_read(probe, STEP_BALLOT, owner_of(probe));
    struct ballot_terms terms = rules_ballot_terms(&probe->court, &ballot);
    world_require(probe->world,
                  ballot_make(ballot.value, &terms, UINT64_MAX,
                              owner->client->current->shuffle_secret, vote, &owner->rng.rng));
    probe_forge(probe, &ballot);
    return ballot;
}

static uint64_t digest_of(const struct statement *statement)
{
    return facts_digest(statement->body.data, statement->body.len);
}

static void ask_again(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    size_t party = seed % 2 ? owner_of(probe) : bystander_of(probe);
    ANSWERS(probe, party, STEP_BALLOT, 0, NULL, 0);
    uint64_t first = digest_of(&probe->said[STEP_BALLOT][party]);
    probe->damaged[0] = 0;
    ANSWERS(probe, party, STEP_BALLOT, 0, NULL, 0);
    world_require(probe->world, digest_of(&probe->said[STEP_BALLOT][party]) == first);

    /* Every request of this round and the one before makes as many as a client keeps. */
    struct subject subject = probe->subject;
    size_t len = probe->len;
    probe->len = 1;
    probe->subject.field = FIELD_REQUEST;
    for (size_t i = 0; i < EXHIBITS_MAX; i++) {
        probe->subject.slot = i % probe->members;
        probe->subject.round = subject.round + 1 - i / probe->members;
        probe->subject.round -= probe->world->options.channel.pipeline == 1;
        ANSWERS(probe, party, STEP_BALLOT, 0, NULL, 0);
    }
    probe->subject = subject;
    probe->len = len;
    REFUSES(probe, party, STEP_BALLOT, 0, NULL, 0);
    probe_end(probe);
}

/* A second sum, without the vote of a dishonest owner or with another, gets the first's share. */
static void share_again(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    probe_ballots(probe);
    uint32_t bit = probe_shares(probe);
    owner_votes(probe, bit + 2);
    world_require(probe->world, probe_shares(probe) == bit);
    probe_end(probe);
}

/* The vote would tell which of the two the owner was shown. */
static void split_damage(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    unsigned half = 1 + world_draw(probe->world, 14);
    for (size_t i = 0; i < probe->members; i++) {
        probe->damaged[0] = half >> i & 1 ? 0xff : 0;
        ANSWERS(probe, i, STEP_BALLOT, 0, NULL, 0);
    }
    no_guard_answers(probe, STEP_SHARE, probe->said[STEP_BALLOT], probe->members);
    probe_move_on(probe);
    probe_ballots(probe);
    probe_shares(probe);
    probe_end(probe);
}

/* No guard answers `step` unless it has one good testimony of `before` from each member. */
static void require_whole_set(struct probe *probe, enum step step, enum step before)
{
    struct statement set[PROBE_PARTIES_MAX];
    size_t victim = world_draw(probe->world, (uint32_t)probe->members);
    memcpy(set, probe->said[before], sizeof set);
    no_guard_answers(probe, step, set, 0);
    no_guard_answers(probe, step, set, probe->members - 1);
    set[victim].signature[0] ^= 1;
    no_guard_answers(probe, step, set, probe->members);
    set[victim] = set[(victim + 1) % probe->members];
    no_guard_answers(probe, step, set, probe->members);
    probe->subject.round++;
    no_guard_answers(probe, step, probe->said[before], probe->members);
    probe->subject.round--;
}

static void partial_ballots(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    probe_ballots(probe);
    require_whole_set(probe, STEP_SHARE, STEP_BALLOT);

    /* A member signs the owner's ballot as its own, which would double the vote. */
    struct testimony own = probe_read(probe, STEP_BALLOT, bystander_of(probe));
    struct testimony copied = probe_read(probe, STEP_BALLOT, owner_of(probe));
    copied.party = own.party;
    probe_forge(probe, &copied);
    no_guard_answers(probe, STEP_SHARE, probe->said[STEP_BALLOT], probe->members);
    probe_forge(probe, &own);
    probe_shares(probe);
    probe_end(probe);
}

/* A guard's key times an honest member's is the secret behind their pads. */
static void chosen_point(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    probe_ballots(probe);
    struct testimony ballot = owner_votes(probe, 1);
    memcpy(ballot.value, court_point(&probe->court, bystander_of(probe)), POINT_SIZE);
    probe_forge(probe, &ballot);
    no_guard_answers(probe, STEP_SHARE, probe->said[STEP_BALLOT], probe->members);
    owner_votes(probe, 1);
    world_require(probe->world, probe_shares(probe) == 0);
    probe_end(probe);
}

static void foreign_bit(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    probe_ballots(probe);
    owner_votes(probe, 8 * probe->len + 1);
    no_member_reveals(probe, probe_shares(probe), probe->said[STEP_SHARE] + probe->members,
                      probe->guards);
    probe_move_on(probe);
    probe_ballots(probe);
    owner_votes(probe, 8 * probe->len);
    probe_reveals(probe, probe_shares(probe));
    probe_end(probe);
}

static void unsent_round(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    size_t party = bystander_of(probe);
    const struct client_epoch *epoch = probe->parties[party]->client->current;
    /* Only the first client has a grant. */
    probe->subject.slot = epoch->slot;
    REFUSES(probe, party, STEP_BALLOT, 0, NULL, 0);
    probe->subject.field = FIELD_REQUEST;
    probe->len = 1;
    for (size_t i = 0; i <= 2 * epoch->pipeline; i++) {
        probe->subject.round = epoch->answered + i;
        REFUSES(probe, party, STEP_BALLOT, 0, NULL, 0);
        REFUSES(probe, party, STEP_REVEAL, 0, NULL, 0);
    }
    probe->subject.round = epoch->answered - 1;
    ANSWERS(probe, party, STEP_BALLOT, 0, NULL, 0);
    probe_end(probe);
}

/* A dishonest guard adds G to the sum in its share, which then decrypts to the next bit. */
static void shift_sum(struct probe *probe, struct testimony testimony)
{
    uint8_t terms[2 * BALLOT_SIZE];
    struct share *share = (struct share *)testimony.value;
    memcpy(terms, share->sum, BALLOT_SUM_SIZE);
    memcpy(terms + BALLOT_SIZE, group_base, POINT_SIZE);
    memcpy(terms + BALLOT_SIZE + POINT_SIZE, group_base, POINT_SIZE);
    world_require(probe->world, ballot_sum(share->sum, terms, 2));
    memcpy(share->sum, terms, POINT_SIZE);
    probe_forge(probe, &testimony);
}

/* Or to its product, for the bit before. */
static void shift_product(struct probe *probe, struct testimony testimony)
{
    uint8_t terms[2 * BALLOT_SIZE], sum[BALLOT_SUM_SIZE];
    struct share *share = (struct share *)testimony.value;
    for (size_t at = 0; at < sizeof terms; at += POINT_SIZE)
        memcpy(terms + at, at ? group_base : share->opened, POINT_SIZE);
    world_require(probe->world, ballot_sum(sum, terms, 2));
    memcpy(share->opened, sum, POINT_SIZE);
    probe_forge(probe, &testimony);
}

static void unnamed_bit(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    const struct statement *shares = probe->said[STEP_SHARE] + probe->members;
    probe->damaged[0] = 0;
    probe_ballots(probe);
    uint32_t bit = probe_shares(probe);
    no_member_reveals(probe, bit + 1, shares, probe->guards);
    no_member_reveals(probe, bit, shares, 0);
    no_member_reveals(probe, bit, shares, probe->guards - 1);
    no_member_reveals(probe, bit, (struct statement[]){shares[0], shares[0]}, 2);

    struct testimony last = probe_read(probe, STEP_SHARE, probe->members + probe->guards - 1);
    shift_sum(probe, last);
    no_member_reveals(probe, bit + 1, shares, probe->guards);
    shift_product(probe, last);
    no_member_reveals(probe, bit - 1, shares, probe->guards);
    probe_forge(probe, &last);
    probe_reveals(probe, bit);

    /* What was 0 in one round may be 1 in the next. */
    probe_move_on(probe);
    probe_ballots(probe);
    no_member_reveals(probe, bit, shares, probe->guards);
    probe_end(probe);
}

static void partial_reveals(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    probe_ballots(probe);
    probe_reveals(probe, probe_shares(probe));
    require_whole_set(probe, STEP_REVEAL, STEP_REVEAL);
    no_guard_answers(probe, STEP_REVEAL, probe->said[STEP_BALLOT], probe->members);

    struct testimony first = probe_read(probe, STEP_REVEAL, 0), other = first;
    other.position++;
    probe_forge(probe, &other);
    no_guard_answers(probe, STEP_REVEAL, probe->said[STEP_REVEAL], probe->members);
    probe_forge(probe, &first);
    ANSWERS(probe, probe->members, STEP_REVEAL, 0, probe->said[STEP_REVEAL], probe->members);
    probe_end(probe);
}

static void refuses_to_open(struct probe *probe, size_t party, const struct statement *peer_said)
{
    REFUSES(probe, party, STEP_OPENING, 0, NULL, 0);
    REFUSES(probe, party, STEP_OPENING, 0, peer_said, 1);
}

static void pad_opening(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    size_t member = bystander_of(probe), guard = probe->members;
    struct statement *reveals = probe->said[STEP_REVEAL], old[8];
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        probe_move_on(probe);
        probe_ballots(probe);
        probe_reveals(probe, probe_shares(probe));
        ANSWERS(probe, guard, STEP_REVEAL, 0, reveals, probe->members);
        Pb__Signed said = statement_view(&reveals[i % 2 ? guard : member]);
        old[i] = statement_copy(&said);
    }
    /* About half of the pad bits of other cases differ from this one's. */
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        refuses_to_open(probe, i % 2 ? member : guard, &old[i]);
        blob_clear(&old[i].body);
    }

    struct testimony lie = probe_read(probe, STEP_REVEAL, guard);
    lie.value[1 + member] ^= 1;
    struct statement by_relay = testimony_sign(&lie, &probe->world->control->identity);
    refuses_to_open(probe, member, &by_relay);
    blob_clear(&by_relay.body);
    lie.position++;
    probe_forge(probe, &lie);
    refuses_to_open(probe, member, &reveals[guard]);
    lie.position--;
    probe_forge(probe, &lie);
    ANSWERS(probe, member, STEP_OPENING, 0, &reveals[guard], 1);
    probe_end(probe);
}

/* They would let the relay forge that member's aggregate, and so split the log unseen. */
static void expected_tags(uint64_t seed)
{
    struct probe *probe = probe_begin(seed);
    size_t victim = bystander_of(probe), other = owner_of(probe);
    const struct client_epoch *epoch = probe->parties[victim]->client->current;
    probe->subject.field = FIELD_AGREEMENT;
    probe->subject.slot = victim;
    probe->subject.round = epoch->head.rounds - 1;
    struct statement checkpoint =
        log_mark_sign(&epoch->head, epoch->id, "checkpoint", &probe->world->control->identity);
    REFUSES(probe, victim, STEP_TAGS, 0, &checkpoint, 1);
    REFUSES(probe, other, STEP_TAGS, 0, NULL, 0);
    ANSWERS(probe, other, STEP_TAGS, 0, &checkpoint, 1);
    world_require(probe->world, probe_read(probe, STEP_TAGS, other).len == AGREEMENT_TAG_SIZE);
    blob_clear(&checkpoint.body);
    probe_end(probe);
}

const struct scenario summons_attacks[] = {
    {"ask-again", "a second summons gets the first ballot, or none", ask_again},
    {"share-again", "a guard decrypts one sum for each subject", share_again},
    {"split-damage", "ballots on different damage get no share", split_damage},
    {"partial-ballots", "an incomplete, unsigned or false set gets no share", partial_ballots},
    {"chosen-point", "an owner cannot have the guards multiply a point", chosen_point},
    {"foreign-bit", "an owner cannot name a bit outside its range", foreign_bit},
    {"unsent-round", "nothing is said of a range that was not sent", unsent_round},
    {"unnamed-bit", "only the bit that all guards' shares name is revealed", unnamed_bit},
    {"partial-reveals", "a guard reveals only after every member", partial_reveals},
    {"pad-opening", "a key is opened only against its peer's signed lie", pad_opening},
    {"expected-tags", "a member that has not complained keeps its tags", expected_tags},
    {0},
};
