/* A packet from a slot leaves only by the WAN, from the outside address, for a host that is not
 * local, and a packet that was sound stays so. */
#include "tests/fuzz/frames.h"

void fuzz_start(void)
{
    frames_start();
    for (size_t i = 0; i < 3; i++) {
        struct bytes packet = frames_outbound(i);
        fuzz_seed(packet.at, packet.len);
    }
}

static void try(const uint8_t *packet, size_t len)
{
    rig.sent[SIDE_WAN].count = 0;
    rig_slot(1 + len % 3 * RELAY_PERSONAS / 2, packet, len);
    frames_meet_router();
    fuzz_require(rig.sent[SIDE_LAN].count == 0);
    for (size_t i = 0; i < rig.sent[SIDE_WAN].count; i++) {
        const uint8_t *frame = rig.sent[SIDE_WAN].items[i].at, *sent = frame + ETHERNET_HEADER;
        if (bytes_load(frame + ETHERNET_TYPE_AT, 2) == ETHERNET_ARP)
            continue;
        uint64_t to = bytes_load(sent + 16, 4);
        fuzz_require(bytes_load(packet + 12, 4) == INNER_IP && bytes_load(sent + 12, 4) == WAN_IP);
        fuzz_require(to >> 16 != LAN_IP >> 16 && to != WAN_IP && to >> 24 != 127 && to >> 24 < 224);
        frames_require_still_sound(packet, sent, bytes_load(sent + 2, 2));
    }
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    rig_tick(100 * MILLISECOND);
    frames_try(try, bytes, len, 0);
}
