/* What the parts of a guard share. */
#pragma once

#include "proto/roles/blame/testimony.h"
#include "proto/roles/guard/guard.h"
#include "proto/roles/message.h"
#include "proto/wire/grant.h"

/* Bounds for each relay. */
#define GUARD_SHUFFLES_MAX 32
#define GUARD_EPOCHS_MAX CASE_EPOCHS_MAX
#define GUARD_WITNESSES_MAX 4
#define GUARD_POST_BYTES_MAX ((size_t)8 * 1024 * 1024)
#define SHARES_KEPT 16

/* Pads are made a chunk at a time, which stays in the first-level cache while every member's stream
 * is added, and are sent in batches of a few chunks for each thread. */
#define CHUNK_SIZE ((size_t)16384)
#define CHUNKS_PER_HAND 3

#define GUARD_COUNTERS(X) \
    X(GUARD_REFUSED, "links_refused") \
    X(GUARD_STEPS, "shuffle_steps") \
    X(GUARD_CHECKED, "shuffles_checked") \
    X(GUARD_SIGNED, "epochs_signed") \
    X(GUARD_FAILED, "requests_refused") \
    X(GUARD_RENEWALS, "session_renewals") \
    X(GUARD_TESTIMONIES, "testimonies") \
    X(GUARD_UNFOUNDED, "summonses_refused") \
    X(GUARD_STANDINGS, "standings_kept") \
    X(GUARD_STANDINGS_PASSED, "standings_passed") \
    X(GUARD_STANDINGS_REFUSED, "standings_refused") \
    X(GUARD_PAD_BYTES, "pad_bytes")
enum { GUARD_COUNTERS(COUNTER_ID) GUARD_COUNTER_COUNT };

struct given_share {
    struct subject subject;
    struct statement statement;
};

/* An epoch that we have signed. */
struct signed_epoch {
    unsigned references;
    struct court court;
    size_t party;
    struct keypair dh;
    struct aes_ctr_key *keys; /* with each member */
    uint64_t signed_at;
    uint64_t wanted_at; /* when it last had credit open, or a case */

    /* The worker thread's own. */
    struct given_share shares[SHARES_KEPT];
    size_t shares_given;
    uint64_t first_round_open;
};

/* The data plane's credit, which may come before the request to sign. */
struct pad_order {
    bool open;
    uint8_t id[HASH_SIZE];
    bool begun[PAD_STREAMS];
    uint64_t sent[PAD_STREAMS], until[PAD_STREAMS];
};

/* All that we hold for one relay. */
struct site {
    uint8_t key[KEY_SIZE];
    struct link *control, *pads;
    uint64_t sequence; /* the highest signed */
    struct guard_shuffle *shuffles[GUARD_SHUFFLES_MAX];
    size_t witnesses; /* jobs */
    struct signed_epoch *epochs[GUARD_EPOCHS_MAX];
    struct pad_order orders[GUARD_EPOCHS_MAX];
    struct letter *letters; /* its latest word on each party, for its partners; oldest first */
    bool overflowed;        /* it has said more than is kept */
    bool briefed;           /* its control has been sent what is kept for it, and our session */
    size_t unreceipted;     /* bytes of standings, on the link to its control */
};

struct guard {
    struct party party;
    struct host *host;
    const struct identity *identity;
    struct roster *roster;
    struct guard_settings settings;
    char name[NAME_SIZE];

    struct session *session;
    uint64_t renew_at;
    /* Twice the roster's bound: a removed relay keeps its place until its jobs are done. */
    struct site sites[2 * RELAYS_MAX];
    bool post_due;  /* something has happened that may let letters move */
    uint8_t *batch; /* all zero between batches */
    counter_t counters[GUARD_COUNTER_COUNT];

    /* The worker thread's own. */
    struct memo sessions_seen, shared;
    struct job erase;
    bool erasing;
};

static inline size_t guard_batch_size(const struct guard *guard)
{
    return CHUNK_SIZE * CHUNKS_PER_HAND * (guard->settings.crew ? guard->settings.crew->hands : 1);
}

void guard_shuffle_step(struct guard *guard, struct site *site, Pb__Message **message,
                        struct moment now);
void guard_shuffle_check(struct guard *guard, struct site *site, Pb__Message **message);
void guard_shuffle_sign(struct guard *guard, struct site *site, const Pb__SignRequest *request,
                        struct moment now);
void guard_shuffle_forget(struct site *site, uint64_t number);
/* Forgets those begun before `time`. */
void guard_shuffles_expire(struct site *site, uint64_t time);
size_t guard_shuffles_held(const struct site *site);

void guard_witness(struct guard *guard, struct site *site, Pb__Message **message,
                   struct moment now);

/* Takes a standing for the site's partners. */
void guard_post_take(struct guard *guard, struct site *site, const Pb__Signed *sent);
void guard_post_take_receipt(struct guard *guard, struct site *site, size_t bytes);
/* The site's control has a new link, or has lost its link. */
void guard_post_relink(struct guard *guard, struct site *site);
/* Sends a linked control what it has room for. Returns whether it has had all it missed. */
bool guard_post_deliver(struct guard *guard, struct site *site);
/* Lets go of the site's letters that only pass through, once its partners have had them. */
void guard_post_release(struct guard *guard, struct site *site);
void guard_post_clear(struct site *site);

/* Takes over the court. The caller fills in the keys. */
struct signed_epoch *guard_pads_add(struct site *site, struct court *court, struct moment now);
struct signed_epoch *guard_pads_find(const struct site *site, const uint8_t id[HASH_SIZE]);
void signed_epoch_release(struct signed_epoch *epoch);
bool guard_pads_credit(struct site *site, const Pb__PadCredit *credit) MUST_CHECK;
void guard_pads_end(struct site *site, ProtobufCBinaryData id);
/* Sends one batch of each stream that has credit. Returns whether any has more. */
bool guard_pads_serve(struct guard *guard, struct site *site, struct moment now);
/* Erases the epochs that are past their time, or all for NEVER. */
void guard_pads_expire(struct site *site, uint64_t now);
