/* Text, line by line, however an editor saved it: with or without a byte order mark, and with LF,
 * CRLF or CR. Lines point into the text, which is never copied. */
#pragma once

#include "proto/base/error.h"

struct lines {
    const char *at, *end;
    char separator;
    unsigned number;  /* of the current line, from 1 */
    const char *text; /* the current line, without the white space around it; not terminated */
    size_t len;
};

/* Refuses UTF-16 and binary files. `path` names the text in errors. */
bool lines_open(struct lines *lines, const char *path, const uint8_t *text, size_t len,
                struct error *err) MUST_CHECK;
/* False after the last line. */
bool lines_next(struct lines *lines);
