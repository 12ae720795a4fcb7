/* A case at control. There is one at a time, and it runs beside the traffic. */
#pragma once

#include "proto/roles/blame/verdict.h"
#include "proto/roles/control/state.h"

/* The calls for testimony, in their order. */
enum hearing {
    HEAR_NOTHING, /* the data plane has yet to send the tags */
    HEAR_BALLOTS,
    HEAR_SHARES,
    HEAR_MEMBER_BITS,
    HEAR_GUARD_BITS,
    HEAR_TAGS,
    HEAR_OPENINGS,
    HEARINGS,
};

struct trial {
    struct court court;
    struct subject subject;
    enum hearing hearing;
    uint64_t deadline, hearing_ends;
    size_t awaited;
    bool asked[PARTIES_MAX];
    struct statement *heard[HEARINGS]; /* by party */

    struct blob copies; /* `len` bytes from each party */
    size_t len;
    uint8_t context[HASH_SIZE]; /* the case's id, or the log's hash */

    /* For a slot. */
    struct blob damaged, ballots;
    struct share sum;
    uint8_t shares[GUARDS_MAX * POINT_SIZE];
    uint64_t pad_offset;
    size_t bit;
    uint8_t pad_bits[MEMBERS_MAX][GUARDS_MAX];

    /* For tags. */
    struct statement checkpoint;
    uint32_t given[MEMBERS_MAX], expected[MEMBERS_MAX];

    /* Two who contradict each other, and what they said. */
    size_t pair[2];
    const struct statement *claims[2];
};

/* trial.c. Each of these may end the trial, which is then not to be touched. */
void trial_hear(struct control *control, enum hearing hearing, struct moment now);
void trial_dispute(struct control *control, size_t a, const struct statement *a_said, size_t b,
                   const struct statement *b_said, struct moment now);
/* `said` and `shown_by` may be NULL. */
void trial_convict(struct control *control, enum charge charge, size_t party,
                   const struct statement *said, const struct statement *shown_by,
                   struct moment now);

/* hearings.c */
void hearings_begin(struct control *control, const Pb__Damage *damage, struct moment now);
/* A testimony of the right party, subject and step, which is in `heard` already. */
void hearings_judge(struct control *control, const struct testimony *testimony, struct moment now);
