/* Judging each testimony as it comes. A slot's case is PriFi's Protocol 4, after a round of ballots
 * in which the owner names a bit that it sent as 0 and that came out as 1. */
#include <inttypes.h>

#include "proto/crypto/xor.h"
#include "proto/roles/control/trial.h"

/* A jammer cannot see which bits are 1, so it escapes this many cases once in a million times. */
#define FRUITLESS_MAX 20

static const uint8_t *copy_of(const struct trial *trial, size_t party)
{
    return trial->copies.data + party * trial->len;
}

static const struct statement *said_by(const struct trial *trial, size_t party)
{
    return &trial->heard[trial->hearing][party];
}

/* Convicts a party by what it has just said. */
static void convict(struct control *control, enum charge charge, size_t party, struct moment now)
{
    trial_convict(control, charge, party, said_by(control->trial, party), NULL, now);
}

static void begin_slot(struct control *control, const Pb__Damage *damage, struct moment now)
{
    struct trial *trial = control->trial;
    size_t parties = court_parties(&trial->court);
    trial->len = trial->copies.len / parties;
    if (!trial->len || trial->len > ROUND_DATA_MAX) {
        trial_close(control);
        return;
    }
    trial->pad_offset = damage->pad_offset;
    trial->damaged = (struct blob){mem_new(trial->len, 1), trial->len};
    for (size_t party = 0; party < parties; party++)
        xor_into(trial->damaged.data, copy_of(trial, party), trial->len);
    subject_case_id(trial->context, &trial->subject, trial->damaged.data, trial->len);
    trial->ballots.len = trial->court.descriptor.members * BALLOT_SIZE;
    trial->ballots.data = mem_new(trial->ballots.len, 1);
    trial_hear(control, HEAR_BALLOTS, now);
}

static void begin_tags(struct control *control, const Pb__Damage *damage, struct moment now)
{
    struct trial *trial = control->trial;
    trial->len = AGREEMENT_TAG_SIZE;
    if (trial->copies.len != trial->court.descriptor.members * trial->len ||
        damage->log_hash.len != HASH_SIZE) {
        trial_convict(control, CHARGE_FALSE_COMPLAINT, trial->subject.slot, NULL, NULL, now);
        return;
    }
    struct log_mark mark = {.rounds = trial->subject.round + 1};
    memcpy(mark.hash, damage->log_hash.data, HASH_SIZE);
    memcpy(trial->context, mark.hash, HASH_SIZE);
    trial->checkpoint =
        log_mark_sign(&mark, trial->subject.epoch_id, "checkpoint", control->identity);
    trial_hear(control, HEAR_TAGS, now);
}

void hearings_begin(struct control *control, const Pb__Damage *damage, struct moment now)
{
    control->trial->copies = blob_copy(damage->copies.data, damage->copies.len);
    (control->trial->subject.field == FIELD_AGREEMENT ? begin_tags : begin_slot)(control, damage,
                                                                                 now);
}

static void judge_ballot(struct control *control, const struct testimony *ballot, struct moment now)
{
    struct trial *trial = control->trial;
    memcpy(trial->ballots.data + ballot->party * BALLOT_SIZE, ballot->value, BALLOT_SIZE);
    if (!rules_ballot_valid(&trial->court, ballot))
        convict(control, CHARGE_BAD_BALLOT, ballot->party, now);
    else if (ballot->position || memcmp(ballot->context, trial->context, HASH_SIZE) != 0)
        convict(control, CHARGE_MALFORMED, ballot->party, now);
    else if (!trial->awaited &&
             rules_sum_ballots(&trial->sum, trial->ballots.data, trial->court.descriptor.members))
        trial_hear(control, HEAR_SHARES, now);
}

/* Else an owner could garble its own slot for ever, and keep every other case waiting. */
static void close_fruitless(struct control *control)
{
    const struct subject *subject = &control->trial->subject;
    struct launch *running = control->running;
    control_count(control, CONTROL_FRUITLESS);
    if (running && memcmp(running->summary.id, subject->epoch_id, HASH_SIZE) == 0 &&
        ++running->fruitless[subject->slot] >= FRUITLESS_MAX) {
        control->watch.mute_sequence = running->summary.sequence;
        control->watch.mute_slot = (uint32_t)subject->slot;
        control_count(control, CONTROL_MUTED);
        host_note(control->host, NOTE_WARNING,
                  "a slot is muted for the rest of epoch %" PRIu64 ": %d cases named no bit",
                  running->summary.sequence, FRUITLESS_MAX);
    }
    trial_close(control);
}

static void tally(struct control *control, struct moment now)
{
    struct trial *trial = control->trial;
    uint64_t vote = ballot_tally(trial->sum.sum, trial->shares, trial->court.roster->guards.count,
                                 8 * trial->len);
    if (!vote || !bit_get(trial->damaged.data, vote - 1)) {
        close_fruitless(control);
        return;
    }
    trial->bit = vote - 1;
    trial_hear(control, HEAR_MEMBER_BITS, now);
}

