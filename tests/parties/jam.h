/* What the two jammers share. Each is a real daemon's objects, with a few calls diverted by the
 * linker's --wrap. With TUTTI_JAM_ADMIT=1 it signs for the bits that it flipped. Otherwise it says
 * what an honest party would, and so denies its cell. */
#pragma once

#include "proto/roles/blame/testimony.h"
#include "tests/parties/wrap.h"

/* Flips one bit of each request byte, or one in each GRANT_MIN bytes of data. `bytes` begin at
 * `offset` in the stream's pad. Which bits follows from the offset and a secret of this process, so
 * two jammers do not undo each other. */
void jam_flip(enum pad_stream stream, uint64_t offset, uint8_t *bytes, size_t len);

/* Each jammer's own: whether it leaves this slot alone. */
bool jam_spares(const struct subject *subject);
