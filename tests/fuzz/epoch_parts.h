/* The parts of the sample transcript, for targets that fuzz one of them. */
#pragma once

#include "proto/roles/epoch/descriptor.h"
#include "tests/fuzz/fuzz.h"
#include "tests/samples/samples.h"

struct epoch_parts {
    struct roster *roster;
    Pb__Transcript *transcript;
    struct chain *chain; /* verified */
    struct memo sessions;
};

static inline void epoch_parts_load(struct epoch_parts *parts)
{
    struct blob packed = sample_transcript();
    parts->roster = sample_roster();
    parts->transcript = record_unpack(&pb__transcript__descriptor, packed.data, packed.len);
    parts->chain = chain_parse(parts->transcript->shuffle, parts->roster, NULL);
    fuzz_require(parts->chain && chain_verify(parts->chain, parts->transcript->shuffle,
                                              parts->roster, GUARDS_MAX, &parts->sessions, NULL));
    blob_clear(&packed);
}
