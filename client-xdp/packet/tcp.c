/* Follows a connection from its segments. The application's are true. Those from outside may be
 * stale or forged, so they close a connection only where the application's kernel would. */
#include "client-xdp/packet/tcp.h"

#define WINDOW_MAX (UINT32_C(1) << 30)

static bool is_after(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) > 0;
}

static bool is_within(uint32_t seq, uint32_t first, uint32_t last)
{
    return seq - first <= last - first;
}

static void advance(uint32_t *mark, uint32_t seq)
{
    if (is_after(seq, *mark))
        *mark = seq;
}

bool tcp_is_opening(const struct segment *segment)
{
    return (segment->flags & (TCP_SYN | TCP_ACK | TCP_RST | TCP_FIN)) == TCP_SYN;
}

void tcp_open(struct tcp_track *track, const struct segment *syn)
{
    *track = (struct tcp_track){.first_seq = syn->seq, .sent = syn->end};
}

void tcp_saw_outbound(struct tcp_track *track, const struct segment *segment)
{
    if (segment->flags & TCP_RST) {
        /* Any other RST only turns down a stray segment, and the connection goes on. */
        track->reset |= segment->flags & TCP_ACK || segment->seq == track->sent;
        return;
    }
    advance(&track->sent, segment->end);
    track->fin_out |= segment->flags & TCP_FIN;
    if (!(segment->flags & TCP_ACK))
        return;
    if (!track->established) {
        track->acked = segment->ack;
        if (!track->answered)
            track->delivered = segment->ack;
        track->answered = track->established = true;
    }
    advance(&track->acked, segment->ack);
    advance(&track->delivered, segment->ack);
}

static void saw_answer(struct tcp_track *track, const struct segment *segment)
{
    if (!(segment->flags & TCP_ACK) || !is_within(segment->ack, track->first_seq + 1, track->sent))
        return;
    if (segment->flags & TCP_RST) {
        track->reset = true;
    } else if (segment->flags & TCP_SYN) {
        track->answered = true;
        track->acked = track->delivered = segment->end;
    }
}

void tcp_saw_inbound(struct tcp_track *track, const struct segment *segment)
{
    if (!track->answered) {
        saw_answer(track, segment);
        return;
    }
    if (segment->flags & TCP_RST) {
        track->reset |= segment->seq == track->acked || segment->seq == track->delivered;
        return;
    }
    if (track->fin_out && segment->flags & TCP_ACK && segment->ack == track->sent)
        track->fin_out_acked = true;
    if (!is_within(segment->end, track->acked, track->acked + WINDOW_MAX))
        return;
    advance(&track->delivered, segment->end);
    if (segment->flags & TCP_FIN) {
        track->fin_in = true;
        track->fin_in_end = segment->end;
    }
}

bool tcp_is_closed(const struct tcp_track *track)
{
    return track->reset ||
           (track->fin_out_acked && track->fin_in && track->acked == track->fin_in_end);
}
