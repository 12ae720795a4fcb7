#include "tests/parties/jam.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"

WRAP(testimony_sign);

/* Written once, before the first flip, and so before there is a case to testify in. */
static uint8_t secret[PRF_KEY_SIZE];
static _Atomic bool begun;

/* The bits that are flipped in this byte of the stream. */
static uint8_t flips_at(enum pad_stream stream, uint64_t offset)
{
    size_t span = stream == PAD_REQUESTS ? 1 : GRANT_MIN;
    uint64_t input[] = {stream, offset / span};
    uint64_t bit = prf(secret, input, sizeof input) % (8 * span);
    return bit / 8 == offset % span ? 1U << bit % 8 : 0;
}

void jam_flip(enum pad_stream stream, uint64_t offset, uint8_t *bytes, size_t len)
{
    if (!begun && len) {
        randombytes_buf(secret, sizeof secret);
        begun = true;
        log_warning("jamming from %" PRIu64 " us after boot", clock_us());
    }
    for (size_t i = 0; i < len; i++)
        bytes[i] ^= flips_at(stream, offset + i);
}

static bool admits(void)
{
    const char *admit = getenv("TUTTI_JAM_ADMIT");
    return admit && strcmp(admit, "1") == 0;
}

struct statement wrap_testimony_sign(const struct testimony *testimony,
                                     const struct identity *signer)
{
    struct testimony told = *testimony;
    if (told.step == STEP_REVEAL && begun && admits() && !jam_spares(&told.subject))
        told.value[0] ^=
            flips_at(subject_stream(&told.subject), told.position / 8) >> told.position % 8 & 1;
    return real_testimony_sign(&told, signer);
}
