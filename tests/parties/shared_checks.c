/* Members on machines of their own check an offer or a roster all at once. A crowd has one thread,
 * and would take a hundred times as long over the very same bytes. So the linker routes its checks
 * of public data here, where each that has passed is remembered by all of its arguments. */
#include <string.h>

#include "proto/crypto/knowledge.h"
#include "proto/crypto/sign.h"
#include "tests/parties/wrap.h"

#define REMEMBERED 1024
#define ARGUMENTS_MAX (KNOWLEDGE_PROOF_SIZE + HASH_SIZE + 2 * POINT_SIZE)

WRAP(identity_key_valid);
WRAP(sign_verify);
WRAP(knowledge_verify);

/* The three checks differ in the length of their arguments. */
struct check {
    size_t len;
    uint8_t arguments[ARGUMENTS_MAX];
};

static void add(struct check *check, const uint8_t *argument, size_t len)
{
    memcpy(check->arguments + check->len, argument, len);
    check->len += len;
}

/* Each begins with a point, whose bytes are as good as a hash. */
static struct check *place_of(const struct check *check)
{
    static _Thread_local struct check passed[REMEMBERED];
    return &passed[(check->arguments[1] << 8 | check->arguments[2]) % REMEMBERED];
}

static bool has_passed(const struct check *check)
{
    const struct check *known = place_of(check);
    return known->len == check->len && memcmp(known->arguments, check->arguments, check->len) == 0;
}

static bool remember(const struct check *check, bool passed)
{
    if (passed)
        *place_of(check) = *check;
    return passed;
}

bool wrap_identity_key_valid(const uint8_t key[KEY_SIZE])
{
    struct check check = {0};
    add(&check, key, KEY_SIZE);
    return has_passed(&check) || remember(&check, real_identity_key_valid(key));
}

bool wrap_sign_verify(const uint8_t signature[SIGNATURE_SIZE], const uint8_t key[KEY_SIZE],
                      const uint8_t hash[HASH_SIZE])
{
    struct check check = {0};
    add(&check, signature, SIGNATURE_SIZE);
    add(&check, key, KEY_SIZE);
    add(&check, hash, HASH_SIZE);
    return has_passed(&check) || remember(&check, real_sign_verify(signature, key, hash));
}

bool wrap_knowledge_verify(const uint8_t proof[KNOWLEDGE_PROOF_SIZE],
                           const uint8_t context[HASH_SIZE], const uint8_t base[POINT_SIZE],
                           const uint8_t point[POINT_SIZE])
{
    struct check check = {0};
    add(&check, proof, KNOWLEDGE_PROOF_SIZE);
    add(&check, context, HASH_SIZE);
    add(&check, base, POINT_SIZE);
    add(&check, point, POINT_SIZE);
    return has_passed(&check) ||
           remember(&check, real_knowledge_verify(proof, context, base, point));
}
