/* Control's records across restarts. Control never waits for the disk: another thread writes, and
 * sequence numbers are reserved ahead of use, so a crash skips some and repeats none. A disk that
 * fails is logged, and tried again with the next record. */
#pragma once

#include "proto/roles/control/control.h"

#define RECORDS_RESERVE 64 /* sequence numbers */

struct records;

/* Fails only if a newer Tutti wrote the file. */
struct records *records_open(const char *path, struct error *err);
struct control_records *records_for_control(struct records *records);
/* Writes what waits, and gives back the unused reserve. NULL is allowed. */
void records_close(struct records *records);
