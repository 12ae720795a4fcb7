/* The course of a case: opening it, calling for testimony, deadlines, and the verdict. */
#include "proto/roles/control/trial.h"

/* Counted from the last answer, as many members may share one slow machine. */
#define MEMBER_WAIT (3 * SECOND)
#define GUARD_WAIT (10 * SECOND)
/* The fifth hearing must begin while honest parties still hold the epoch. */
#define HEARING_MAX (CASE_MEMORY / 4 - SECOND)
#define EXCUSE_GAP (10 * MINUTE)
/* Evidence is big, so it waits for the next epoch to start, but no longer than this. */
#define EVIDENCE_WAIT SECOND

static const struct hearing_rule {
    enum step step;
    bool of_guards;
} hearing_rules[HEARINGS] = {
    [HEAR_BALLOTS] = {STEP_BALLOT, false},     [HEAR_SHARES] = {STEP_SHARE, true},
    [HEAR_MEMBER_BITS] = {STEP_REVEAL, false}, [HEAR_GUARD_BITS] = {STEP_REVEAL, true},
    [HEAR_TAGS] = {STEP_TAGS, false},          [HEAR_OPENINGS] = {STEP_OPENING, true},
};

void trial_close(struct control *control)
{
    struct trial *trial = control->trial;
    if (!trial)
        return;
    for (size_t i = 0; i < HEARINGS; i++) {
        for (size_t party = 0; trial->heard[i] && party < court_parties(&trial->court); party++)
            blob_clear(&trial->heard[i][party].body);
        free(trial->heard[i]);
    }
    blob_clear(&trial->copies);
    blob_clear(&trial->damaged);
    blob_clear(&trial->ballots);
    blob_clear(&trial->checkpoint.body);
    court_close(&trial->court);
    free(trial);
    control->trial = NULL;
}

static struct link *link_of(struct control *control, size_t party)
{
    const uint8_t *key = court_party(&control->trial->court, party)->key;
    struct member *member = members_find(control, key);
    int guard = roster_find(&control->roster->guards, key);
    if (member)
        member->summonses_open++;
    return member                                         ? member->link
           : guard >= 0 && control->guards[guard].welcome ? control->guards[guard].link
                                                          : NULL;
}

/* Each hearing rests on all that was said in the one before. */
static size_t gather_grounds(const struct trial *trial, size_t party, Pb__Signed *grounds)
{
    size_t count = 0;
    if (trial->hearing == HEAR_TAGS)
        grounds[count++] = statement_view(&trial->checkpoint);
    else if (trial->hearing == HEAR_OPENINGS)
        grounds[count++] = statement_view(trial->claims[trial->pair[0] == party]);
    else if (trial->hearing != HEAR_BALLOTS)
        for (size_t i = 0; i < court_parties(&trial->court); i++)
            if (trial->heard[trial->hearing - 1][i].body.len)
                grounds[count++] = statement_view(&trial->heard[trial->hearing - 1][i]);
    return count;
}

static void summon(struct control *control, size_t party)
{
    const struct trial *trial = control->trial;
    Pb__Signed grounds[MEMBERS_MAX], *pointers[MEMBERS_MAX];
    Pb__Subject subject = subject_view(&trial->subject);
    Pb__Summons summons = PB__SUMMONS__INIT;
    summons.subject = &subject;
    summons.step = hearing_rules[trial->hearing].step;
    summons.bit = (uint32_t)trial->bit;
    if (trial->hearing == HEAR_BALLOTS)
        summons.damaged = record_bytes(trial->damaged.data, trial->damaged.len);
    summons.grounds = pointers;
    summons.n_grounds = gather_grounds(trial, party, grounds);
    for (size_t i = 0; i < summons.n_grounds; i++)
        pointers[i] = &grounds[i];
    SEND(control->host, link_of(control, party), SUMMONS, summons, &summons);
}

static void extend_deadline(struct trial *trial, struct moment now)
{
    uint64_t wait = hearing_rules[trial->hearing].of_guards ? GUARD_WAIT : MEMBER_WAIT;
    trial->deadline = MIN(now.us + wait, trial->hearing_ends);
}

