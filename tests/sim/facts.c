/* Keys are known by a 64-bit hash. A world holds under a million, so a clash is too rare to meet.
 */
#include "proto/crypto/hash.h"
#include "tests/sim/inner.h"

struct facts {
    struct fact {
        uint64_t digest, value;
    } * table;
    size_t count, capacity;
};

struct facts *facts_new(void)
{
    return mem_new(1, sizeof(struct facts));
}

void facts_free(struct facts *facts)
{
    free(facts->table);
    free(facts);
}

uint64_t facts_digest(const void *bytes, size_t len)
{
    static const uint8_t key[PRF_KEY_SIZE];
    return prf(key, bytes, len) | UINT64_C(1) << 63;
}

static struct fact *place_for(struct fact *table, size_t capacity, uint64_t digest)
{
    size_t at = digest & (capacity - 1);
    while (table[at].digest && table[at].digest != digest)
        at = (at + 1) & (capacity - 1);
    return &table[at];
}

uint64_t *facts_at(struct facts *facts, const void *key, size_t len)
{
    if (2 * facts->count >= facts->capacity) {
        size_t capacity = MAX(4 * facts->capacity, 4096);
        struct fact *table = mem_new(capacity, sizeof *table);
        for (size_t i = 0; i < facts->capacity; i++)
            if (facts->table[i].digest)
                *place_for(table, capacity, facts->table[i].digest) = facts->table[i];
        free(facts->table);
        facts->table = table;
        facts->capacity = capacity;
    }
    uint64_t digest = facts_digest(key, len);
    struct fact *fact = place_for(facts->table, facts->capacity, digest);
    facts->count += !fact->digest;
    fact->digest = digest;
    return &fact->value;
}
