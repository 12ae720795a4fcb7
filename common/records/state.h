/* What the parts of the records share. */
#pragma once

#include "common/loop/worker.h"
#include "common/records/docket.h"
#include "common/records/records.h"

/* A verdict or a pardon, on its way to the disk. */
struct ruling {
    struct ruling *next;
    struct verdict verdict; /* of a pardon, only `culprit_key` */
    struct blob evidence;   /* empty for a pardon */
    bool sanctioned;
    struct sanction sanction;
};

struct records {
    struct control_records control;
    struct worker *worker;
    struct driver *driver; /* to wake after each job, or NULL */
    uint64_t reserved;
    size_t waiting, waiting_bytes;
    struct standing *standings; /* one for each key under a sanction */
    size_t standing_count;
    uint64_t questions_asked;
    struct question *answered[ADMIN_CALLS_MAX]; /* by number, until the caller takes them */

    /* The worker's. */
    char *path;
    struct database *database; /* NULL after a failure */
    bool failing;
    struct ruling *unwritten; /* oldest first */
};

/* records.c */
/* Whether one more job may wait. */
bool records_have_room(struct records *records);
/* `owner` is the records. */
void records_set_standing(void *owner, const struct standing *standing);
/* On the worker: opens the database if need be. */
struct database *records_database(struct records *records, struct error *err);
/* On the worker: takes over `ruling` unless it is NULL, and writes all that are unwritten. */
bool records_write_rulings(struct records *records, struct ruling *ruling, struct error *err);

/* commands.c */
void records_forget_answers(struct records *records);
