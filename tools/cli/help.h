/* Help, from the table of commands. */
#pragma once

#include <stdio.h>

#include "tools/cli/command.h"

/* Whether the command's name is `topic`, or has it as its noun. */
bool help_covers(const struct command *command, const char *topic);
/* The usage of the commands under `topic`, or of all if it is NULL. */
void help_print(FILE *out, const char *topic);
