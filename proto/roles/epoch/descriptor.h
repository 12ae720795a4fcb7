/* The descriptor: the one record that every guard signs for an epoch. Its hash is the epoch id. */
#pragma once

#include "proto/roles/epoch/chain.h"

#define DESCRIPTOR_VERSION 1
#define SEQUENCE_MAX (UINT64_C(1) << 53) /* JSON readers keep such numbers exact */

struct descriptor {
    Pb__Descriptor *record; /* every field has its right size */
    uint8_t id[HASH_SIZE];
    size_t members, slots;
};

/* Checks the layout, and that it is for this roster and one of its relays. */
bool descriptor_parse(struct descriptor *descriptor, ProtobufCBinaryData bytes,
                      const struct roster *roster, struct error *err) MUST_CHECK;
void descriptor_clear(struct descriptor *descriptor);
void descriptor_id(uint8_t id[HASH_SIZE], ProtobufCBinaryData bytes);

/* The shuffled base, and the pseudonym of a slot. */
static inline const uint8_t *descriptor_base(const struct descriptor *descriptor)
{
    return descriptor->record->list.data;
}

static inline const uint8_t *descriptor_pseudonym(const struct descriptor *descriptor, size_t slot)
{
    return descriptor->record->list.data + (slot + 1) * POINT_SIZE;
}

/* What the relay's proof for its point is bound to. */
void descriptor_proof_context(uint8_t context[HASH_SIZE], const Pb__Descriptor *record);

/* Whether the relay knows the secret of its point, on the shuffled base. */
bool descriptor_relay_proven(const struct descriptor *descriptor, struct error *err) MUST_CHECK;
/* Whether it describes this verified chain, with members and keys from its input alone. Gives
 * each member's index in the chain. */
bool descriptor_matches(const struct descriptor *descriptor, const struct chain *chain,
                        uint16_t indexes[MEMBERS_MAX], struct error *err) MUST_CHECK;
/* Whether every guard on the roster has signed it. */
bool descriptor_signed(const struct descriptor *descriptor, ProtobufCBinaryData signatures,
                       const struct roster *roster, struct error *err) MUST_CHECK;
