/* tutti-jam-guard: a guard that damages the pads that it streams. It never sees the log, so it
 * cannot aim, and hits every slot. */
#include "proto/roles/message.h"
#include "tests/parties/jam.h"

WRAP(message_send);

bool jam_spares(const struct subject *subject)
{
    (void)subject;
    return false;
}

void wrap_message_send(struct host *host, struct link *link, const Pb__Message *message)
{
    if (message->kind_case == PB__MESSAGE__KIND_PAD_CHUNK) {
        const Pb__PadChunk *chunk = message->pad_chunk;
        jam_flip(chunk->stream, chunk->offset, chunk->pad.data, chunk->pad.len);
    }
    real_message_send(host, link, message);
}
