/* What parties sign in a case, and the epoch against which it is read. */
#pragma once

#include "proto/crypto/ballot.h"
#include "proto/roles/epoch/descriptor.h"
#include "proto/wire/blame.pb-c.h"
#include "proto/wire/grant.h"

#define PARTIES_MAX (MEMBERS_MAX + GUARDS_MAX)
#define CHECKPOINT_SIZE_MAX 128
/* How long the keys of an ended epoch are kept for its cases, and of how many epochs. */
#define CASE_MEMORY MINUTE
#define CASE_EPOCHS_MAX 8

enum field { FIELD_REQUEST = 1, FIELD_DATA, FIELD_AGREEMENT, FIELD_LOG };

struct subject {
    uint8_t epoch_id[HASH_SIZE];
    enum field field;
    size_t slot; /* for FIELD_AGREEMENT, the place of the member who complained */
    uint64_t round;
};

bool subject_parse(struct subject *subject, const Pb__Subject *sent) MUST_CHECK;
/* Points into the subject. */
Pb__Subject subject_view(const struct subject *subject);
bool subject_equal(const struct subject *a, const struct subject *b);
/* The case's id, which binds the damaged bytes as well. */
void subject_case_id(uint8_t id[HASH_SIZE], const struct subject *subject, const uint8_t *damaged,
                     size_t len);

static inline enum pad_stream subject_stream(const struct subject *subject)
{
    return subject->field == FIELD_REQUEST ? PAD_REQUESTS : PAD_DATA;
}

enum step {
    /* A member's accusation, or its cover for one. `context` is the case's id. */
    STEP_BALLOT = 1,
    /* A guard's share of the decryption of all ballots: a struct share. `context` is the same. */
    STEP_SHARE,
    /* `position` is a bit of a pad stream. `value` has a byte for the bit that the party sent, then
     * one for its pad bit with each guard or, from a guard, with each member. */
    STEP_REVEAL,
    /* `context` is a log hash, which `checkpoint` has the relay's signature for. `value` is the tag
     * for the member who complained or, from that one, the tag it expected of each member. */
    STEP_TAGS,
    /* `position` is another party, and `value` the secret shared with it, and a proof. */
    STEP_OPENING,
};

struct share {
    uint8_t ballots_hash[HASH_SIZE];
    uint8_t sum[BALLOT_SUM_SIZE];
    uint8_t opened[OPENED_SIZE];
};

struct testimony {
    struct subject subject;
    enum step step;
    size_t party;
    uint8_t context[HASH_SIZE];
    uint64_t position;
    size_t len, checkpoint_len;
    uint8_t value[MEMBERS_MAX * AGREEMENT_TAG_SIZE];
    uint8_t checkpoint[CHECKPOINT_SIZE_MAX], checkpoint_signature[SIGNATURE_SIZE];
};

/* An epoch, as a case needs it. It never changes. */
struct court {
    struct roster *roster;
    struct descriptor descriptor;
    struct blob epoch, signatures; /* as they were sent; a guard has no signatures */
};

/* Checks the descriptor's layout, and no signature. */
bool court_open(struct court *court, struct roster *roster, ProtobufCBinaryData epoch,
                ProtobufCBinaryData signatures, struct error *err) MUST_CHECK;
void court_close(struct court *court);
size_t court_parties(const struct court *court);
bool court_is_guard(const struct court *court, size_t party);
const struct roster_entry *court_party(const struct court *court, size_t party);
/* The party with this key, or -1. */
int court_find(const struct court *court, const uint8_t key[KEY_SIZE]);
/* Its Diffie-Hellman key. */
const uint8_t *court_point(const struct court *court, size_t party);

struct statement testimony_sign(const struct testimony *testimony, const struct identity *signer);
/* Whether it is signed by the party that it names, is about this epoch, comes from a party that
 * speaks at its step, and has that step's layout. */
bool testimony_open(struct testimony *testimony, const struct court *court,
                    const Pb__Signed *sent) MUST_CHECK;
/* Points into the testimony. */
Pb__Signed testimony_checkpoint(const struct testimony *testimony);
