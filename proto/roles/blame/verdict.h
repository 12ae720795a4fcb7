/* Giving a verdict, and reading one that came over a link. */
#pragma once

#include "proto/roles/blame/evidence.h"
#include "proto/roles/blame/rules.h"

#define GROUNDS_MAX 2

struct finding {
    enum charge charge;
    const uint8_t *culprit; /* its key */
    struct subject subject;
    /* The culprit's own statement first. An attested finding may have none. */
    size_t ground_count;
    Pb__Signed grounds[GROUNDS_MAX];
    struct blob ballots; /* borrowed; for CHARGE_WRONG_SUM */
};

struct statement verdict_sign(const struct court *court, const struct finding *finding,
                              const struct identity *judge, uint64_t time_s);
/* As evidence_verify(). `known` may be NULL, or a roster that need not be checked again. */
bool verdict_check(struct verdict *verdict, const Pb__Signed *sent, const uint8_t *authority,
                   struct roster *known, struct error *err) MUST_CHECK;
