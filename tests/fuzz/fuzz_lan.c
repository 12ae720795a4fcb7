/* No frame from the LAN reaches the WAN, and each is answered or passed to the relay at most once.
 */
#include "tests/fuzz/frames.h"

void fuzz_start(void)
{
    frames_start();
    const struct site member = {MEMBER_IP, 40000}, relay = {LAN_IP, DATA_PORT};
    frames_seed(LAN_MAC, udp_packet(member, relay, 40));
    frames_seed(LAN_MAC, udp_packet(member, relay, 1472));
    frames_seed(LAN_MAC, icmp_packet(MEMBER_IP, LAN_IP, 8, 0, 1, (const uint8_t *)"abc", 3));
    struct bytes arp = arp_frame(ALL_MAC, ARP_REQUEST, MEMBER_MAC, MEMBER_IP, 0, LAN_IP);
    fuzz_seed(arp.at, arp.len);
}

static void try(const uint8_t *frame, size_t len)
{
    rig.sent[SIDE_LAN].count = rig.cells.count = 0;
    rig_receive(SIDE_LAN, frame, len);
    fuzz_require(rig.sent[SIDE_WAN].count + rig.delivered.count == 0);
    fuzz_require(rig.sent[SIDE_LAN].count + rig.cells.count <= 1);
    if (rig.cells.count)
        fuzz_require(memcmp(rig.cells.items[0].at, frame + 42, rig.cells.items[0].len) == 0);
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    frames_try(try, bytes, len, ETHERNET_HEADER);
}
