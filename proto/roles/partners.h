/* Relays that the roster lists at the same control address are partners. Whichever holds the
 * address serves the members, and all honour the same sanctions. */
#pragma once

#include <string.h>

#include "proto/wire/roster.h"

/* A standing goes out on a link only while fewer bytes of them than this lack a receipt. */
#define STANDING_WINDOW ((size_t)1024 * 1024)

/* True of a relay and itself. */
static inline bool partners_are(const struct roster_entry *a, const struct roster_entry *b)
{
    return memcmp(&a->address, &b->address, sizeof a->address) == 0;
}

/* The relay with the key `other`, if it is a partner of the one with `own` and not that itself. */
static inline const struct roster_entry *partners_find(const struct roster *roster,
                                                       const uint8_t own[KEY_SIZE],
                                                       const uint8_t other[KEY_SIZE])
{
    const struct roster_entry *relays = roster->relays.entries;
    int a = roster_find(&roster->relays, own), b = roster_find(&roster->relays, other);
    return a >= 0 && b >= 0 && a != b && partners_are(&relays[a], &relays[b]) ? &relays[b] : NULL;
}

static inline bool partners_exist(const struct roster *roster, const struct roster_entry *relay)
{
    size_t count = 0;
    for (size_t i = 0; i < roster->relays.count; i++)
        count += partners_are(relay, &roster->relays.entries[i]);
    return count > 1;
}
