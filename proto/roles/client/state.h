/* What the parts of a client share. */
#pragma once

#include "proto/roles/client/client.h"
#include "proto/roles/client/exchange.h"
#include "proto/roles/epoch/descriptor.h"
#include "proto/roles/epoch/keys.h"
#include "proto/roles/message.h"

#define OFFERS_MAX 4
#define SESSION_SHUFFLES_MAX 1024 /* a session is renewed well before it has served this many */
#define CHECKPOINTS_KEPT 8

#define CLIENT_COUNTERS(X) \
    X(CLIENT_EPOCHS, "epochs") \
    X(CLIENT_CELLS, "cells") \
    X(CLIENT_RESENT, "frames_resent") \
    X(CLIENT_REPAIRS, "repairs_sent") \
    X(CLIENT_RENEWALS, "session_renewals") \
    X(CLIENT_OFFERS_REFUSED, "offers_refused") \
    X(CLIENT_ALARMS, "alarms") \
    X(CLIENT_MALFORMED, "drop_frame_malformed") \
    X(CLIENT_UNKNOWN_EPOCH, "drop_frame_unknown_epoch") \
    X(CLIENT_WRONG_ROUND, "drop_frame_wrong_round") \
    X(CLIENT_REPLAYED, "drop_frame_replayed") \
    X(CLIENT_FORGED, "drop_frame_forged") \
    X(CLIENT_INBOX_FULL, "drop_receive_queue_full")
enum { CLIENT_COUNTERS(COUNTER_ID) CLIENT_COUNTER_COUNT };

struct client_session {
    struct session *session;
    uint64_t number, born;
    struct memo shared;
    /* Of each shuffle that we accepted an epoch from. */
    size_t base_count;
    uint8_t bases[SESSION_SHUFFLES_MAX][POINT_SIZE];
};

/* A round of the log, as its frames come in. */
struct arrival {
    bool polled;
    uint32_t held; /* data frames; before the poll, they are unchecked */
    uint32_t aggregate;
    struct poll_body body; /* points into `body_bytes` */
    uint8_t digest[HASH_SIZE];
    uint8_t body_bytes[POLL_BODY_MAX];
    uint16_t frame_len[ROUND_FRAMES_MAX];
    uint8_t frames[ROUND_FRAMES_MAX][FRAME_MAX];
};

/* What a round leaves behind until it is confirmed. */
struct past_round {
    uint32_t aggregate; /* that we expect */
    struct grant_list grants;
    uint64_t acked;  /* a mask */
    uint64_t staged; /* parts of the inbox, up to and with this round's */
    uint32_t sent;   /* the outbox's position after this round's cell */
};

struct sent_cell {
    uint64_t round, sent_at;
    uint32_t resend; /* a bit for each part */
    size_t len;
    uint8_t frames[CELL_PARTS_MAX * CELL_FRAME_SIZE];
};

/* What the start of an epoch means for the persona. It takes effect once it is confirmed. */
struct succession {
    bool broken;      /* we do not continue from an earlier epoch */
    bool member_lost; /* someone else does not */
    uint32_t rewind_to;
};

struct log_mark {
    uint64_t rounds;
    uint8_t hash[HASH_SIZE];
};

struct client_epoch {
    struct link_keys link;
    struct slot_keys slot_keys;
    struct aes_ctr_key pads[GUARDS_MAX];
    uint8_t (*pair_keys)[PRF_KEY_SIZE];
    uint64_t slot; /* the secret that everything else protects */

    uint64_t sequence, instance, session_number;
    uint8_t id[HASH_SIZE];
    struct roster *roster;
    size_t pipeline, guards, members, slots, place;
    uint32_t *places; /* of the members, on the roster */

    struct log_mark head;
    struct arrival *arrivals; /* W */
    struct past_round *past;  /* W + 1 */
    struct sent_cell *cells;  /* W */
    uint64_t answered;        /* rounds for which we sent a cell */
    uint64_t granted;
    uint64_t introduce; /* a mask */
    bool silent;        /* we send no more cells in it */
    bool confirmed;     /* a good aggregate has come */

    struct succession succession;
    uint8_t company[MEMBERS_MAX / 8]; /* the persona's anonymity set, by place in this epoch */
    uint64_t enter_by;                /* while the old log's tail is fetched */

    uint64_t repair_counter, remind_counter, heard_at, ask_at, ask_gap;
    unsigned asked;
    struct log_mark checkpoints[CHECKPOINTS_KEPT];
    size_t checkpoint_count;
};

