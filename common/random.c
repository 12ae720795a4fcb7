/* `struct rng` over libsodium's default source, which is getrandom(). */
#include "common/random.h"

#include <sodium.h>

static void fill(struct rng *rng, void *out, size_t len)
{
    (void)rng;
    randombytes_buf(out, len);
}

struct rng *random_system(void)
{
    static struct rng rng = {fill};
    return &rng;
}
