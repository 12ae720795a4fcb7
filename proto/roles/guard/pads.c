/* Pad streams. A guard sends the XOR of its pads with all the members of an epoch that it signed,
 * never one member's, and no more than the data plane has given credit for. */
#include "proto/roles/guard/state.h"

/* It stays in the first-level cache while every member's stream is added. */
#define CHUNK_SIZE 16384

static void erase(struct signed_epoch *epoch)
{
    mem_free_secret(epoch->keys);
    *epoch = (struct signed_epoch){0};
}

static struct signed_epoch *find_epoch(struct site *site, const uint8_t id[HASH_SIZE])
{
    for (size_t i = 0; i < GUARD_EPOCHS_MAX; i++)
        if (site->epochs[i].keys && memcmp(site->epochs[i].id, id, HASH_SIZE) == 0)
            return &site->epochs[i];
    return NULL;
}

static struct pad_order *find_order(struct site *site, const uint8_t id[HASH_SIZE])
{
    for (size_t i = 0; i < GUARD_EPOCHS_MAX; i++)
        if (site->orders[i].open && memcmp(site->orders[i].id, id, HASH_SIZE) == 0)
            return &site->orders[i];
    return NULL;
}

struct aes_ctr_key *guard_pads_add(struct site *site, const struct descriptor *descriptor,
                                   struct moment now)
{
    struct signed_epoch *epoch = &site->epochs[0];
    for (size_t i = 1; i < GUARD_EPOCHS_MAX; i++)
        if (site->epochs[i].wanted_at < epoch->wanted_at)
            epoch = &site->epochs[i];
    erase(epoch);
    memcpy(epoch->id, descriptor->id, HASH_SIZE);
    epoch->members = descriptor->members;
    epoch->keys = mem_new_secret(epoch->members, sizeof *epoch->keys);
    epoch->wanted_at = now.us;
    return epoch->keys;
}

bool guard_pads_credit(struct site *site, const Pb__PadCredit *credit)
{
    if (credit->epoch_id.len != HASH_SIZE || credit->stream >= PAD_STREAMS ||
        credit->from % AES_BLOCK || credit->until % AES_BLOCK)
        return false;
    struct pad_order *order = find_order(site, credit->epoch_id.data);
    for (size_t i = 0; !order && i < GUARD_EPOCHS_MAX; i++) {
        if (site->orders[i].open)
            continue;
        order = &site->orders[i];
        *order = (struct pad_order){.open = true};
        memcpy(order->id, credit->epoch_id.data, HASH_SIZE);
    }
    if (!order)
        return false;

    uint64_t sent = order->begun[credit->stream] ? order->sent[credit->stream] : credit->from;
    if (credit->until < sent || credit->until - sent > PAD_WINDOW_MAX)
        return false;
    order->begun[credit->stream] = true;
    order->sent[credit->stream] = sent;
    order->until[credit->stream] = credit->until;
    return true;
}

void guard_pads_end(struct site *site, ProtobufCBinaryData id)
{
    if (id.len != HASH_SIZE)
        return;
    struct pad_order *order = find_order(site, id.data);
    struct signed_epoch *epoch = find_epoch(site, id.data);
    if (order)
        order->open = false;
    if (epoch)
        erase(epoch);
}

static void send_chunk(struct guard *guard, struct site *site, const struct signed_epoch *epoch,
                       struct pad_order *order, enum pad_stream stream)
{
    uint8_t pad[CHUNK_SIZE];
    size_t len = MIN(order->until[stream] - order->sent[stream], sizeof pad);
    memset(pad, 0, len);
    for (size_t i = 0; i < epoch->members; i++)
        aes_ctr_xor(&epoch->keys[i], stream, order->sent[stream], pad, len);

    Pb__PadChunk chunk = PB__PAD_CHUNK__INIT;
    chunk.epoch_id = record_bytes(epoch->id, HASH_SIZE);
    chunk.stream = stream;
    chunk.offset = order->sent[stream];
    chunk.pad = record_bytes(pad, len);
    SEND(guard->host, site->pads, PAD_CHUNK, pad_chunk, &chunk);
    mem_wipe(pad, len);
    order->sent[stream] += len;
    counter_add(&guard->counters[GUARD_PAD_BYTES], len);
}

bool guard_pads_serve(struct guard *guard, struct site *site, struct moment now)
{
    bool more = false;
    for (size_t i = 0; site->pads && i < GUARD_EPOCHS_MAX; i++) {
        struct pad_order *order = &site->orders[i];
        struct signed_epoch *epoch = order->open ? find_epoch(site, order->id) : NULL;
        if (!epoch)
            continue;
        epoch->wanted_at = now.us;
        for (enum pad_stream stream = 0; stream < PAD_STREAMS; stream++) {
            if (order->sent[stream] < order->until[stream])
                send_chunk(guard, site, epoch, order, stream);
            more |= order->sent[stream] < order->until[stream];
        }
    }
    return more;
}

void guard_pads_expire(struct site *site, uint64_t time)
{
    for (size_t i = 0; i < GUARD_EPOCHS_MAX; i++)
        if (site->epochs[i].keys && site->epochs[i].wanted_at < time)
            erase(&site->epochs[i]);
}
