/* Messages on a stream: a length of 32 bits, big-endian, then that many bytes. An empty one is a
 * heartbeat. A length is judged before any of its message is awaited. */
#pragma once

#include "proto/base/bytes.h"

#define FRAMING_HEADER 4

enum framing { FRAMING_PARTIAL, FRAMING_WHOLE, FRAMING_OVERSIZED };

/* Judges the front of a stream, of which `available` bytes have come. It reads only the header from
 * `front`, and only if all of that is available. `len` is the message's, or else 0. */
static inline enum framing framing_parse(const uint8_t *front, size_t available, size_t message_max,
                                         size_t *len)
{
    struct reader r = reader_of(front, MIN(available, FRAMING_HEADER));
    *len = reader_uint(&r, FRAMING_HEADER);
    if (r.failed)
        return FRAMING_PARTIAL;
    if (*len > message_max)
        return FRAMING_OVERSIZED;
    return available - FRAMING_HEADER < *len ? FRAMING_PARTIAL : FRAMING_WHOLE;
}

static inline void framing_header(uint8_t header[FRAMING_HEADER], size_t len)
{
    bytes_store(header, FRAMING_HEADER, len);
}
