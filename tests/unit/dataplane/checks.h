/* What the data plane's units share on top of the rig. */
#pragma once

#include "tests/unit/dataplane/rig.h"
#include "tests/unit/unit.h"

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_bytes(got, ...) \
    do { \
        struct bytes got_ = (got), wanted_ = (__VA_ARGS__); \
        assert_int_equal(got_.len, wanted_.len); \
        assert_memory_equal(got_.at, wanted_.at, wanted_.len); \
    } while (0)

/* The action drops one thing, for this reason and no other. */
#define assert_drops(reason, action) \
    do { \
        uint64_t own_ = rig_counter(reason), all_ = rig_drops(); \
        action; \
        assert_int_equal(rig_counter(reason), own_ + 1); \
        assert_int_equal(rig_drops(), all_ + 1); \
    } while (0)

static inline int set_up(void **state)
{
    (void)state;
    rig_open_settled();
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    rig_close();
    return 0;
}

static inline void receive(enum side side, struct bytes frame)
{
    rig_receive(side, frame.at, frame.len);
}

static inline void from_lan(struct bytes packet)
{
    receive(SIDE_LAN, frame_of(LAN_MAC, MEMBER_MAC, ETHERNET_IPV4, &packet));
}

static inline void from_wan(struct bytes packet)
{
    receive(SIDE_WAN, frame_of(WAN_MAC, ROUTER_MAC, ETHERNET_IPV4, &packet));
}

static inline void from_slot(persona_t persona, struct bytes packet)
{
    rig_slot(persona, packet.at, packet.len);
}

static inline void answer_arp(uint32_t address, uint64_t mac)
{
    receive(SIDE_WAN, arp_frame(WAN_MAC, ARP_REPLY, mac, address, WAN_MAC, WAN_IP));
}

/* The packet in a frame, which must be sound and padded with zeros. */
static inline struct bytes packet_in(const struct bytes *frame, uint64_t to, uint64_t from)
{
    assert_int_equal(bytes_load(frame->at, 6), to);
    assert_int_equal(bytes_load(frame->at + 6, 6), from);
    assert_int_equal(bytes_load(frame->at + 12, 2), 0x0800);
    struct bytes packet = {.len = bytes_load(frame->at + 16, 2)};
    assert_int_equal(frame->len, MAX(14 + packet.len, 60));
    for (size_t i = 14 + packet.len; i < frame->len; i++)
        assert_int_equal(frame->at[i], 0);
    memcpy(packet.at, frame->at + 14, packet.len);
    assert_true(packet_sound(packet.at, packet.len));
    return packet;
}
