#include "proto/roles/blame/testimony.h"

#define ROUND_LIMIT (UINT64_C(1) << 48)
/* All that a testimony has beside its value. Padding would swell the summons that quotes it. */
#define OVERHEAD_MAX 384

bool subject_parse(struct subject *subject, const Pb__Subject *sent)
{
    if (!sent || sent->epoch_id.len != HASH_SIZE || sent->field < FIELD_REQUEST ||
        sent->field > FIELD_LOG || sent->slot >= MEMBERS_MAX || sent->round >= ROUND_LIMIT)
        return false;
    *subject = (struct subject){.field = sent->field, .slot = sent->slot, .round = sent->round};
    memcpy(subject->epoch_id, sent->epoch_id.data, HASH_SIZE);
    return true;
}

Pb__Subject subject_view(const struct subject *subject)
{
    Pb__Subject view = PB__SUBJECT__INIT;
    view.epoch_id = record_bytes(subject->epoch_id, HASH_SIZE);
    view.field = subject->field;
    view.slot = (uint32_t)subject->slot;
    view.round = subject->round;
    return view;
}

bool subject_equal(const struct subject *a, const struct subject *b)
{
    return memcmp(a->epoch_id, b->epoch_id, HASH_SIZE) == 0 && a->field == b->field &&
           a->slot == b->slot && a->round == b->round;
}

void subject_case_id(uint8_t id[HASH_SIZE], const struct subject *subject, const uint8_t *damaged,
                     size_t len)
{
    struct hasher hasher;
    hasher_init(&hasher, "case", HASH_SIZE);
    hasher_add(&hasher, subject->epoch_id, HASH_SIZE);
    hasher_add_u64(&hasher, subject->slot);
    hasher_add_u64(&hasher, subject->round);
    hasher_add_u64(&hasher, subject->field);
    hasher_add(&hasher, damaged, len);
    hasher_final(&hasher, id);
}

bool court_open(struct court *court, struct roster *roster, ProtobufCBinaryData epoch,
                ProtobufCBinaryData signatures, struct error *err)
{
    *court = (struct court){0};
    if (!descriptor_parse(&court->descriptor, epoch, roster, err))
        return false;
    court->roster = roster_hold(roster);
    court->epoch = blob_copy(epoch.data, epoch.len);
    court->signatures = blob_copy(signatures.data, signatures.len);
    return true;
}

void court_close(struct court *court)
{
    descriptor_clear(&court->descriptor);
    blob_clear(&court->epoch);
    blob_clear(&court->signatures);
    roster_release(court->roster);
    court->roster = NULL;
}

size_t court_parties(const struct court *court)
{
    return court->descriptor.members + court->roster->guards.count;
}

bool court_is_guard(const struct court *court, size_t party)
{
    return party >= court->descriptor.members;
}

const struct roster_entry *court_party(const struct court *court, size_t party)
{
    if (court_is_guard(court, party))
        return &court->roster->guards.entries[party - court->descriptor.members];
    return &court->roster->members.entries[court->descriptor.record->members[party]];
}

int court_find(const struct court *court, const uint8_t key[KEY_SIZE])
{
    for (size_t party = 0; party < court_parties(court); party++)
        if (memcmp(court_party(court, party)->key, key, KEY_SIZE) == 0)
            return (int)party;
    return -1;
}

const uint8_t *court_point(const struct court *court, size_t party)
{
    const Pb__Descriptor *record = court->descriptor.record;
    if (court_is_guard(court, party))
        return record->guard_points.data + (party - court->descriptor.members) * POINT_SIZE;
    return record->member_points.data + party * POINT_SIZE;
}

Pb__Signed testimony_checkpoint(const struct testimony *testimony)
{
    Pb__Signed view = PB__SIGNED__INIT;
    view.body = record_bytes(testimony->checkpoint, testimony->checkpoint_len);
    view.signature = record_bytes(testimony->checkpoint_signature, SIGNATURE_SIZE);
    return view;
}

