/* What the parts of control share. Links only record what they are told; after each batch of
 * events, plan.c compares what runs with what should, and acts on the difference. */
#pragma once

#include "proto/roles/blame/rules.h"
#include "proto/roles/control/control.h"
#include "proto/roles/message.h"

/* Spares for the members of now, and for those of the next epoch. */
#define POOL_MAX (2 * (SPARES_MAX + 1))
#define DATAPLANE_COUNTERS_MAX 384
/* How long a member keeps its seat without a link: a few of its longest gaps between dials. */
#define RETURN_WAIT (6 * SECOND)

#define CONTROL_COUNTERS(X) \
    X(CONTROL_EPOCHS, "epochs") \
    X(CONTROL_ABANDONED, "epochs_abandoned") \
    X(CONTROL_SHUFFLES, "shuffles") \
    X(CONTROL_FAILURES, "guard_failures") \
    X(CONTROL_JOINS, "joins") \
    X(CONTROL_RENEWALS, "session_renewals") \
    X(CONTROL_LEAVES, "leaves") \
    X(CONTROL_DEPARTURES, "departures") \
    X(CONTROL_COMPLAINTS, "complaints") \
    X(CONTROL_CASES, "cases") \
    X(CONTROL_FRUITLESS, "cases_without_a_bit") \
    X(CONTROL_MUTED, "slots_muted") \
    X(CONTROL_VERDICTS, "verdicts") \
    X(CONTROL_STANDINGS, "standings_taken") \
    X(CONTROL_STANDINGS_REFUSED, "standings_refused") \
    X(CONTROL_REFUSED, "links_refused")
enum { CONTROL_COUNTERS(COUNTER_ID) CONTROL_COUNTER_COUNT };

struct member_session {
    uint64_t serial; /* control's name for it; 0 for none */
    struct statement statement;
    struct session_points points;
};

/* A member's place in an epoch. */
struct seat {
    bool taken;
    uint64_t instance, serial;
};

/* A party's sanction, on its way to our partners. */
struct telling {
    struct sanction sanction; /* as last seen */
    unsigned owed;            /* a bit for each guard that has yet to be sent it */
};

struct member {
    struct link *link;
    uint64_t instance;
    struct member_session sessions[2]; /* the newest, and the one that it is to replace */
    unsigned sessions_wasted;          /* replaced unused, since it last held only one */
    uint64_t joined_at, renew_by;
    bool leaving, ready;
    uint64_t offers_open, summonses_open;
    unsigned complaints_free;
    struct seat running, pending;
    uint64_t awaited_until; /* it has a seat but no link, and may be back in a moment */

    uint64_t held_until;
    unsigned strikes, flaps;
    struct sanction sanction;
    struct telling telling;
    uint64_t busy_until; /* limits the rate of its messages */
};

struct guard_peer {
    struct link *link;
    bool welcome;
    struct statement session; /* empty until it has sent one */
    uint8_t point[POINT_SIZE];
    struct error refusal;
    struct sanction sanction;
    struct telling telling;
    bool briefed;       /* it has had every sanction, or is owed it */
    size_t unreceipted; /* bytes of standings */
};

/* The sessions that go into a shuffle. */
struct lineup {
    unsigned references;
    uint64_t generation;
    size_t count;
    uint64_t *serials; /* by place on the roster; 0 for a member who is not in it */
    uint8_t guard_points[GUARDS_MAX * POINT_SIZE];
    struct blob input; /* a ShuffleInput */
};

struct shuffle {
    uint64_t number, began;
    struct lineup *lineup;
    size_t steps;
    struct blob lists[GUARDS_MAX], proofs[GUARDS_MAX];
    unsigned checked; /* a bit for each guard */
    bool ready;
    uint8_t id[HASH_SIZE];
};

/* An epoch that runs, or is on its way. */
struct launch {
    struct epoch_summary summary;
    enum { SIGNING, OFFERED, STARTING, RUNNING } stage;
    struct roster *roster;
    uint64_t generation; /* 0 for one that an earlier control started */
    uint8_t *identities;