void trial_hear(struct control *control, enum hearing hearing, struct moment now)
{
    struct trial *trial = control->trial;
    trial->hearing = hearing;
    trial->heard[hearing] = mem_new(court_parties(&trial->court), sizeof(struct statement));
    trial->awaited = 0;
    trial->hearing_ends = now.us + HEARING_MAX;
    extend_deadline(trial, now);
    for (size_t party = 0; party < court_parties(&trial->court); party++) {
        trial->asked[party] =
            hearing == HEAR_OPENINGS
                ? party == trial->pair[0] || party == trial->pair[1]
                : court_is_guard(&trial->court, party) == hearing_rules[hearing].of_guards;
        trial->awaited += trial->asked[party];
        if (trial->asked[party])
            summon(control, party);
    }
}

void trial_dispute(struct control *control, size_t a, const struct statement *a_said, size_t b,
                   const struct statement *b_said, struct moment now)
{
    struct trial *trial = control->trial;
    trial->pair[0] = a;
    trial->pair[1] = b;
    trial->claims[0] = a_said;
    trial->claims[1] = b_said;
    trial_hear(control, HEAR_OPENINGS, now);
}

static void publish_evidence(struct control *control)
{
    Pb__Signed evidence = statement_view(&control->evidence);
    EACH_MEMBER (control, member)
        if (evidence.body.len)
            SEND(control->host, member->link, EVIDENCE, evidence, &evidence);
    blob_clear(&control->evidence.body);
}

void trial_convict(struct control *control, enum charge charge, size_t party,
                   const struct statement *said, const struct statement *shown_by,
                   struct moment now)
{
    const struct trial *trial = control->trial;
    struct finding finding = {.charge = charge,
                              .culprit = court_party(&trial->court, party)->key,
                              .subject = trial->subject};
    if (said)
        finding.grounds[finding.ground_count++] = statement_view(said);
    if (shown_by)
        finding.grounds[finding.ground_count++] = statement_view(shown_by);
    if (charge == CHARGE_WRONG_SUM)
        finding.ballots = trial->ballots;

    publish_evidence(control);
    control->evidence = verdict_sign(&trial->court, &finding, control->identity, now.unix_s);
    control->evidence_by = now.us + EVIDENCE_WAIT;
    /* Nobody is punished on evidence that would fail the check that anyone can run. */
    Pb__Signed evidence = statement_view(&control->evidence);
    struct verdict verdict;
    struct error err;
    if (verdict_check(&verdict, &evidence, NULL, trial->court.roster, &err)) {
        sanctions_impose(control, &verdict, &evidence, now);
    } else {
        host_note(control->host, NOTE_WARNING, "a case ends without a verdict: %s", err.text);
        blob_clear(&control->evidence.body);
    }
    trial_close(control);
}

static int party_asked(const struct control *control, const uint8_t key[KEY_SIZE])
{
    int party = control->trial ? court_find(&control->trial->court, key) : -1;
    return party >= 0 && control->trial->asked[party] ? party : -1;
}

bool trial_needs(const struct control *control, const struct member *member)
{
    const uint8_t *key = control->roster->members.entries[member_place(control, member)].key;
    return control->trial && court_find(&control->trial->court, key) >= 0;
}

void trial_summon_again(struct control *control, const uint8_t key[KEY_SIZE])
{
    int party = party_asked(control, key);
    if (party >= 0)
        summon(control, (size_t)party);
}

void trial_take_testimony(struct control *control, const uint8_t key[KEY_SIZE],
                          const Pb__Signed *sent, struct moment now)
{
    struct trial *trial = control->trial;
    int found = party_asked(control, key);
    if (found < 0)
        return;
    /* What is not the answer may be a late one to an earlier call, so the deadline deals with it.
     */
    struct testimony testimony;
    size_t party = (size_t)found;
    if (!testimony_open(&testimony, &trial->court, sent) || testimony.party != party ||
        !subject_equal(&testimony.subject, &trial->subject) ||
        testimony.step != hearing_rules[trial->hearing].step)
        return;
    trial->asked[party] = false;
    trial->awaited--;
    trial->heard[trial->hearing][party] = statement_copy(sent);
    extend_deadline(trial, now);
    hearings_judge(control, &testimony, now);
}

