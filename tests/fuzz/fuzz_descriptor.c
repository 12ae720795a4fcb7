/* Only the genuine descriptor bears the guards' signatures, and one that fits the shuffle has no
 * member from outside it. */
#include "tests/fuzz/epoch_parts.h"

static struct epoch_parts parts;

void fuzz_start(void)
{
    epoch_parts_load(&parts);
    fuzz_seed(parts.transcript->epoch.data, parts.transcript->epoch.len);
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct descriptor descriptor;
    struct error err;
    bool genuine = record_equals(parts.transcript->epoch, bytes, len);
    if (!descriptor_parse(&descriptor, record_bytes(bytes, len), parts.roster, &err)) {
        fuzz_require(!genuine);
        return;
    }
    fuzz_require(descriptor.members >= 1 && descriptor.members <= descriptor.slots);
    fuzz_require(descriptor_signed(&descriptor, parts.transcript->signatures, parts.roster, &err) ==
                 genuine);
    fuzz_require(descriptor_relay_proven(&descriptor, &err) || !genuine);
    uint16_t indexes[MEMBERS_MAX];
    bool matches = descriptor_matches(&descriptor, parts.chain, indexes, &err);
    fuzz_require(matches || !genuine);
    for (size_t i = 0; matches && i < descriptor.members; i++)
        fuzz_require(parts.chain->places[indexes[i]] == descriptor.record->members[i]);
    descriptor_clear(&descriptor);
}
