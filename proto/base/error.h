/* The error convention: a function that can fail returns false or NULL, and writes the cause, in
 * words for an operator, to the `struct error` that is its last argument. That may be NULL. */
#pragma once

#include "proto/base/util.h"

struct error {
    char text[400];
};

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both are false, for `return error_set(...)`. The second puts "context: " before the cause. */
#define error_set(err, ...) error_result((error_format(err, __VA_ARGS__), false))
#define error_prefix(err, ...) error_result((error_format_prefix(err, __VA_ARGS__), false))

static inline bool error_result(bool result)
{
    return result;
}

/* Copies text that a peer chose, cut to fit, with '?' for all but printable ASCII. */
void text_copy_plain(char *out, size_t size, const char *text);