/* A case needs every member of its epoch, so one that has lost a member gets none. */
static bool can_try(const struct control *control, const struct subject *subject, struct moment now)
{
    const struct launch *running = control->running;
    if (!running || !running->shuffle || running->dead ||
        sanctions_first_guard(control, now) >= 0 ||
        memcmp(running->summary.id, subject->epoch_id, HASH_SIZE) != 0)
        return false;
    size_t present = 0;
    EACH_MEMBER (control, member)
        present += member_keeps(member, &member->running, now) ||
                   (member->running.taken && member->leaving);
    return present == running->summary.members;
}

static void open_trial(struct control *control, const struct subject *subject, struct moment now)
{
    const struct launch *running = control->running;
    trial_close(control);
    struct trial *trial = control->trial = mem_new(1, sizeof *trial);
    trial->subject = *subject;
    trial->deadline = now.us + MEMBER_WAIT;
    if (!court_open(&trial->court, running->roster,
                    record_bytes(running->descriptor.data, running->descriptor.len),
                    record_bytes(running->signatures, running->shuffle->steps * SIGNATURE_SIZE),
                    NULL))
        abort();
    control_count(control, CONTROL_CASES);
}

void trial_take_damage(struct control *control, const Pb__Damage *damage, struct moment now)
{
    struct subject subject;
    if (!subject_parse(&subject, damage->subject))
        return;
    if (subject.field <= FIELD_DATA) {
        control->watching = false;
        if (!control->trial && can_try(control, &subject, now) &&
            subject.slot < control->running->summary.slots)
            open_trial(control, &subject, now);
    }
    if (control->trial && control->trial->hearing == HEAR_NOTHING &&
        subject_equal(&control->trial->subject, &subject))
        hearings_begin(control, damage, now);
}

/* A complaint stops everyone, so it goes before a slot's case, which will come again. */
static void try_complaint(struct control *control, struct moment now)
{
    struct launch *running = control->running;
    if (!running || !running->complained_of.field)
        return;
    struct subject subject = running->complained_of;
    running->complained_of.field = 0;
    if ((control->trial && control->trial->subject.field == FIELD_AGREEMENT) ||
        !can_try(control, &subject, now))
        return;
    open_trial(control, &subject, now);
    Pb__Subject inspect = subject_view(&subject);
    SEND(control->host, control->dataplane, INSPECT, inspect, &inspect);
}

/* Most members falling silent together is more likely the network's doing than theirs. That
 * excuse is rationed, or a majority could jam for ever. */
static void time_out(struct control *control, struct moment now)
{
    const struct trial *trial = control->trial;
    bool crowd = !hearing_rules[trial->hearing].of_guards && trial->awaited > 2 &&
                 2 * trial->awaited > trial->court.descriptor.members &&
                 now.us >= control->next_excuse_at;
    if (crowd)
        control->next_excuse_at = now.us + EXCUSE_GAP;
    size_t party = 0;
    while (party < PARTIES_MAX && !trial->asked[party])
        party++;
    if (crowd || party == PARTIES_MAX)
        trial_close(control);
    else
        trial_convict(control, CHARGE_SILENT, party, NULL, NULL, now);
}

bool trial_holds_epochs(const struct control *control)
{
    return control->trial &&
           control->sequence - control->trial->court.descriptor.record->sequence >=
               CASE_EPOCHS_MAX - 3;
}

uint64_t trial_tend(struct control *control, struct moment now)
{
    try_complaint(control, now);
    if (control->trial && now.us >= control->trial->deadline)
        time_out(control, now);

    const struct launch *running = control->running;
    struct subject present = {0};
    if (running)
        memcpy(present.epoch_id, running->summary.id, HASH_SIZE);
    bool wanted = control->evidence.body.len || (!control->trial && !control->watching);
    bool whole = wanted && can_try(control, &present, now);
    if (whole || now.us >= control->evidence_by)
        publish_evidence(control);
    if (whole && !control->trial && !control->watching) {
        control->watching = true;
        SEND(control->host, control->dataplane, WATCH, watch, &control->watch);
    }
    return MIN(control->trial ? control->trial->deadline : NEVER,
               control->evidence.body.len ? control->evidence_by : NEVER);
}
