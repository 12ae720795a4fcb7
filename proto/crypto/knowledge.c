/* The proof is (e, s) with e = H(context, base, point, s·base + e·point). */
#include "proto/crypto/knowledge.h"

#include <string.h>

#include "proto/base/mem.h"
#include "proto/crypto/curve.h"

static void challenge_of(scalar_t *challenge, const uint8_t *context, const uint8_t *base,
                         const uint8_t *point, const uint8_t *commitment)
{
    struct hasher hasher;
    hasher_init(&hasher, "knowledge", WIDE_HASH_SIZE);
    hasher_add(&hasher, context, HASH_SIZE);
    hasher_add(&hasher, base, POINT_SIZE);
    hasher_add(&hasher, point, POINT_SIZE);
    hasher_add(&hasher, commitment, POINT_SIZE);
    scalar_from_hasher(challenge, &hasher);
}

/* One nonce under two challenges gives the secret away. So the nonce depends on the statement too,
 * in case the randomness repeats, as it can in a restored virtual machine. */
static void nonce_of(scalar_t *nonce, const uint8_t *context, const uint8_t *base,
                     const struct keypair *pair, struct rng *rng)
{
    uint8_t fresh[KEY_SIZE];
    rng_fill(rng, fresh, sizeof fresh);
    struct hasher hasher;
    hasher_init(&hasher, "knowledge nonce", WIDE_HASH_SIZE);
    hasher_add(&hasher, fresh, sizeof fresh);
    hasher_add(&hasher, pair, sizeof *pair);
    hasher_add(&hasher, context, HASH_SIZE);
    hasher_add(&hasher, base, POINT_SIZE);
    scalar_from_hasher(nonce, &hasher);
    mem_wipe(fresh, sizeof fresh);
    mem_wipe(&hasher, sizeof hasher);
}

void knowledge_prove(uint8_t proof[KNOWLEDGE_PROOF_SIZE], const uint8_t context[HASH_SIZE],
                     const uint8_t base[POINT_SIZE], const struct keypair *pair, struct rng *rng)
{
    scalar_t nonce, challenge, response;
    uint8_t commitment[POINT_SIZE];
    nonce_of(&nonce, context, base, pair, rng);
    if (!encoded_mul(commitment, &nonce, base))
        abort();
    challenge_of(&challenge, context, base, pair->point, commitment);

    scalar_from_secret(&response, pair->secret);
    scalar_mul(&response, &response, &challenge);
    scalar_sub(&response, &nonce, &response);
    scalar_encode(proof, &challenge);
    scalar_encode(proof + SCALAR_SIZE, &response);
    mem_wipe(&nonce, sizeof nonce);
}

bool knowledge_verify(const uint8_t proof[KNOWLEDGE_PROOF_SIZE], const uint8_t context[HASH_SIZE],
                      const uint8_t base[POINT_SIZE], const uint8_t point[POINT_SIZE])
{
    scalar_t challenge, response, expected;
    point_t decoded_base, decoded_point, sum;
    if (!scalar_decode(&challenge, proof) || !scalar_decode(&response, proof + SCALAR_SIZE) ||
        !point_decode(&decoded_base, base) || !point_decode(&decoded_point, point))
        return false;

    uint8_t commitment[POINT_SIZE];
    decaf_255_point_double_scalarmul(&sum, &decoded_base, &response, &decoded_point, &challenge);
    point_encode(commitment, &sum);
    challenge_of(&expected, context, base, point, commitment);
    return decaf_255_scalar_eq(&expected, &challenge) != 0;
}