static void judge_share(struct control *control, const struct testimony *testimony,
                        struct moment now)
{
    struct trial *trial = control->trial;
    const struct share *share = (const struct share *)testimony->value;
    size_t guard = testimony->party - trial->court.descriptor.members;
    memcpy(trial->shares + guard * POINT_SIZE, share->opened, POINT_SIZE);
    if (!rules_share_valid(&trial->court, testimony))
        convict(control, CHARGE_BAD_SHARE, testimony->party, now);
    else if (memcmp(testimony->context, trial->context, HASH_SIZE) != 0 ||
             memcmp(share->ballots_hash, trial->sum.ballots_hash, HASH_SIZE) != 0)
        convict(control, CHARGE_MALFORMED, testimony->party, now);
    else if (memcmp(share->sum, trial->sum.sum, BALLOT_SUM_SIZE) != 0)
        convict(control, CHARGE_WRONG_SUM, testimony->party, now);
    else if (!trial->awaited)
        tally(control, now);
}

/* If every bit sent is its sender's pads, and each pair agrees on theirs, the sum is 0. It was 1,
 * so the last guard's reveal at the latest ends this. */
static void compare_pads(struct control *control, const struct testimony *reveal, struct moment now)
{
    struct trial *trial = control->trial;
    size_t members = trial->court.descriptor.members;
    for (size_t i = 0; i < members; i++) {
        if (trial->pad_bits[i][reveal->party - members] != reveal->value[1 + i]) {
            trial_dispute(control, i, &trial->heard[HEAR_MEMBER_BITS][i], reveal->party,
                          said_by(trial, reveal->party), now);
            return;
        }
    }
}

static void judge_reveal(struct control *control, const struct testimony *reveal, struct moment now)
{
    static const uint8_t no_context[HASH_SIZE];
    struct trial *trial = control->trial;
    if (!rules_reveal_innocent(reveal)) {
        convict(control, CHARGE_JAMMED, reveal->party, now);
    } else if (reveal->position != 8 * trial->pad_offset + trial->bit ||
               memcmp(reveal->context, no_context, HASH_SIZE) != 0) {
        convict(control, CHARGE_MALFORMED, reveal->party, now);
    } else if (reveal->value[0] != bit_get(copy_of(trial, reveal->party), trial->bit)) {
        convict(control, CHARGE_DENIES_CELL, reveal->party, now);
    } else if (trial->hearing == HEAR_GUARD_BITS) {
        compare_pads(control, reveal, now);
    } else {
        memcpy(trial->pad_bits[reveal->party], reveal->value + 1, reveal->len - 1);
        if (!trial->awaited)
            trial_hear(control, HEAR_GUARD_BITS, now);
    }
}

static void compare_tags(struct control *control, struct moment now)
{
    const struct trial *trial = control->trial;
    size_t complainer = trial->subject.slot;
    for (size_t i = 0; i < trial->court.descriptor.members; i++) {
        if (i != complainer && trial->given[i] != trial->expected[i]) {
            trial_dispute(control, i, said_by(trial, i), complainer, said_by(trial, complainer),
                          now);
            return;
        }
    }
    convict(control, CHARGE_FALSE_COMPLAINT, complainer, now);
}

static void judge_tags(struct control *control, const struct testimony *tags, struct moment now)
{
    struct trial *trial = control->trial;
    bool complainer = tags->party == trial->subject.slot;
    for (size_t i = 0; complainer && i < trial->court.descriptor.members; i++)
        trial->expected[i] = (uint32_t)bytes_load(tags->value + i * trial->len, trial->len);
    /* A member's own position is zero. */
    trial->given[tags->party] = complainer ? 0 : (uint32_t)bytes_load(tags->value, trial->len);

    if (memcmp(tags->context, trial->context, HASH_SIZE) != 0)
        convict(control, CHARGE_DENIES_LOG, tags->party, now);
    else if (tags->position)
        convict(control, CHARGE_MALFORMED, tags->party, now);
    else if (trial->given[tags->party] != bytes_load(copy_of(trial, tags->party), trial->len))
        convict(control, CHARGE_DENIES_CELL, tags->party, now);
    else if (!trial->awaited)
        compare_tags(control, now);
}

/* One opening settles it: of two who contradict each other, at least one is wrong. */
static void judge_opening(struct control *control, const struct testimony *opening,
                          struct moment now)
{
    struct trial *trial = control->trial;
    if (!rules_opening_valid(&trial->court, opening)) {
        convict(control, CHARGE_BAD_OPENING, opening->party, now);
        return;
    }
    for (size_t i = 0; opening->position == trial->pair[trial->pair[0] == opening->party] && i < 2;
         i++) {
        struct testimony claim;
        Pb__Signed said = statement_view(trial->claims[i]);
        if (testimony_open(&claim, &trial->court, &said) &&
            rules_refuted(&trial->court, &claim, opening)) {
            trial_convict(control, claim.step == STEP_TAGS ? CHARGE_FALSE_TAG : CHARGE_FALSE_PAD,
                          claim.party, trial->claims[i], said_by(trial, opening->party), now);
            return;
        }
    }
    convict(control, CHARGE_MALFORMED, opening->party, now);
}

void hearings_judge(struct control *control, const struct testimony *testimony, struct moment now)
{
    static void (*const judges[])(struct control *, const struct testimony *, struct moment) = {
        [STEP_BALLOT] = judge_ballot, [STEP_SHARE] = judge_share,     [STEP_REVEAL] = judge_reveal,
        [STEP_TAGS] = judge_tags,     [STEP_OPENING] = judge_opening,
    };
    judges[testimony->step](control, testimony, now);
}
