/* Events in order of time, and of making where times are equal. */
#include "tests/sim/inner.h"

struct queue {
    struct event *heap;
    size_t count, capacity;
    uint64_t made;
};

struct queue *queue_new(void)
{
    return mem_new(1, sizeof(struct queue));
}

void queue_free(struct queue *queue)
{
    for (size_t i = 0; i < queue->count; i++)
        free(queue->heap[i].bytes.data);
    free(queue->heap);
    free(queue);
}

static bool earlier(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void queue_push(struct queue *queue, struct event event)
{
    if (queue->count == queue->capacity) {
        queue->capacity = MAX(2 * queue->capacity, 256);
        struct event *larger = mem_new(queue->capacity, sizeof *larger);
        if (queue->count)
            memcpy(larger, queue->heap, queue->count * sizeof *larger);
        free(queue->heap);
        queue->heap = larger;
    }
    event.life = event.node->life;
    event.order = event.order ? event.order : ++queue->made;
    size_t at = queue->count++;
    for (; at && earlier(&event, &queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        queue->heap[at] = queue->heap[(at - 1) / 2];
    queue->heap[at] = event;
}

bool queue_pop(struct queue *queue, uint64_t until, struct event *event)
{
    if (!queue->count || queue->heap[0].at > until)
        return false;
    *event = queue->heap[0];
    struct event last = queue->heap[--queue->count];
    size_t at = 0;
    for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
        child += child + 1 < queue->count && earlier(&queue->heap[child + 1], &queue->heap[child]);
        if (!earlier(&queue->heap[child], &last))
            break;
        queue->heap[at] = queue->heap[child];
    }
    queue->heap[at] = last;
    return true;
}