    struct shuffle *shuffle;
    struct blob descriptor;
    uint8_t signatures[GUARDS_MAX * SIGNATURE_SIZE];
    unsigned signed_by;
    uint8_t link_secret[KEY_SIZE];
    bool dataplane_ready;
    bool hurried; /* it starts without waiting for anyone to be ready */
    bool drain;
    uint64_t deadline;

    bool complaint;
    struct subject complained_of;   /* until its case opens; else its field is 0 */
    uint8_t fruitless[MEMBERS_MAX]; /* each slot's cases that named no bit */
    bool dead;                      /* it can get no more pads */
    uint64_t all_silent_until;
};

struct control {
    struct party party;
    struct host *host;
    struct control_records *records;
    const struct identity *identity;
    struct control_settings settings;
    struct roster *roster;
    bool dialled;

    struct member *members; /* by place on the roster */
    struct guard_peer guards[GUARDS_MAX];
    uint64_t serials;    /* the last given to a session or a shuffle */
    uint64_t generation; /* rises with each guard's session and each roster */

    struct link *dataplane;
    bool dataplane_welcome, dataplane_known;
    char trouble[200];
    uint64_t trouble_since, round_trip, checkpoint_asked_at;
    struct named_count dataplane_counters[DATAPLANE_COUNTERS_MAX];
    size_t dataplane_counter_count;
    struct gauges gauges;
    uint64_t reported_at, counted_at;

    struct lineup *goal;
    struct shuffle *pool[POOL_MAX]; /* oldest first */
    size_t pool_count;
    uint64_t retry_at, retry_gap;
    struct error failure;

    struct launch *running, *pending;
    uint64_t sequence, rotate_to, rotate_at, needed_at;
    uint64_t verdicts_seen, verdicts_told; /* of those that the records count */
    bool may_tell;                         /* a guard may be owed a standing, and have room */
    struct trial *trial;
    bool watching; /* the data plane will report the next damage */
    Pb__Watch watch;
    struct statement evidence; /* of the last verdict, until members are sent it */
    uint64_t evidence_by, next_excuse_at;

    char service[400]; /* what members were last told */
    counter_t counters[CONTROL_COUNTER_COUNT];
};

#define EACH_MEMBER(control, each) \
    for (struct member * (each) = (control)->members; \
         (each) < (control)->members + (control)->roster->members.count; (each)++)

static inline size_t member_place(const struct control *control, const struct member *member)
{
    return (size_t)(member - control->members);
}

static inline void control_count(struct control *control, size_t counter)
{
    counter_add(&control->counters[counter], 1);
}

/* control.c */
void control_offer_roster(struct control *control, ProtobufCBinaryData bytes, struct moment now);

/* members.c */
void members_receive(struct control *control, struct link *link, const Pb__Message *message,
                     struct moment now);
void members_link_down(struct control *control, struct member *member, struct moment now);
/* Throws a member out, and holds it back. `why` follows its name. */
void members_evict(struct control *control, struct member *member, const char *why,
                   struct moment now);
/* Refuses one whom a verdict keeps out. */
void members_dismiss(struct control *control, struct member *member);
void members_notify(struct control *control, const struct member *member, enum notice kind,
                    const char *text);
void members_forget_session(struct member_session *session);
/* Releases leavers and gives up on the awaited. Returns when to look again. */
uint64_t members_tend(struct control *control, struct moment now);
struct member *members_find(const struct control *control, const uint8_t key[KEY_SIZE]);
bool member_wanted(const struct member *member, struct moment now);
bool member_keeps(const struct member *member, const struct seat *seat, struct moment now);
/* Its session in a lineup, if it still holds that one. */
const struct member_session *member_session_in(const struct control *control,
                                               const struct member *member,
                                               const struct lineup *lineup);

/* guards.c */
void guards_link_up(struct control *control, struct link *link);
void guards_receive(struct control *control, struct link *link, const Pb__Message *message,
                    struct moment now);
void guards_link_down(struct control *control, struct link *link);
/* The first that is not ready for work, or -1. */
int guards_first_missing(const struct control *control);
/* Counts a guard's fault, and puts off the next shuffle. */
void guards_failed(struct control *control, size_t guard, const char *why, struct moment now);

