/* What the tests of files share: a scratch folder, and edits to sample text. */
#pragma once

#include "tests/samples/samples.h"
#include "tests/unit/unit.h"

/* A group's set-up and tear-down: the tests run in a fresh folder, which is then removed. */
int scratch_enter(void **state);
int scratch_leave(void **state);

void put_file(const char *path, const char *text, unsigned mode);

/* The expanded pattern, with `new` in place of each `old`, of which there must be one. It holds
 * until the next call. */
const char *edited(const char *pattern, const char *old, const char *new);

/* An edit that spoils a sample, and how the error must start. */
struct mistake {
    const char *old, *new, *error;
};

#define assert_starts(text, start) \
    do { \
        if (strncmp((text), (start), strlen(start)) != 0) \
            fail_msg("\"%s\" does not start with \"%s\"", (text), (start)); \
    } while (0)
