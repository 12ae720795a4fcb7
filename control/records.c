/* Each record is a job for a worker of its own, so that it never queues behind a proof. From
 * records_open() to records_close(), only that worker touches the database. */
#include "control/records.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/loop/worker.h"
#include "control/database.h"

#define WAITING_MAX 1024

struct records {
    struct control_records control;
    struct worker *worker;
    uint64_t reserved;
    size_t waiting;

    /* The worker's. */
    char *path;
    struct database *database; /* NULL after a failure */
    bool failing;
};

struct entry {
    struct job job;
    struct records *records;
    uint64_t reserved;
    struct epoch_summary epoch; /* with sequence 0 if there is none */
    char cause[16];
};

static void note_outcome(struct records *records, bool ok, const struct error *err)
{
    if (!ok && !records->failing)
        log_warning("records are not being kept: %s", err->text);
    if (ok && records->failing)
        log_info("records are being kept again");
    records->failing = !ok;
    if (!ok) {
        database_close(records->database);
        records->database = NULL;
    }
}

/* Every entry repeats the reserve, which makes up for an earlier one that was lost. */
static void entry_run(struct job *job)
{
    struct entry *entry = CONTAINER_OF(job, struct entry, job);
    struct records *records = entry->records;
    struct error err;
    if (!records->database)
        records->database = database_open(records->path, NULL, &err);
    bool ok =
        records->database && database_write(records->database, entry->reserved,
                                            entry->epoch.sequence ? &entry->epoch : NULL, &err);
    note_outcome(records, ok, &err);
}

static void entry_done(struct job *job, bool ran, struct moment now)
{
    (void)now;
    struct entry *entry = CONTAINER_OF(job, struct entry, job);
    if (!ran)
        entry_run(job);
    entry->records->waiting--;
    free(entry);
}

static void submit(struct records *records, const struct epoch_summary *epoch)
{
    worker_collect(records->worker);
    if (records->waiting == WAITING_MAX) {
        log_warning("a record is lost, because the disk does not keep up");
        return;
    }
    struct entry *entry = mem_new(1, sizeof *entry);
    *entry = (struct entry){{entry_run, entry_done, NULL}, records, .reserved = records->reserved};
    if (epoch) {
        snprintf(entry->cause, sizeof entry->cause, "%s", epoch->cause ? epoch->cause : "");
        entry->epoch = *epoch;
        entry->epoch.cause = entry->cause;
    }
    records->waiting++;
    worker_add(records->worker, &entry->job);
}

static void sequence_used(struct control_records *control, uint64_t sequence)
{
    struct records *records = CONTAINER_OF(control, struct records, control);
    control->last_sequence = MAX(control->last_sequence, sequence);
    if (sequence + RECORDS_RESERVE / 2 > records->reserved) {
        records->reserved = sequence + RECORDS_RESERVE;
        submit(records, NULL);
    }
}

static void epoch_started(struct control_records *control, const struct epoch_summary *epoch)
{
    submit(CONTAINER_OF(control, struct records, control), epoch);
}

/* Finished entries are collected with the next one, so nobody needs waking. */
static void on_finished(void *owner)
{
    (void)owner;
}

struct records *records_open(const char *path, struct error *err)
{
    bool too_new = false;
    struct error cause;
    struct database *database = database_open(path, &too_new, &cause);
    if (too_new) {
        error_format(err, "%s", cause.text);
        return NULL;
    }

    struct records *records = mem_new(1, sizeof *records);
    uint64_t last = database ? database_sequence(database) : 0;
    records->control = (struct control_records){
        .last_sequence = last, .sequence_used = sequence_used, .epoch_started = epoch_started};
    records->worker = worker_new(on_finished, NULL);
    records->reserved = last + RECORDS_RESERVE;
    records->path = mem_copy(path, strlen(path) + 1);
    records->database = database;
    note_outcome(records, database && database_write(database, records->reserved, NULL, &cause),
                 &cause);
    return records;
}

struct control_records *records_for_control(struct records *records)
{
    return &records->control;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    worker_stop(records->worker);
    records->reserved = records->control.last_sequence;
    submit(records, NULL);
    worker_free(records->worker);
    database_close(records->database);
    free(records->path);
    free(records);
}