struct statement testimony_sign(const struct testimony *testimony, const struct identity *signer)
{
    Pb__Subject subject = subject_view(&testimony->subject);
    Pb__Signed checkpoint = testimony_checkpoint(testimony);
    Pb__Testimony record = PB__TESTIMONY__INIT;
    record.subject = &subject;
    record.step = testimony->step;
    record.party = (uint32_t)testimony->party;
    record.context = record_bytes(testimony->context, HASH_SIZE);
    record.position = testimony->position;
    record.value = record_bytes(testimony->value, testimony->len);
    record.checkpoint = testimony->checkpoint_len ? &checkpoint : NULL;
    return statement_sign(&record, "testimony", signer);
}

static bool copy_fields(struct testimony *testimony, const Pb__Testimony *record)
{
    const Pb__Signed *checkpoint = record->checkpoint;
    if (!subject_parse(&testimony->subject, record->subject) || record->context.len != HASH_SIZE ||
        !record->value.len || record->value.len > sizeof testimony->value ||
        (checkpoint && (!checkpoint->body.len || checkpoint->body.len > CHECKPOINT_SIZE_MAX ||
                        checkpoint->signature.len != SIGNATURE_SIZE)))
        return false;
    testimony->step = record->step;
    testimony->party = record->party;
    memcpy(testimony->context, record->context.data, HASH_SIZE);
    testimony->position = record->position;
    testimony->len = record->value.len;
    memcpy(testimony->value, record->value.data, testimony->len);
    testimony->checkpoint_len = checkpoint ? checkpoint->body.len : 0;
    if (checkpoint) {
        memcpy(testimony->checkpoint, checkpoint->body.data, checkpoint->body.len);
        memcpy(testimony->checkpoint_signature, checkpoint->signature.data, SIGNATURE_SIZE);
    }
    return true;
}

static bool all_bits(const struct testimony *testimony)
{
    for (size_t i = 0; i < testimony->len; i++)
        if (testimony->value[i] > 1)
            return false;
    return true;
}

static bool fits_step(const struct testimony *t, const struct court *court)
{
    size_t members = court->descriptor.members;
    bool guard = court_is_guard(court, t->party);
    bool of_slot = t->subject.field <= FIELD_DATA && t->subject.slot < court->descriptor.slots;
    bool of_tags = t->subject.field == FIELD_AGREEMENT && t->subject.slot < members && !guard;
    switch (t->step) {
    case STEP_BALLOT:
        return of_slot && !guard && t->len == BALLOT_SIZE;
    case STEP_SHARE:
        return of_slot && guard && t->len == sizeof(struct share);
    case STEP_REVEAL:
        return of_slot && t->len == 1 + (guard ? members : court->roster->guards.count) &&
               all_bits(t);
    case STEP_TAGS:
        return of_tags &&
               t->len == AGREEMENT_TAG_SIZE * (t->party == t->subject.slot ? members : 1);
    case STEP_OPENING:
        return (of_slot || of_tags) && t->len == OPENED_SIZE &&
               t->position < court_parties(court) && t->position != t->party;
    default:
        return false;
    }
}

bool testimony_open(struct testimony *testimony, const struct court *court, const Pb__Signed *sent)
{
    if (!sent || sent->body.len > sizeof testimony->value + OVERHEAD_MAX)
        return false;
    Pb__Testimony *record =
        record_unpack(&pb__testimony__descriptor, sent->body.data, sent->body.len);
    bool good = record && copy_fields(testimony, record) &&
                sent->body.len <= testimony->len + OVERHEAD_MAX &&
                memcmp(testimony->subject.epoch_id, court->descriptor.id, HASH_SIZE) == 0 &&
                testimony->party < court_parties(court) && fits_step(testimony, court) &&
                statement_verify(sent, "testimony", court_party(court, testimony->party)->key);
    record_free(record);
    return good;
}
