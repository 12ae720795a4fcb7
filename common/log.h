/* The log: one line of printable ASCII for each entry, on standard error. Any thread may write.
 * Each level has its own bounded rate, so a flood of one cannot hide another, and what is left out
 * is counted. */
#pragma once

#include "proto/roles/host.h"

#define LOG_BURST 200 /* lines of one level at once */
#define LOG_RATE 20   /* and then each second */

/* Leaves out what is below `level`, which is NOTE_INFO at first. */
void log_set_level(enum note_level level);
void log_write(enum note_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_debug(...) log_write(NOTE_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(NOTE_INFO, __VA_ARGS__)
#define log_warning(...) log_write(NOTE_WARNING, __VA_ARGS__)
#define log_alarm(...) log_write(NOTE_ALARM, __VA_ARGS__)