struct client_persona {
    struct persona_chain chain;
    bool open, retire;
    uint64_t born;
};

struct client {
    struct party party;
    struct host *host;
    struct client_io *io;
    const struct identity *identity;
    struct client_settings settings;
    struct roster *roster;
    const struct roster_entry *relay;
    bool dialled;

    struct link *control;
    bool welcome;
    uint64_t relay_serial; /* of the roster that control has, or has been sent */
    uint64_t instance, sequence, sessions_made;
    struct client_session *sessions[2]; /* the newest, and the one before */
    enum { STAYING, LEAVING, LEFT } presence;
    uint64_t leave_by;

    /* `previous` is kept until `current` is confirmed, in case that one turns out void. */
    struct client_epoch *previous, *current, *offers[OFFERS_MAX]; /* newest first */
    struct statement complaint;
    struct statement checkpoint; /* the last that control sent */
    struct log_mark checkpoint_mark;

    struct client_persona *persona;
    struct exchange *exchange;
    struct endpoint *endpoint;
    uint64_t staged;

    uint64_t due, slept_at; /* when we meant to run next, and when we last found that we had not */
    struct error refusal, service, hold, alarm;
    counter_t counters[CLIENT_COUNTER_COUNT];
};

static inline void client_count(struct client *client, size_t counter)
{
    counter_add(&client->counters[counter], 1);
}

static inline struct past_round *epoch_past(const struct client_epoch *epoch, uint64_t round)
{
    return &epoch->past[round % (epoch->pipeline + 1)];
}

static inline struct arrival *epoch_arrival(const struct client_epoch *epoch, uint64_t round)
{
    return &epoch->arrivals[round % epoch->pipeline];
}

/* False while we wait to begin afresh in it. */
static inline bool epoch_carries_persona(const struct client_epoch *epoch)
{
    return epoch->confirmed || !epoch->succession.broken;
}

static inline const uint8_t *epoch_identity(const struct client_epoch *epoch, size_t member)
{
    return epoch->roster->members.entries[epoch->places[member]].key;
}

/* client.c */
void client_alarm(struct client *client, const char *format, ...) PRINTF_LIKE(2, 3);
void client_note_time(struct client *client, struct moment now);
/* Raises an alarm unless this host has lately been asleep or frozen. */
void client_thrown_out(struct client *client, const char *how, struct moment now);

/* join.c */
void join_send(struct client *client);
/* Gives up our place, if we have one, and asks for another under new keys. */
void join_anew(struct client *client, struct moment now);
/* Renews the session when due. Returns when to look again. */
uint64_t join_tend(struct client *client, struct moment now);
/* Erases the older session once an epoch runs on the newest. */
void join_session_confirmed(struct client *client, uint64_t number);
void join_forget_sessions(struct client *client);

/* offer.c */
void offer_take(struct client *client, const Pb__Offer *offer, struct moment now);
void offers_clear(struct client *client, size_t from);
void epoch_free(struct client_epoch **held);

/* follow.c */
bool follow_round_whole(const struct client_epoch *epoch, uint64_t round);
/* Asks for all that is missing of the next rounds, up to `until`. */
void follow_ask(struct client *client, struct client_epoch *epoch, uint64_t until);
uint64_t follow_tend(struct client *client, struct moment now);

/* round.c */
/* Takes the next round, which is whole, into the log, and answers it. */
void round_take(struct client *client, struct client_epoch *epoch, struct moment now);
void round_take_checkpoint(struct client *client, const Pb__Signed *sent);

/* cell.c */
/* `grants` is NULL in the first W rounds. Returns the aggregate to expect. */
uint32_t cell_send(struct client *client, struct client_epoch *epoch, uint64_t round,
                   const struct grant_list *grants, struct moment now);
void cell_resend_due(struct client *client, struct client_epoch *epoch);

/* succession.c */
/* Enters the newest offered epoch whose first poll has come, once the old log is matched. */
void succession_try(struct client *client, struct moment now);

/* persona.c */
/* At an epoch's first good aggregate: keeps or replaces the persona, or holds the traffic. */
void persona_confirm(struct client *client, struct client_epoch *epoch, struct moment now);
void persona_close(struct client *client);
size_t persona_company(const struct client_epoch *epoch);
size_t persona_least_company(const struct client *client, const struct roster *roster);
