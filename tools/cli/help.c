#include "tools/cli/help.h"

#include <string.h>

bool help_covers(const struct command *command, const char *topic)
{
    size_t len = strlen(topic);
    return strncmp(command->name, topic, len) == 0 &&
           (!command->name[len] || command->name[len] == ' ');
}

static void print_usage(FILE *out, const struct command *command)
{
    fprintf(out, "  tutti %s", command->name);
    if (command->operands)
        fprintf(out, " %s", command->operands);
    for (unsigned id = 0; id < OPTION_COUNT; id++) {
        const struct command_option *option = &command_options[id];
        if (command->allowed >> id & 1)
            fprintf(out, command->required >> id & 1 ? " --%s%s%s" : " [--%s%s%s]", option->name,
                    option->value ? " " : "", option->value ? option->value : "");
    }
    fprintf(out, "\n      %s.\n", command->summary);
}

void help_print(FILE *out, const char *topic)
{
    fputs("Usage:\n", out);
    for (size_t i = 0; i < command_count; i++)
        if (!topic || help_covers(&commands[i], topic))
            print_usage(out, &commands[i]);
    if (!topic)
        fputs("  tutti help [COMMAND]\n"
              "  tutti --version\n\n"
              "The daemons' sockets are in $TUTTI_RUN_DIR, or in /run/tutti.\n"
              "The exit status is 0 for success, 1 for failure and 2 for wrong usage.\n",
              out);
}
