#include "proto/roles/host.h"

#include <stdarg.h>
#include <stdio.h>

void host_note(struct host *host, enum note_level level, const char *format, ...)
{
    char text[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    host->note(host, level, text);
}
