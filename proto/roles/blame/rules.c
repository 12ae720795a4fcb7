#include "proto/roles/blame/rules.h"

#include "proto/roles/epoch/keys.h"

struct statement log_mark_sign(const struct log_mark *mark, const uint8_t epoch_id[HASH_SIZE],
                               const char *label, const struct identity *signer)
{
    Pb__LogHead head = PB__LOG_HEAD__INIT;
    head.epoch_id = record_bytes(epoch_id, HASH_SIZE);
    head.rounds = mark->rounds;
    head.hash = record_bytes(mark->hash, HASH_SIZE);
    return statement_sign(&head, label, signer);
}

bool log_mark_parse(struct log_mark *mark, const uint8_t epoch_id[HASH_SIZE],
                    const Pb__Signed *sent)
{
    if (!sent || sent->body.len > CHECKPOINT_SIZE_MAX || sent->signature.len != SIGNATURE_SIZE)
        return false;
    Pb__LogHead *head = record_unpack(&pb__log_head__descriptor, sent->body.data, sent->body.len);
    bool good =
        head && record_equals(head->epoch_id, epoch_id, HASH_SIZE) && head->hash.len == HASH_SIZE;
    if (good) {
        mark->rounds = head->rounds;
        memcpy(mark->hash, head->hash.data, HASH_SIZE);
    }
    record_free(head);
    return good;
}

bool rules_checkpoint(struct log_mark *mark, const struct court *court, const Pb__Signed *sent)
{
    return log_mark_parse(mark, court->descriptor.id, sent) &&
           statement_verify(sent, "checkpoint", court->descriptor.record->relay.data);
}

void rules_proof_context(uint8_t context[HASH_SIZE], const struct testimony *testimony)
{
    struct hasher hasher;
    hasher_init(&hasher, "testimony proof", HASH_SIZE);
    hasher_add(&hasher, testimony->subject.epoch_id, HASH_SIZE);
    hasher_add(&hasher, testimony->context, HASH_SIZE);
    hasher_add_u64(&hasher, testimony->step);
    hasher_add_u64(&hasher, testimony->party);
    hasher_final(&hasher, context);
}

struct ballot_terms rules_ballot_terms(const struct court *court, const struct testimony *ballot)
{
    struct ballot_terms terms = {
        .guard_points = court->descriptor.record->guard_points.data,
        .guards = court->roster->guards.count,
        .base = descriptor_base(&court->descriptor),
        .pseudonym = descriptor_pseudonym(&court->descriptor, ballot->subject.slot),
    };
    rules_proof_context(terms.context, ballot);
    return terms;
}

bool rules_ballot_valid(const struct court *court, const struct testimony *ballot)
{
    struct ballot_terms terms = rules_ballot_terms(court, ballot);
    return ballot_verify(ballot->value, &terms);
}

bool rules_sum_ballots(struct share *share, const uint8_t *ballots, size_t count)
{
    hash_bytes(share->ballots_hash, "ballots", ballots, count * BALLOT_SIZE);
    return ballot_sum(share->sum, ballots, count);
}

bool rules_share_valid(const struct court *court, const struct testimony *share)
{
    const struct share *value = (const struct share *)share->value;
    uint8_t context[HASH_SIZE];
    rules_proof_context(context, share);
    return opened_verify(value->opened, context, court_point(court, share->party), value->sum);
}

uint8_t rules_pad_bit(const struct aes_ctr_key *key, enum pad_stream stream, uint64_t position)
{
    uint8_t block[AES_BLOCK] = {0};
    aes_ctr_xor(key, stream, position / 8 / AES_BLOCK * AES_BLOCK, block, sizeof block);
    uint8_t bit = bit_get(block, position % (8 * sizeof block));
    mem_wipe(block, sizeof block);
    return bit;
}

/* The bit was accused by the slot's owner, who sent 0 there like everyone else. So all that any
 * honest party sent is its pads, and nothing here depends on what its cell held. */
