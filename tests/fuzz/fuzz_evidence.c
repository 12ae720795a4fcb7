/* Only genuine evidence verifies. And a relay that signs whatever the fuzzer makes up proves
 * nothing against anyone but the one jammer, who has signed for its bit. */
#include "proto/crypto/hash.h"
#include "proto/roles/blame/evidence.h"
#include "proto/wire/blame.pb-c.h"
#include "proto/wire/record.h"
#include "tests/fuzz/fuzz.h"
#include "tests/samples/samples.h"

static struct blob genuine[2];
static struct identity relay, jammer;

static bool verify_as_signed(const uint8_t *body, size_t len, struct verdict *verdict)
{
    struct statement statement = {.body = {(uint8_t *)body, len}};
    uint8_t hash[HASH_SIZE];
    hash_bytes(hash, "verdict", body, len);
    sign_hash(statement.signature, &relay, hash);
    Pb__Signed view = statement_view(&statement);
    struct blob evidence = record_pack(&view);
    bool good = evidence_verify(evidence.data, evidence.len, NULL, verdict, NULL);
    blob_clear(&evidence);
    return good;
}

/* The same grounds under each proven charge. */
static void seed_charges(ProtobufCBinaryData body)
{
    Pb__Verdict *record = record_unpack(&pb__verdict__descriptor, body.data, body.len);
    fuzz_require(record);
    for (record->charge = CHARGE_BAD_BALLOT; record->charge <= CHARGE_EQUIVOCATED;
         record->charge++) {
        struct blob changed = record_pack(record);
        fuzz_seed(changed.data, changed.len);
        blob_clear(&changed);
    }
    record_free(record);
}

void fuzz_start(void)
{
    relay = sample_identity(SAMPLE_RELAY);
    jammer = sample_identity(SAMPLE_JAMMER);
    for (size_t proven = 0; proven < COUNT_OF(genuine); proven++) {
        struct blob evidence = genuine[proven] = sample_evidence(proven);
        Pb__Signed *sent = record_unpack(&pb__signed__descriptor, evidence.data, evidence.len);
        struct verdict verdict;
        fuzz_require(sent && verify_as_signed(sent->body.data, sent->body.len, &verdict) &&
                     verdict.proven == proven);
        fuzz_seed(evidence.data, evidence.len);
        fuzz_seed(sent->body.data, sent->body.len);
        seed_charges(sent->body);
        record_free(sent);
    }
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct verdict verdict;
    struct error err;
    bool same = false;
    for (size_t i = 0; i < COUNT_OF(genuine); i++)
        same |= record_equals(record_bytes(bytes, len), genuine[i].data, genuine[i].len);
    fuzz_require(evidence_verify(bytes, len, NULL, &verdict, &err) == same);
    if (verify_as_signed(bytes, len, &verdict) && verdict.proven)
        fuzz_require(memcmp(verdict.culprit_key, jammer.key, KEY_SIZE) == 0);
}
