/* The steward's links to the guards, which keep every epoch supplied with pads. A link that comes
 * back carries on where it stopped. */
#include <stdio.h>

#include "proto/roles/relay/steward_state.h"

#define STARVED_AFTER (500 * MILLISECOND)

static struct link *link_to(const struct steward *steward, const struct roster_entry *guard)
{
    for (size_t i = 0; i < COUNT_OF(steward->guards); i++) {
        const struct guard_link *known = &steward->guards[i];
        if (known->welcome && memcmp(known->link->key, guard->key, KEY_SIZE) == 0)
            return known->link;
    }
    return NULL;
}

static void send_credit(struct steward *steward, const struct relay_epoch *epoch, size_t guard,
                        enum pad_stream stream)
{
    Pb__PadCredit credit = PB__PAD_CREDIT__INIT;
    credit.epoch_id = record_bytes(epoch->id, HASH_SIZE);
    credit.stream = stream;
    credit.from = epoch->pads[stream].received[guard];
    credit.until = epoch->pads[stream].credit;
    SEND(steward->host, link_to(steward, &epoch->roster->guards.entries[guard]), PAD_CREDIT,
         pad_credit, &credit);
}

void feed_epoch(struct steward *steward, struct held_epoch *held)
{
    struct relay_epoch *epoch = held->epoch;
    const struct roster_list *guards = &epoch->roster->guards;
    for (enum pad_stream stream = 0; stream < PAD_STREAMS; stream++)
        if (supply_raise_credit(&epoch->pads[stream]))
            for (size_t i = 0; i < guards->count; i++)
                send_credit(steward, epoch, i, stream);

    bool paused = false;
    for (size_t i = 0; i < guards->count; i++)
        paused |= !link_to(steward, &guards->entries[i]);
    if (atomic_exchange(&epoch->paused, paused) != paused)
        steward->io->wake_relay(steward->io);
}

void feed_end(struct steward *steward, struct held_epoch *held)
{
    const struct roster_list *guards = &held->epoch->roster->guards;
    Pb__PadEnd end = PB__PAD_END__INIT;
    end.epoch_id = record_bytes(held->epoch->id, HASH_SIZE);
    for (size_t i = 0; held->fed && i < guards->count; i++)
        SEND(steward->host, link_to(steward, &guards->entries[i]), PAD_END, pad_end, &end);
    held->fed = false;
}

void feed_dial(struct steward *steward)
{
    struct roster_entry entries[2 * GUARDS_MAX];
    const struct roster_list *guards = &steward->roster->guards;
    size_t count = guards->count;
    memcpy(entries, guards->entries, count * sizeof *entries);
    if (steward->running) {
        const struct roster_list *old = &steward->running->epoch->roster->guards;
        for (size_t i = 0; i < old->count; i++)
            if (roster_find(guards, old->entries[i].key) < 0)
                entries[count++] = old->entries[i];
    }
    steward->host->dial(steward->host, entries, count);
}

void feed_link_up(struct steward *steward, struct link *link)
{
    for (size_t i = 0; i < COUNT_OF(steward->guards); i++) {
        if (steward->guards[i].link)
            continue;
        steward->guards[i].link = link;
        link->peer = &steward->guards[i];
        greeting_open(steward->host, link, PURPOSE_PADS, steward->roster);
        return;
    }
    steward->host->close(steward->host, link);
}

void feed_link_down(struct link *link)
{
    if (link->peer)
        *(struct guard_link *)link->peer = (struct guard_link){0};
}

static void take_welcome(struct steward *steward, struct link *link, const Pb__Message *message)
{
    struct error err;
    if (!greeting_accepted(steward->host, link, message, &err)) {
        host_note(steward->host, NOTE_WARNING, "a guard gives no pads: %s", err.text);
        return;
    }
    ((struct guard_link *)link->peer)->welcome = true;
    steward->host->admit(steward->host, link, MESSAGE_MAX);
    for (size_t i = 0; i < STEWARD_EPOCHS_MAX; i++) {
        const struct relay_epoch *epoch = steward->epochs[i].epoch;
        int guard = steward->epochs[i].fed ? roster_find(&epoch->roster->guards, link->key) : -1;
        for (enum pad_stream stream = 0; guard >= 0 && stream < PAD_STREAMS; stream++)
            send_credit(steward, epoch, (size_t)guard, stream);
    }
}

/* Chunks of an epoch that has just ended are still on their way, and are no fault. */
static void take_chunk(struct steward *steward, struct link *link, const Pb__PadChunk *chunk)
{
    for (size_t i = 0; i < STEWARD_EPOCHS_MAX; i++) {
        struct relay_epoch *epoch = steward->epochs[i].epoch;
        if (!steward->epochs[i].fed || !record_equals(chunk->epoch_id, epoch->id, HASH_SIZE))
            continue;
        int guard = roster_find(&epoch->roster->guards, link->key);
        if (guard < 0 || chunk->stream >= PAD_STREAMS ||
            !supply_add(&epoch->pads[chunk->stream], (size_t)guard, chunk->offset, chunk->pad.data,
                        chunk->pad.len)) {
            host_note(steward->host, NOTE_WARNING, "a guard sent pads that were not asked for");
            steward->host->close(steward->host, link);
        }
        steward->io->wake_relay(steward->io);
    }
}

void feed_receive(struct steward *steward, struct link *link, const Pb__Message *message)
{
    const struct guard_link *guard = link->peer;
    if (!guard->welcome)
        take_welcome(steward, link, message);
    else if (message->kind_case == PB__MESSAGE__KIND_PAD_CHUNK)
        take_chunk(steward, link, message->pad_chunk);
}

void feed_trouble(struct steward *steward, char *out, size_t size, struct moment now)
{
    out[0] = '\0';
    const struct relay_epoch *epoch = steward->running ? steward->running->epoch : NULL;
    if (!epoch || !epoch->starved)
        steward->starved_since = now.us;
    const struct roster *roster = epoch ? epoch->roster : steward->roster;
    for (size_t i = 0; roster && i < roster->guards.count; i++) {
        const struct roster_entry *guard = &roster->guards.entries[i];
        if (!link_to(steward, guard))
            snprintf(out, size, "guard %s is not linked to the data plane", guard->name);
        else if (epoch && now.us - steward->starved_since >= STARVED_AFTER &&
                 epoch->pads[PAD_REQUESTS].received[i] ==
                     supply_in_hand(&epoch->pads[PAD_REQUESTS]))
            snprintf(out, size, "guard %s sends no pads", guard->name);
    }
}
