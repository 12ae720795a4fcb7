/* One round at a client: confirm round r - W, answer, and only then look at what the round holds.
 * Its grants and packets wait in turn for the aggregate that poll r + W brings. */
#include <inttypes.h>

#include "proto/crypto/ct.h"
#include "proto/roles/client/state.h"

static void complain(struct client *client, struct client_epoch *epoch)
{
    epoch->silent = true;
    Pb__LogHead head = PB__LOG_HEAD__INIT;
    head.epoch_id = record_bytes(epoch->id, HASH_SIZE);
    head.rounds = epoch->head.rounds;
    head.hash = record_bytes(epoch->head.hash, HASH_SIZE);
    blob_clear(&client->complaint.body);
    client->complaint = statement_sign(&head, "complaint", client->identity);
    Pb__Signed complaint = statement_view(&client->complaint);
    if (client->welcome)
        SEND(client->host, client->control, COMPLAINT, complaint, &complaint);
}

/* The round that this poll confirms, or NULL. */
static const struct past_round *confirm(struct client *client, struct client_epoch *epoch,
                                        uint64_t round, uint32_t aggregate, struct moment now)
{
    if (epoch->silent || round < epoch->pipeline)
        return NULL;
    const struct past_round *past = epoch_past(epoch, round - epoch->pipeline);
    if (aggregate != past->aggregate) {
        client_alarm(client,
                     "a wrong aggregate in epoch %" PRIu64
                     ": the relay told members different things, or one spoiled its tag",
                     epoch->sequence);
        complain(client, epoch);
        return NULL;
    }
    if (!epoch->confirmed) {
        epoch->confirmed = true;
        persona_confirm(client, epoch, now);
        /* These cells carried no data, but the stream has just been moved. */
        for (size_t i = 0; i <= epoch->pipeline; i++)
            epoch->past[i].sent = client->exchange->sent;
    }
    epoch->introduce &= ~past->acked;
    client->exchange->released = past->sent;
    return past;
}

/* The copy is made even when the queue is full, since how full it is depends on what is ours. */
static void stage(struct client *client, const struct client_epoch *epoch, uint64_t round,
                  size_t part, const uint8_t *entries, size_t len)
{
    struct inbox_part scratch, *claimed = ring_claim(client->exchange->inbox);
    struct inbox_part *item = claimed ? claimed : &scratch;
    memcpy(item->epoch_id, epoch->id, HASH_SIZE);
    item->round = round;
    item->part = (uint16_t)part;
    item->len = (uint16_t)len;
    memcpy(item->entries, entries, len);
    ct_opaque((uintptr_t)item);
    if (claimed)
        ring_publish(client->exchange->inbox);
    client->staged += claimed != NULL;
    counter_add(&client->counters[CLIENT_INBOX_FULL], !claimed);
}

static bool read_part(struct client *client, struct client_epoch *epoch, uint64_t round,
                      size_t part, const uint8_t *entries, size_t len)
{
    struct past_round *past = epoch_past(epoch, round);
    bool packets = false;
    struct entry entry;
    for (size_t offset = 0; offset < len;) {
        if (!entry_next(&entry, entries, len, &offset))
            return false;
        size_t slot = entry.type == ENTRY_PACKET ? 0 : reader_uint(&entry.value, 2);
        if (entry.type == ENTRY_GRANT &&
            (slot >= epoch->slots ||
             !grant_list_add(&past->grants, slot, reader_uint(&entry.value, 2))))
            return false;
        if (entry.type == ENTRY_ACK)
            past->acked |= ct_mask_equal(slot, epoch->slot);
        packets |= entry.type == ENTRY_PACKET;
    }
    if (packets && round >= epoch->pipeline)
        stage(client, epoch, round, part, entries, len);
    return true;
}

static void read_round(struct client *client, struct client_epoch *epoch, uint64_t round,
                       const struct arrival *arrival)
{
    struct past_round *past = epoch_past(epoch, round);
    past->grants.count = past->grants.total = 0;
    past->grants.offset = epoch->granted;
    past->acked = 0;
    size_t count = arrival->body.frame_count;
    bool good = true;
    for (size_t i = 0; good && i < count; i++)
        good = read_part(client, epoch, round, i, arrival->frames[i] + FRAME_HEADER_SIZE,
                         arrival->frame_len[i] - FRAME_HEADER_SIZE);
    good = good &&
           read_part(client, epoch, round, count, arrival->body.entries, arrival->body.entries_len);
    if (!good && !epoch->silent) {
        client_alarm(client, "the log of epoch %" PRIu64 " is malformed", epoch->sequence);
        complain(client, epoch);
    }
    epoch->granted += past->grants.total;
    past->staged = client->staged;
    past->sent = client->exchange->sent;
}

static void compare_checkpoint(struct client *client, struct client_epoch *epoch,
                               const struct log_mark *ours)
{
    const struct log_mark *theirs = &client->checkpoint_mark;
    Pb__Signed sent = statement_view(&client->checkpoint);
    if (epoch->silent || !theirs->rounds || theirs->rounds != ours->rounds ||
        memcmp(theirs->hash, ours->hash, HASH_SIZE) == 0 ||
        !statement_verify(&sent, "checkpoint", client->relay->key))
        return;
    client_alarm(client,
                 "the relay has signed for another log of epoch %" PRIu64 " than it sent here",
                 epoch->sequence);
    complain(client, epoch);
}

void round_take_checkpoint(struct client *client, const Pb__Signed *sent)
{
    struct client_epoch *epoch = client->current;
    Pb__LogHead *head = record_unpack(&pb__log_head__descriptor, sent->body.data, sent->body.len);
    if (epoch && head && record_equals(head->epoch_id, epoch->id, HASH_SIZE) &&
        head->hash.len == HASH_SIZE && sent->signature.len == SIGNATURE_SIZE) {
        blob_clear(&client->checkpoint.body);
        client->checkpoint = statement_copy(sent);
        client->checkpoint_mark.rounds = head->rounds;
        memcpy(client->checkpoint_mark.hash, head->hash.data, HASH_SIZE);
        compare_checkpoint(client, epoch, &epoch->head);
        for (size_t i = 0; i < CHECKPOINTS_KEPT; i++)
            compare_checkpoint(client, epoch, &epoch->checkpoints[i]);
    }
    record_free(head);
}

void round_take(struct client *client, struct client_epoch *epoch, struct moment now)
{
    uint64_t round = epoch->head.rounds++;
    struct arrival *arrival = epoch_arrival(epoch, round);
    log_hash_advance(epoch->head.hash, arrival->digest);

    bool was_confirmed = epoch->confirmed;
    const struct past_round *confirmed = confirm(client, epoch, round, arrival->aggregate, now);
    if (!epoch->silent)
        epoch_past(epoch, round)->aggregate =
            cell_send(client, epoch, round, confirmed ? &confirmed->grants : NULL, now);

    if (confirmed && (confirmed->staged > client->exchange->confirmed || !was_confirmed)) {
        client->exchange->confirmed = confirmed->staged;
        client->io->wake_endpoint(client->io);
    }
    if (confirmed && !was_confirmed) {
        epoch_free(&client->previous);
        join_session_confirmed(client, epoch->session_number);
    }
    read_round(client, epoch, round, arrival);
    if (arrival->body.flags & POLL_CHECKPOINT)
        epoch->checkpoints[epoch->checkpoint_count++ % CHECKPOINTS_KEPT] = epoch->head;
    compare_checkpoint(client, epoch, &epoch->head);
    arrival->polled = false;
    arrival->held = 0;
}
