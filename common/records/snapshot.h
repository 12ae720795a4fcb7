/* A database as bytes, for backups. */
#pragma once

#include "proto/base/error.h"
#include "proto/base/mem.h"

/* All that was committed at one moment, while a daemon may be writing. The caller clears it. */
bool snapshot_take(const char *path, struct blob *snapshot, struct error *err) MUST_CHECK;
/* Has a relay that starts from it use no sequence number up to `least`. It may be empty. */
bool snapshot_skip_to(struct blob *snapshot, uint64_t least, struct error *err) MUST_CHECK;
