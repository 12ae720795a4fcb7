/* Many members in one process. Each is a real client with its own link to control, and with no
 * applications. They share one loop and one UDP socket. */
#pragma once

#include "common/config/config.h"
#include "common/loop/loop.h"

struct crowd;

/* Reads the roster and a key for each member. Nobody has joined. `config` outlives it. */
struct crowd *crowd_new(struct event_base *loop, const struct config *config, char **key_files,
                        size_t count, struct error *err);
/* NULL is allowed. */
void crowd_free(struct crowd *crowd);
size_t crowd_size(const struct crowd *crowd);

/* Makes a fresh client, in place of any that the member has. In a large crowd it may have to wait
 * for its turn to dial. */
bool crowd_join(struct crowd *crowd, size_t index, struct error *err);
/* These two fail unless the member has a live client. */
bool crowd_leave(struct crowd *crowd, size_t index, struct error *err);
/* The client falls silent at once, and its link stays open until control closes it. */
bool crowd_kill(struct crowd *crowd, size_t index, struct error *err);

/* Has everyone leave, and ends the loop when they have. */
void crowd_disperse(struct crowd *crowd);
