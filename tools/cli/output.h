/* What the CLI prints. No text that a daemon or a file chose reaches a terminal as a control. */
#pragma once

#include "tools/cli/command.h"

/* As JSON if the call asks for that, and else for reading. Takes over the reference, and is false
 * for NULL, so that it can follow a call that may fail. */
bool output_result(const struct invocation *call, json_t *result);
void output_error(const struct error *err);
