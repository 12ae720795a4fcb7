/* A guard can step on any shuffle that parses, or says why not. Only the genuine one verifies. */
#include "tests/fuzz/epoch_parts.h"

static struct epoch_parts parts;

void fuzz_start(void)
{
    epoch_parts_load(&parts);
    Pb__Shuffle shuffle = *parts.transcript->shuffle;
    for (shuffle.n_steps = 0; shuffle.n_steps <= parts.roster->guards.count; shuffle.n_steps++) {
        struct blob packed = record_pack(&shuffle);
        fuzz_seed(packed.data, packed.len);
        blob_clear(&packed);
    }
}

static void step(const struct chain *chain, const Pb__Shuffle *shuffle)
{
    struct rng_stream stream;
    struct blob list, proof;
    struct error err = {""};
    rng_stream_seed(&stream, parts.roster->hash);
    fuzz_require(chain_step(chain, shuffle, &list, &proof, &stream.rng, &err) || err.text[0]);
    blob_clear(&list);
    blob_clear(&proof);
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct error err;
    Pb__Shuffle *shuffle = record_unpack(&pb__shuffle__descriptor, bytes, len);
    struct chain *chain = chain_parse(shuffle, parts.roster, &err);
    if (chain && shuffle->n_steps < parts.roster->guards.count)
        step(chain, shuffle);
    if (chain && chain_verify(chain, shuffle, parts.roster, GUARDS_MAX, &parts.sessions, &err))
        fuzz_require(memcmp(chain->id, parts.chain->id, HASH_SIZE) == 0);
    chain_free(chain);
    record_free(shuffle);
}
