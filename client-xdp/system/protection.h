/* All that the client does to its host: tutti0, the routing rule and the eBPF programs. Once on, it
 * stays on, whatever becomes of the process, until protection_remove(). */
#pragma once

#include "client-xdp/system/filters.h"
#include "client-xdp/system/tunnel.h"
#include "client-xdp/system/xsk.h"
#include "proto/wire/roster.h"

struct protection {
    const char *uplink_name;
    unsigned uplink;
    struct tunnel tunnel;
    struct filters *filters;
    struct xsk *applications; /* the socket on tutti0's far end */
};

/* Turns it on, or takes it over from an earlier daemon without a gap. `uplink` outlives it. */
bool protection_start(struct protection *protection, const char *uplink,
                      const struct roster_entry *relay, const struct channel *channel,
                      struct error *err) MUST_CHECK;
/* After a change of the roster or of the host's network. Puts back a route or rule that was taken
 * away, and fails if the uplink or tutti0 is gone. */
bool protection_follow(struct protection *protection, const struct roster_entry *relay,
                       const struct channel *channel, struct error *err) MUST_CHECK;
/* Frees what the process holds, also after a failed start or if zeroed. */
void protection_close(struct protection *protection);

/* Succeeds if it is off already, or was only partly on. */
bool protection_remove(struct error *err) MUST_CHECK;
