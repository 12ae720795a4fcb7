/* What the CLI prints. No text that a daemon or a file chose reaches a terminal as a control. */
#pragma once

#include "common/files/armour.h"
#include "tools/cli/command.h"

/* As JSON if the call asks for that, and else for reading. Takes over the reference, and is false
 * for NULL, so that it can follow a call that may fail. */
bool output_result(const struct invocation *call, json_t *result);
/* The same for a result's field of bytes, which is printed armoured. */
bool output_armoured(json_t *result, const char *field, const struct armour_kind *kind,
                     struct error *err);
/* After an empty line, and broken between words to fit a terminal. */
void output_paragraph(const char *format, ...) PRINTF_LIKE(1, 2);
void output_error(const struct error *err);
