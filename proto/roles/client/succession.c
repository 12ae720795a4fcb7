/* From one epoch to the next. The first poll names where the old log ended. We answer it only once
 * our copy ends there too, so the first good aggregate proves that all who continue heard the same
 * tail: else the relay could give the tail to half of them, and watch for the reply. */
#include <inttypes.h>

#include "proto/roles/client/state.h"

#define TAIL_WAIT (2 * SECOND)

static bool is_named(const struct client_epoch *epoch, const struct log_start *start)
{
    return epoch && memcmp(epoch->id, start->previous, HASH_SIZE) == 0;
}

/* No round is decoded without our cell. Believing otherwise, we would resume the stream before a
 * grant that others filled, and the relay would see on which side a slot's owner is. */
static bool can_reach(const struct client_epoch *old, const struct log_start *start)
{
    return !old->overflowed && start->rounds > old->pipeline && old->head.rounds <= start->rounds &&
           start->rounds <= old->head.rounds + old->pipeline && start->decoded <= old->answered &&
           start->rounds <= start->decoded + old->pipeline;
}

/* Both lists are sorted by identity. What an unconfirmed epoch would have done is done now. */
static void inherit(struct client_epoch *epoch, const struct client_epoch *old,
                    const struct log_start *start)
{
    size_t kept = 0;
    for (size_t i = 0, j = 0; i < epoch->members && j < old->members;) {
        int order = memcmp(epoch_identity(epoch, i), epoch_identity(old, j), KEY_SIZE);
        if (order == 0 && bit_get(start->continuing, i)) {
            epoch->company[i / 8] |= (uint8_t)(bit_get(old->company, j) << i % 8);
            kept++;
        }
        i += order <= 0;
        j += order >= 0;
    }
    if (old->confirmed)
        epoch->succession.rewind_to = epoch_past(old, start->decoded - 1)->sent;
    else
        epoch->succession = old->succession;
    epoch->succession.member_lost |= kept < old->members;
}

static void enter(struct client *client, size_t index)
{
    struct client_epoch *epoch = client->offers[index];
    client->offers[index] = NULL;
    offers_clear(client, index + 1);
    if (client->current) {
        epoch_end(client, &client->previous);
        client->previous = client->current;
        client->previous->silent = true;
    }
    client->current = epoch;
    epoch->enter_by = 0;
    blob_clear(&client->complaint.body);
    client->service.text[0] = '\0';
    client_count(client, CLIENT_EPOCHS);
}

static void stay_out(struct client *client, const struct client_epoch *epoch, const char *why,
                     struct moment now)
{
    client_alarm(client, "stayed out of epoch %" PRIu64 ": %s", epoch->sequence, why);
    join_anew(client, now);
}

/* An epoch that ended before poll W is void, unless the next names it. One that did not may have
 * left packets in the inbox, which only a matching end of its log may confirm. */
static void drop_void(struct client *client, const struct log_start *start)
{
    const struct client_epoch *epoch = client->current;
    if (!epoch || epoch->head.rounds > epoch->pipeline || is_named(epoch, start))
        return;
    epoch_end(client, &client->current);
    client->current = client->previous;
    client->previous = NULL;
}

static void try_offer(struct client *client, size_t index, struct moment now)
{
    static const uint8_t none[HASH_SIZE];
    struct client_epoch *epoch = client->offers[index];
    struct log_start start;
    if (!log_start_parse(&start, &epoch_arrival(epoch, 0)->body, epoch->members)) {
        stay_out(client, epoch, "its first poll is malformed", now);
        return;
    }
    drop_void(client, &start);
    struct client_epoch *old = client->current;
    if (!bit_get(start.continuing, epoch->place)) {
        if (old && epoch_carries_persona(old) && memcmp(start.previous, none, HASH_SIZE) != 0)
            client_thrown_out(client, "an epoch went on without it", now);
        epoch->succession.broken = true;
        enter(client, index);
        return;
    }
    if (old && is_named(old, &start) && old->head.rounds == start.rounds &&
        memcmp(old->head.hash, start.hash, HASH_SIZE) != 0) {
        client_halt(client, old, "the relay names another log than it sent here");
    } else if (!old || !is_named(old, &start) || !can_reach(old, &start)) {
        stay_out(client, epoch, "it follows another log than this client heard", now);
    } else if (old->head.rounds == start.rounds) {
        inherit(epoch, old, &start);
        enter(client, index);
    } else if (!epoch->enter_by) {
        old->silent = true;
        epoch->enter_by = now.us + TAIL_WAIT;
        follow_ask(client, old, start.rounds);
    } else if (now.us >= epoch->enter_by) {
        stay_out(client, epoch, "the relay withholds the end of the old log", now);
    }
}

void succession_try(struct client *client, struct moment now)
{
    for (size_t i = 0; i < OFFERS_MAX && client->offers[i]; i++) {
        if (follow_round_whole(client->offers[i], 0)) {
            try_offer(client, i, now);
            return;
        }
    }
}
