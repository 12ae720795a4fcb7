/* One pad stream of an epoch, from every guard: the steward adds to it, and the relay uses it. */
#pragma once

#include "proto/wire/grant.h"

struct supply {
    size_t guards;
    uint8_t *rings[GUARDS_MAX]; /* PAD_WINDOW_MAX bytes each */
    _Atomic uint64_t received[GUARDS_MAX];
    _Atomic uint64_t used;
    _Atomic uint64_t refill_at; /* once this much is used, the steward wants to know */

    /* The steward's own. */
    size_t first_window;
    uint64_t credit;
};

void supply_init(struct supply *supply, size_t guards, size_t first_window);
void supply_clear(struct supply *supply);

/* Starts with as much credit as the epoch before has used, so that a busy channel does not stall
 * on far guards at each change; but with no more than a millisecond or so of their work. */
void supply_follow(struct supply *supply, const struct supply *before, size_t members);

/* The steward's side. Credit starts small, so that a short epoch costs the guards little, and
 * grows with use. Returns whether it has risen. */
bool supply_raise_credit(struct supply *supply);
/* Fails unless the bytes are the next from that guard, and within the credit. */
bool supply_add(struct supply *supply, size_t guard, uint64_t offset, const uint8_t *pad,
                size_t len) MUST_CHECK;

/* How far every guard's pad is in hand. */
uint64_t supply_in_hand(const struct supply *supply);

/* The relay's side. XORs every guard's pad from `offset` into `sum`. */
void supply_apply(const struct supply *supply, uint64_t offset, uint8_t *sum, size_t len);
/* Copies one guard's. */
void supply_copy(const struct supply *supply, size_t guard, uint64_t offset, uint8_t *out,
                 size_t len);
/* Frees all before `offset`. Returns whether to wake the steward. */
bool supply_use(struct supply *supply, uint64_t offset);
