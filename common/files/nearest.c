#include "common/files/nearest.h"

#include <ctype.h>
#include <string.h>

#define COMPARED_MAX 40

/* Insertions, deletions, replacements, and swaps of neighbours. */
static size_t distance(const char *a, const char *b)
{
    size_t a_len = strnlen(a, COMPARED_MAX), b_len = strnlen(b, COMPARED_MAX);
    size_t cost[COMPARED_MAX + 1][COMPARED_MAX + 1] = {0};
    for (size_t i = 0; i <= COMPARED_MAX; i++)
        cost[i][0] = cost[0][i] = i;
    for (size_t i = 1; i <= a_len; i++) {
        for (size_t j = 1; j <= b_len; j++) {
            size_t replace = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != b[j - 1]);
            cost[i][j] = MIN(replace, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_len][b_len];
}

void nearest_offer(struct nearest *nearest, const char *word)
{
    size_t edits = distance(nearest->typed, word);
    /* "lifetime" is far from "session_lifetime" by edits, and plainly means it. */
    if (strlen(nearest->typed) > 2 &&
        (strcasestr(word, nearest->typed) || strcasestr(nearest->typed, word)))
        edits = MIN(edits, 2);
    if (!nearest->word || edits < nearest->distance) {
        nearest->word = word;
        nearest->distance = edits;
    }
}
