/* A guard's testimony. It never sees the log, so it answers only on the signed word of every member
 * of the epoch, of whom two are honest. The checks take long, and run as a job. */
#include "proto/roles/blame/rules.h"
#include "proto/roles/guard/state.h"

struct witness {
    struct job job;
    struct guard *guard;
    struct site *site;
    struct signed_epoch *epoch;
    Pb__Message *request;
    struct rng_stream rng;
    struct subject subject;
    struct statement answer;
};

/* Whether the grounds are one testimony from each member in turn, all of one step and context.
 * `ballots`, unless NULL, gets their values. `first` gets the first. */
static bool heard_from_all(const struct witness *witness, enum step step, struct testimony *first,
                           uint8_t *ballots)
{
    const struct court *court = &witness->epoch->court;
    const Pb__Summons *summons = witness->request->summons;
    if (!summons->n_grounds || summons->n_grounds != court->descriptor.members)
        return false;
    struct testimony testimony;
    for (size_t i = 0; i < summons->n_grounds; i++) {
        if (!testimony_open(&testimony, court, summons->grounds[i]))
            return false;
        if (i == 0)
            *first = testimony;
        if (testimony.party != i || testimony.step != step ||
            !subject_equal(&testimony.subject, &witness->subject) ||
            testimony.position != first->position ||
            memcmp(testimony.context, first->context, HASH_SIZE) != 0 ||
            (ballots && !rules_ballot_valid(court, &testimony)))
            return false;
        if (ballots)
            memcpy(ballots + i * BALLOT_SIZE, testimony.value, BALLOT_SIZE);
    }
    return true;
}

/* The answer to one subject is made once. Rounds before those that are remembered get none. */
static struct given_share *share_place(struct signed_epoch *epoch, const struct subject *subject)
{
    for (size_t i = 0; i < SHARES_KEPT; i++)
        if (epoch->shares[i].statement.body.len &&
            subject_equal(&epoch->shares[i].subject, subject))
            return &epoch->shares[i];
    if (subject->round < epoch->first_round_open)
        return NULL;
    struct given_share *oldest = &epoch->shares[epoch->shares_given++ % SHARES_KEPT];
    if (oldest->statement.body.len)
        epoch->first_round_open = MAX(epoch->first_round_open, oldest->subject.round + 1);
    blob_clear(&oldest->statement.body);
    oldest->subject = *subject;
    return oldest;
}

static void give_share(struct witness *witness)
{
    struct signed_epoch *epoch = witness->epoch;
    struct testimony answer;
    struct share share;
    uint8_t *ballots = mem_new(epoch->court.descriptor.members, BALLOT_SIZE);
    bool whole = heard_from_all(witness, STEP_BALLOT, &answer, ballots) &&
                 rules_sum_ballots(&share, ballots, epoch->court.descriptor.members);
    free(ballots);
    struct given_share *given = whole ? share_place(epoch, &witness->subject) : NULL;
    if (given && !given->statement.body.len) {
        uint8_t context[HASH_SIZE];
        answer.step = STEP_SHARE;
        answer.party = epoch->party;
        answer.len = sizeof share;
        answer.checkpoint_len = 0;
        rules_proof_context(context, &answer);
        if (!opened_make(share.opened, context, &epoch->dh, share.sum, &witness->rng.rng))
            return;
        memcpy(answer.value, &share, sizeof share);
        given->statement = testimony_sign(&answer, witness->guard->identity);
    }
    if (given) {
        Pb__Signed view = statement_view(&given->statement);
        witness->answer = statement_copy(&view);
    }
}

static struct testimony own_reveal(const struct witness *witness, uint64_t position)
{
    const struct signed_epoch *epoch = witness->epoch;
    struct testimony reveal = {
        .subject = witness->subject, .party = epoch->party, .position = position};
    rules_write_reveal(&reveal, epoch->keys, epoch->court.descriptor.members);
    return reveal;
}

static void give_reveal(struct witness *witness)
{
    struct testimony testimony;
    if (!heard_from_all(witness, STEP_REVEAL, &testimony, NULL))
        return;
    testimony = own_reveal(witness, testimony.position);
    witness->answer = testimony_sign(&testimony, witness->guard->identity);
}

/* A member that signs a false pad bit is dishonest, so the secret that we share with it hides
 * nothing from anyone. */
static void give_opening(struct witness *witness)
{
    const struct signed_epoch *epoch = witness->epoch;
    const Pb__Summons *summons = witness->request->summons;
    struct testimony theirs, opening;
    if (summons->n_grounds != 1 || !testimony_open(&theirs, &epoch->court, summons->grounds[0]))
        return;
    struct testimony ours = own_reveal(witness, theirs.position);
    if (rules_contradict(&epoch->court, &ours, &theirs) &&
        rules_write_opening(&opening, &epoch->court, &ours, theirs.party, &epoch->dh,
                            &witness->rng.rng))
        witness->answer = testimony_sign(&opening, witness->guard->identity);
}

static void witness_run(struct job *job)
{
    struct witness *witness = CONTAINER_OF(job, struct witness, job);
    enum step step = witness->request->summons->step;
    if (step == STEP_SHARE)
        give_share(witness);
    else if (step == STEP_REVEAL)
        give_reveal(witness);
    else if (step == STEP_OPENING)
        give_opening(witness);
}

static void witness_done(struct job *job, bool ran, struct moment now)
{
    (void)now;
    struct witness *witness = CONTAINER_OF(job, struct witness, job);
    struct guard *guard = witness->guard;
    Pb__Signed answer = statement_view(&witness->answer);
    if (answer.body.len)
        SEND(guard->host, witness->site->control, TESTIMONY, testimony, &answer);
    if (ran)
        counter_add(&guard->counters[answer.body.len ? GUARD_TESTIMONIES : GUARD_UNFOUNDED], 1);
    witness->site->witnesses--;
    signed_epoch_release(witness->epoch);
    blob_clear(&witness->answer.body);
    record_free(witness->request);
    mem_free_secret(witness);
}

void guard_witness(struct guard *guard, struct site *site, Pb__Message **message, struct moment now)
{
    struct subject subject;
    struct signed_epoch *epoch = NULL;
    if (subject_parse(&subject, (*message)->summons->subject) && subject.field <= FIELD_DATA)
        epoch = guard_pads_find(site, subject.epoch_id);
    if (!epoch || site->witnesses == GUARD_WITNESSES_MAX) {
        counter_add(&guard->counters[GUARD_UNFOUNDED], 1);
        return;
    }
    struct witness *witness = mem_new_secret(1, sizeof *witness);
    *witness = (struct witness){.job = {.run = witness_run, .done = witness_done},
                                .guard = guard,
                                .site = site,
                                .epoch = epoch,
                                .request = *message,
                                .subject = subject};
    *message = NULL;
    epoch->references++;
    epoch->wanted_at = now.us;
    site->witnesses++;
    rng_stream_fork(&witness->rng, guard->host->rng);
    guard->host->work(guard->host, &witness->job);
}
