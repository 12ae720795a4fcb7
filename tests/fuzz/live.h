/* Fuzzing parties that run, in a simulated world. Making one takes long, so it serves many inputs:
 * a finding that does not replay alone needs the inputs before it, from the same -seed. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/sim/scenario.h"

/* The same each time: 3 clients, 2 guards, a pipeline of 2. Anyone may be made to misbehave, so
 * the invariants are not checked, and applications read nothing. `hooks` see it start. */
struct world *live_begin(struct world_hooks hooks);
/* Whether a world should be replaced before the next input, having served `most`. */
bool live_worn(unsigned most);