/* pool.c */
struct lineup *lineup_of_wanted(struct control *control, struct moment now);
void lineup_release(struct lineup *lineup);
void pool_begin(struct control *control, struct moment now);
void pool_take_step(struct control *control, size_t guard, const Pb__ShuffleAnswer *answer,
                    struct moment now);
void pool_take_checked(struct control *control, size_t guard, uint64_t number);
struct shuffle *pool_find(const struct control *control, uint64_t number);
void pool_remove(struct control *control, const struct shuffle *shuffle);
/* Removes and frees it, and tells the guards. */
void pool_drop(struct control *control, struct shuffle *shuffle);
void pool_clear(struct control *control);
void shuffle_free(struct shuffle *shuffle);

/* A shuffle as a record, which points into it. */
struct shuffle_view {
    Pb__Shuffle record;
    Pb__ShuffleStep steps[GUARDS_MAX], *pointers[GUARDS_MAX];
};
Pb__Shuffle *shuffle_view(struct shuffle_view *view, const struct shuffle *shuffle);

/* launch.c */
/* Of the members that have a pending seat. */
void launch_begin(struct control *control, struct shuffle *shuffle, const char *cause, bool hurried,
                  struct moment now);
void launch_take_signature(struct control *control, size_t guard, const Pb__SignAnswer *answer,
                           struct moment now);
void launch_take_ready(struct control *control, struct member *member, uint64_t sequence,
                       struct moment now);
/* Moves the pending epoch on, or abandons it. Returns when to look again. */
uint64_t launch_tend(struct control *control, bool can_drain, struct moment now);
/* A member of the epoch says that the aggregate of the subject's round was wrong. */
void launch_take_complaint(struct control *control, const struct subject *subject);
/* Unless the data plane was told to start it. */
void launch_abandon(struct control *control);
void launch_take_running(struct control *control, const Pb__Running *running, struct moment now);
/* Tells the records of the running epoch's traffic. */
void launch_count_running(const struct control *control);
void launch_end_running(struct control *control);
void launch_end_pending(struct control *control);

/* dataplane.c */
void dataplane_link_up(struct control *control, struct link *link);
void dataplane_receive(struct control *control, const Pb__Message *message, struct moment now);
void dataplane_link_down(struct control *control);
void dataplane_configure(struct control *control);
void dataplane_ask_checkpoint(struct control *control, struct moment now);

/* trial.c */
void trial_take_damage(struct control *control, const Pb__Damage *damage, struct moment now);
void trial_take_testimony(struct control *control, const uint8_t key[KEY_SIZE],
                          const Pb__Signed *sent, struct moment now);
/* For a party whose link is new. */
void trial_summon_again(struct control *control, const uint8_t key[KEY_SIZE]);
bool trial_needs(const struct control *control, const struct member *member);
/* Whether one more epoch might make a party forget that of the open case. */
bool trial_holds_epochs(const struct control *control);
uint64_t trial_tend(struct control *control, struct moment now);
void trial_close(struct control *control);

/* sanctions.c */
/* Of the parties that were not on `former`, which may be NULL. */
void sanctions_load(struct control *control, const struct roster *former);
/* Takes up the verdicts of other channels. */
void sanctions_follow(struct control *control, struct moment now);
void sanctions_impose(struct control *control, const struct verdict *verdict,
                      const Pb__Signed *evidence, struct moment now);
/* The first guard under one, or -1. */
int sanctions_first_guard(const struct control *control, struct moment now);
bool sanction_in_force(const struct sanction *sanction, struct moment now);
/* To follow a name. */
const char *sanction_words(const struct sanction *sanction);

/* sharing.c */
void sharing_tell(struct control *control);
void sharing_take_receipt(struct control *control, struct guard_peer *guard, size_t bytes);
void sharing_hear(struct control *control, const Pb__Signed *sent, struct moment now);

/* plan.c */
uint64_t plan_tick(struct control *control, struct moment now);

/* status.c */
/* Why no traffic can flow, whoever joins. */
bool status_stopped(const struct control *control, struct moment now, struct error *why);
