#include "proto/roles/epoch/memo.h"

#include <string.h>

#include "proto/base/mem.h"
#include "proto/crypto/group.h"

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, KEY_SIZE);
}

void memo_begin(struct memo *memo, size_t capacity)
{
    memo->new = mem_new_secret(capacity, sizeof *memo->new);
    memo->new_count = 0;
}

bool memo_find(const struct memo *memo, const uint8_t key[KEY_SIZE], uint8_t value[KEY_SIZE])
{
    const struct memo_item *item =
        memo->old ? bsearch(key, memo->old, memo->old_count, sizeof *item, compare_keys) : NULL;
    if (item)
        memcpy(value, item->value, KEY_SIZE);
    return item != NULL;
}

/* Sorted by insertion, since qsort() would leave copies of the values in its scratch memory. */
void memo_keep(struct memo *memo, const uint8_t key[KEY_SIZE], const uint8_t value[KEY_SIZE])
{
    size_t low = 0;
    for (size_t high = memo->new_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_keys(memo->new[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct memo_item *item = &memo->new[low];
    memmove(item + 1, item, (memo->new_count++ - low) * sizeof *item);
    memcpy(item->key, key, KEY_SIZE);
    memcpy(item->value, value, KEY_SIZE);
}

void memo_end(struct memo *memo)
{
    mem_free_secret(memo->old);
    *memo = (struct memo){.old = memo->new, .old_count = memo->new_count};
}

void memo_clear(struct memo *memo)
{
    mem_free_secret(memo->old);
    mem_free_secret(memo->new);
    *memo = (struct memo){0};
}

bool memo_shared(struct memo *memo, uint8_t out[KEY_SIZE], const uint8_t secret[KEY_SIZE],
                 const uint8_t point[KEY_SIZE])
{
    if (!memo_find(memo, point, out) && !group_mul(out, secret, point))
        return false;
    memo_keep(memo, point, out);
    return true;
}
