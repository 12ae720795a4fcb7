/* The rules of a case: what makes a testimony true. Witnesses make theirs by these, and control,
 * the clients and the offline check all judge by them. Every testimony here has been opened. */
#pragma once

#include "proto/roles/blame/testimony.h"

/* A log's hash after so many polls. */
struct log_mark {
    uint64_t rounds;
    uint8_t hash[HASH_SIZE];
};

struct statement log_mark_sign(const struct log_mark *mark, const uint8_t epoch_id[HASH_SIZE],
                               const char *label, const struct identity *signer);
/* Checks no signature. */
bool log_mark_parse(struct log_mark *mark, const uint8_t epoch_id[HASH_SIZE],
                    const Pb__Signed *sent) MUST_CHECK;
/* Whether the epoch's relay has signed it. */
bool rules_checkpoint(struct log_mark *mark, const struct court *court,
                      const Pb__Signed *sent) MUST_CHECK;

struct ballot_terms rules_ballot_terms(const struct court *court, const struct testimony *ballot);
bool rules_ballot_valid(const struct court *court, const struct testimony *ballot);

/* Fills in all of a share but `opened`, from every member's ballot, back to back. */
bool rules_sum_ballots(struct share *share, const uint8_t *ballots, size_t count) MUST_CHECK;
/* What the proof in a share or an opening is bound to. */
void rules_proof_context(uint8_t context[HASH_SIZE], const struct testimony *testimony);
bool rules_share_valid(const struct court *court, const struct testimony *share);

uint8_t rules_pad_bit(const struct aes_ctr_key *key, enum pad_stream stream, uint64_t position);
/* Completes a reveal from the pad keys that the party shares with each of the other side. */
void rules_write_reveal(struct testimony *reveal, const struct aes_ctr_key *keys, size_t count);
/* Whether the bit that it says it sent is its pads and nothing more. */
bool rules_reveal_innocent(const struct testimony *reveal);

/* What a reveal or a statement of tags says of the secret that its party shares with `peer`: a pad
 * bit or a tag. Fails if it says nothing of that. */
bool rules_claim(uint32_t *claim, const struct court *court, const struct testimony *testimony,
                 size_t peer) MUST_CHECK;
/* Whether two parties say different things of their shared secret, in the very same context. Only
 * this entitles anyone to an opening. */
bool rules_contradict(const struct court *court, const struct testimony *a,
                      const struct testimony *b);
/* The opening with which the party of `own` answers a contradiction by `peer`. */
bool rules_write_opening(struct testimony *opening, const struct court *court,
                         const struct testimony *own, size_t peer, const struct keypair *dh,
                         struct rng *rng) MUST_CHECK;
bool rules_opening_valid(const struct court *court, const struct testimony *opening);
/* Whether a valid opening, by either of the two, shows this testimony to be false. */
bool rules_refuted(const struct court *court, const struct testimony *testimony,
                   const struct testimony *opening);
