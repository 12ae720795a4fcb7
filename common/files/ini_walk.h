/* INI text as people save it. No line is ever cut or skipped: it is understood, or it is an error.
 * A comment starts with # or ; at the start of a line or after a space, but not within quotes. */
#pragma once

#include <stdio.h>

#include "proto/base/error.h"

#define INI_LINE_MAX 4200 /* without its comment: room for a key and the longest path */

/* Names and values come without the spaces and quotes around them. */
struct ini_visitor {
    bool (*section)(struct ini_visitor *visitor, const char *name, unsigned line,
                    struct error *err);
    bool (*entry)(struct ini_visitor *visitor, const char *name, const char *value, unsigned line,
                  struct error *err);
};

/* Stops at the first error, and puts `path` and the line before it. For one thread at a time. */
bool ini_walk(const char *path, const uint8_t *text, size_t len, struct ini_visitor *visitor,
              struct error *err) MUST_CHECK;

/* One line that reads back as this name and value. */
void ini_print(FILE *out, const char *name, const char *value);
