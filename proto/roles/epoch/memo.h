/* Remembers costly results from one pass over an epoch's members to the next. It holds what the
 * last pass used and no more, so a departed member's secrets are erased. Its keys are public. */
#pragma once

#include "proto/crypto/crypto.h"

struct memo_item {
    uint8_t key[KEY_SIZE], value[KEY_SIZE];
};

/* Zeros are an empty memo. */
struct memo {
    struct memo_item *old, *new;
    size_t old_count, new_count;
};

/* A pass may keep up to `capacity` results. */
void memo_begin(struct memo *memo, size_t capacity);
/* Whether the last pass kept this key. */
bool memo_find(const struct memo *memo, const uint8_t key[KEY_SIZE], uint8_t value[KEY_SIZE]);
void memo_keep(struct memo *memo, const uint8_t key[KEY_SIZE], const uint8_t value[KEY_SIZE]);
void memo_end(struct memo *memo);
void memo_clear(struct memo *memo);

/* out = secret × point, from the memo if it can be, and kept. One memo serves one secret. */
bool memo_shared(struct memo *memo, uint8_t out[KEY_SIZE], const uint8_t secret[KEY_SIZE],
                 const uint8_t point[KEY_SIZE]) MUST_CHECK;
