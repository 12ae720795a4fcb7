/* The caller takes pieces like any other hand, so a thread that the scheduler is slow to wake costs
 * nothing: the caller waits only for pieces that have begun. */
#include "common/loop/crew.h"

#include "common/loop/thread.h"
#include "proto/base/mem.h"

struct pool {
    struct crew crew;
    pthread_t threads[CREW_HANDS_MAX - 1];
    size_t started;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t offered, finished;
    crew_task *task;
    void *argument;
    size_t count, taken, done;
    bool stopping;
};

/* Called with the lock, which it lets go while a piece runs. */
static void take_pieces(struct pool *pool)
{
    while (pool->taken < pool->count) {
        size_t piece = pool->taken++;
        pthread_mutex_unlock(&pool->lock);
        pool->task(pool->argument, piece);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->count)
            pthread_cond_signal(&pool->finished);
    }
}

static void *run(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), "tutti-crew");
    pthread_mutex_lock(&pool->lock);
    for (take_pieces(pool); !pool->stopping; take_pieces(pool))
        pthread_cond_wait(&pool->offered, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void spread(struct crew *crew, crew_task *task, void *argument, size_t count)
{
    struct pool *pool = CONTAINER_OF(crew, struct pool, crew);
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->argument = argument;
    pool->count = count;
    pool->taken = pool->done = 0;
    for (size_t i = 1; i < MIN(count, crew->hands); i++)
        pthread_cond_signal(&pool->offered);
    take_pieces(pool);
    while (pool->done < count)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

struct crew *crew_new(size_t hands, struct error *err)
{
    struct pool *pool = mem_new(1, sizeof *pool);
    hands = hands ? hands : usable_cpus();
    pool->crew = (struct crew){.hands = MIN(hands, CREW_HANDS_MAX), .spread = spread};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->offered, NULL);
    pthread_cond_init(&pool->finished, NULL);
    for (; pool->started + 1 < pool->crew.hands; pool->started++) {
        if (!thread_start(&pool->threads[pool->started], run, pool, err)) {
            crew_free(&pool->crew);
            return NULL;
        }
    }
    return &pool->crew;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    struct pool *pool = CONTAINER_OF(crew, struct pool, crew);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->offered);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