void rules_write_reveal(struct testimony *reveal, const struct aes_ctr_key *keys, size_t count)
{
    reveal->step = STEP_REVEAL;
    reveal->len = 1 + count;
    reveal->value[0] = 0;
    for (size_t i = 0; i < count; i++) {
        reveal->value[1 + i] =
            rules_pad_bit(&keys[i], subject_stream(&reveal->subject), reveal->position);
        reveal->value[0] ^= reveal->value[1 + i];
    }
}

bool rules_reveal_innocent(const struct testimony *reveal)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < reveal->len; i++)
        sum ^= reveal->value[i];
    return sum == 0;
}

bool rules_claim(uint32_t *claim, const struct court *court, const struct testimony *testimony,
                 size_t peer)
{
    size_t complainer = testimony->subject.slot;
    bool peer_is_guard = court_is_guard(court, peer);
    if (testimony->step == STEP_REVEAL &&
        peer_is_guard != court_is_guard(court, testimony->party)) {
        *claim = testimony->value[1 + peer - (peer_is_guard ? court->descriptor.members : 0)];
        return true;
    }
    if (testimony->step != STEP_TAGS || peer_is_guard ||
        (testimony->party == complainer) == (peer == complainer))
        return false;
    size_t at = peer == complainer ? 0 : peer * AGREEMENT_TAG_SIZE;
    *claim = (uint32_t)bytes_load(testimony->value + at, AGREEMENT_TAG_SIZE);
    return true;
}

bool rules_contradict(const struct court *court, const struct testimony *a,
                      const struct testimony *b)
{
    uint32_t a_says, b_says;
    return subject_equal(&a->subject, &b->subject) && a->step == b->step &&
           a->position == b->position && memcmp(a->context, b->context, HASH_SIZE) == 0 &&
           rules_claim(&a_says, court, a, b->party) && rules_claim(&b_says, court, b, a->party) &&
           a_says != b_says;
}

bool rules_write_opening(struct testimony *opening, const struct court *court,
                         const struct testimony *own, size_t peer, const struct keypair *dh,
                         struct rng *rng)
{
    *opening = (struct testimony){.subject = own->subject,
                                  .step = STEP_OPENING,
                                  .party = own->party,
                                  .position = peer,
                                  .len = OPENED_SIZE};
    uint8_t context[HASH_SIZE];
    rules_proof_context(context, opening);
    return opened_make(opening->value, context, dh, court_point(court, peer), rng);
}

bool rules_opening_valid(const struct court *court, const struct testimony *opening)
{
    uint8_t context[HASH_SIZE];
    rules_proof_context(context, opening);
    return opened_verify(opening->value, context, court_point(court, opening->party),
                         court_point(court, opening->position));
}

static uint32_t truth_of(const struct court *court, const struct testimony *testimony, size_t peer,
                         const uint8_t shared[POINT_SIZE])
{
    if (testimony->step == STEP_REVEAL) {
        struct aes_ctr_key key;
        keys_pad(&key, shared, court->descriptor.id);
        return rules_pad_bit(&key, subject_stream(&testimony->subject), testimony->position);
    }
    uint8_t key[PRF_KEY_SIZE];
    keys_pair(key, shared, court->descriptor.id);
    struct agreement tags =
        agreement_of(key, testimony->party, peer, testimony->subject.round, testimony->context);
    return testimony->party == testimony->subject.slot ? tags.expected : tags.given;
}

bool rules_refuted(const struct court *court, const struct testimony *testimony,
                   const struct testimony *opening)
{
    if (opening->step != STEP_OPENING ||
        (testimony->party != opening->party && testimony->party != opening->position))
        return false;
    size_t peer = testimony->party == opening->party ? opening->position : opening->party;
    uint32_t claim;
    return rules_claim(&claim, court, testimony, peer) && rules_opening_valid(court, opening) &&
           claim != truth_of(court, testimony, peer, opening->value);
}
