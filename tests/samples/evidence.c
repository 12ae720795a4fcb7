/* One member's reveal in the sample transcript's epoch, and the relay's verdict on it. */
#include <string.h>

#include "proto/roles/blame/verdict.h"
#include "proto/wire/epoch.pb-c.h"
#include "tests/samples/samples.h"

struct blob sample_evidence(bool proven)
{
    struct identity judge = sample_identity(SAMPLE_RELAY);
    struct identity member = sample_identity(proven ? SAMPLE_JAMMER : SAMPLE_MEMBER);
    struct roster *roster = sample_roster();
    struct blob packed = sample_transcript();
    Pb__Transcript *transcript =
        record_unpack(&pb__transcript__descriptor, packed.data, packed.len);
    struct court court = {0};
    if (!transcript || !court_open(&court, roster, transcript->epoch, transcript->signatures, NULL))
        abort();

    struct testimony reveal = {.subject = {.field = FIELD_DATA, .slot = 1, .round = 7},
                               .step = STEP_REVEAL,
                               .party = (size_t)court_find(&court, member.key),
                               .position = 99,
                               .len = 1 + roster->guards.count,
                               .value = {proven}};
    memcpy(reveal.subject.epoch_id, court.descriptor.id, HASH_SIZE);
    struct statement said = testimony_sign(&reveal, &member);
    struct finding finding = {.charge = proven ? CHARGE_JAMMED : CHARGE_DENIES_CELL,
                              .culprit = member.key,
                              .subject = reveal.subject,
                              .ground_count = 1,
                              .grounds = {statement_view(&said)}};
    struct statement verdict = verdict_sign(&court, &finding, &judge, SAMPLE_NOW_S);
    Pb__Signed view = statement_view(&verdict);
    struct blob evidence = record_pack(&view);

    blob_clear(&verdict.body);
    blob_clear(&said.body);
    court_close(&court);
    record_free(transcript);
    blob_clear(&packed);
    roster_release(roster);
    return evidence;
}
