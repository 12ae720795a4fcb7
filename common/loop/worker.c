/* A job is in `waiting`, running, or in `finished`. No job's code runs under the lock. */
#include "common/loop/worker.h"

#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/loop/thread.h"
#include "common/privilege.h"

#define NICENESS \
    5 /* enough to yield to packets, and not so much that a busy machine starves it \
       */

struct queue {
    struct job *first, *last;
};

struct worker {
    void (*notify)(void *owner);
    void *owner;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t changed;
    struct queue waiting, finished;
    bool stopping;
};

static void push(struct worker *worker, struct queue *queue, struct job *job)
{
    job->next = NULL;
    pthread_mutex_lock(&worker->lock);
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static struct job *pop(struct worker *worker, struct queue *queue)
{
    pthread_mutex_lock(&worker->lock);
    struct job *job = queue->first;
    if (job)
        queue->first = job->next;
    pthread_mutex_unlock(&worker->lock);
    return job;
}

/* False when it is time to stop. */
static bool await_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping && !worker->waiting.first)
        pthread_cond_wait(&worker->changed, &worker->lock);
    bool go_on = !worker->stopping;
    pthread_mutex_unlock(&worker->lock);
    return go_on;
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    privilege_shed(0);
    pthread_setname_np(pthread_self(), "tutti-worker");
    /* On Linux each thread has its own niceness. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    while (await_job(worker)) {
        struct job *job = pop(worker, &worker->waiting);
        job->run(job);
        push(worker, &worker->finished, job);
        worker->notify(worker->owner);
    }
    return NULL;
}

static void start(struct worker *worker)
{
    struct error err;
    if (!thread_start(&worker->thread, run, worker, &err)) {
        log_alarm("%s", err.text);
        abort();
    }
    worker->started = true;
}

struct worker *worker_new(void (*finished)(void *owner), void *owner)
{
    struct worker *worker = mem_new(1, sizeof *worker);
    worker->notify = finished;
    worker->owner = owner;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    return worker;
}

void worker_add(struct worker *worker, struct job *job)
{
    push(worker, &worker->waiting, job);
    if (!worker->started && !worker->stopping)
        start(worker);
}

void worker_collect(struct worker *worker)
{
    for (struct job *job; (job = pop(worker, &worker->finished));)
        job->done(job, true, clock_now());
}

void worker_stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (worker->started)
        pthread_join(worker->thread, NULL);
    worker->started = false;

    worker_collect(worker);
    for (struct job *job; (job = pop(worker, &worker->waiting));)
        job->done(job, false, clock_now());
}

void worker_free(struct worker *worker)
{
    worker_stop(worker);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}
