/* The framing of links. However a stream is cut into reads, it gives the same messages. */
#include "common/link/framing.h"
#include "proto/roles/host.h"
#include "tests/fuzz/fuzz.h"

void fuzz_start(void)
{
    fuzz_seed("\0\0\0\0\0\0\0\2hi\0\0\0\1", 14);
    fuzz_seed("\0\0\2\0", 4);
    fuzz_seed("\0\0\2\1", 4);
}

/* How many bytes are taken as whole messages when they come `step` at a time. */
static size_t split(const uint8_t *bytes, size_t total, size_t step, enum framing *last)
{
    size_t taken = 0, come = 0;
    for (;;) {
        size_t len;
        *last = framing_parse(bytes + taken, come - taken, MESSAGE_MAX_STRANGER, &len);
        if (*last == FRAMING_WHOLE) {
            uint8_t header[FRAMING_HEADER];
            framing_header(header, len);
            fuzz_require(memcmp(header, bytes + taken, sizeof header) == 0);
            taken += FRAMING_HEADER + len;
            fuzz_require(len <= MESSAGE_MAX_STRANGER && taken <= come);
        } else if (*last == FRAMING_OVERSIZED || come == total) {
            return taken;
        } else {
            fuzz_require(come - taken < FRAMING_HEADER + MESSAGE_MAX_STRANGER);
            come = MIN(come + step, total);
        }
    }
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    enum framing at_once, byte_by_byte;
    fuzz_require(split(bytes, len, len, &at_once) == split(bytes, len, 1, &byte_by_byte));
    fuzz_require(at_once == byte_by_byte);
}
