/* One thread, of low priority, that runs jobs in order. It starts with the first job. All of these
 * are for the owner's thread, on which each job's done() is called exactly once, in order. */
#pragma once

#include "proto/roles/host.h"

struct worker;

/* `finished` runs on the worker's thread after each job, and has worker_collect() called soon. */
struct worker *worker_new(void (*finished)(void *owner), void *owner);
void worker_add(struct worker *worker, struct job *job);
void worker_collect(struct worker *worker);
/* Waits for the job that runs, and runs no other. Ends all, with those that done() adds. */
void worker_stop(struct worker *worker);
/* Stops it first. */
void worker_free(struct worker *worker);
