/* NAT's state: who shares a port, who may answer, how long flows live, and every bound. */
#include "dataplane/nat/flows.h"
#include "dataplane/nat/port_pool.h"
#include "tests/unit/dataplane/nat_checks.h"

static struct bytes datagram(size_t port)
{
    return udp_packet((struct site){INNER_IP, (uint16_t)port}, remote, 0);
}

static uint64_t flows_after(uint64_t elapsed)
{
    for (uint64_t next = rig_tick(elapsed); next <= rig.now;)
        next = rig_tick(0);
    return rig_counter("nat_flows");
}

static void assert_lives_for(enum flow_timer timer)
{
    assert_int_equal(flows_after(flow_timeouts[timer] - 1), 1);
    assert_int_equal(rig_tick(0), rig.now + 1);
    assert_int_equal(flows_after(1), 0);
}

static struct site connect_to(struct site from, struct site to)
{
    struct site outside = source_of(out(1, segment(from, to, SYN)));
    in(1, segment(to, outside, SYN | ACK));
    return outside;
}

TEST(a_mapping_is_the_same_for_every_destination_and_is_one_personas)
{
    const struct site other = {IP(192, 0, 2, 9), 5};
    struct site first = source_of(out(1, udp_packet(inner, remote, 0)));
    assert_int_equal(source_of(out(1, udp_packet(inner, other, 0))).port, first.port);
    struct site second = source_of(out(2, udp_packet(inner, remote, 0)));
    assert_int_not_equal(second.port, first.port);
    in(1, udp_packet(remote, first, 0));
    in(2, udp_packet(remote, second, 0));
    assert_drops("drop_nat_in_no_flow", from_wan(udp_packet(other, second, 0)));
}

TEST(a_ping_of_zeros_keeps_a_sound_checksum)
{
    const uint8_t nothing[1] = {0};
    struct bytes request = out(1, icmp_packet(inner.address, REMOTE_IP, 8, 0, 0, nothing, 0));
    uint32_t id = (uint32_t)bytes_load(request.at + IPV4_HEADER + 4, 2);
    struct bytes reply = in(1, icmp_packet(REMOTE_IP, WAN_IP, 0, 0, id << 16, nothing, 0));
    assert_true(packet_sound(reply.at, reply.len));
}

TEST(only_who_was_addressed_may_answer)
{
    const struct site sibling = {REMOTE_IP, 444};
    struct site outside = source_of(out(1, udp_packet(inner, remote, 0)));
    in(1, udp_packet(sibling, outside, 0));
    assert_drops("drop_nat_in_no_flow", from_wan(segment(remote, outside, SYN)));
    outside = connect_to(inner, remote);
    assert_drops("drop_nat_in_no_flow", from_wan(segment(sibling, outside, ACK)));
}

TEST(outside_ports_follow_no_order)
{
    size_t rises = 0, eighths[8] = {0};
    for (size_t i = 0, last = 0; i < 2000; i++) {
        size_t port = source_of(out(1, datagram(2000 + i))).port;
        assert_in_range(port, PORT_POOL_FIRST, UINT16_MAX);
        rises += port > last;
        eighths[port >> 13]++;
        last = port;
    }
    assert_in_range(rises, 900, 1100);
    for (size_t i = 0; i < 8; i++)
        assert_in_range(eighths[i], 150, 350);
}

TEST(datagram_flows_are_renewed_from_inside_only)
{
    out(1, datagram(1));
    rig_tick(MINUTE);
    struct site outside = source_of(out(1, datagram(1)));
    rig_tick(flow_timeouts[FLOW_UDP] - 1);
    in(1, udp_packet(remote, outside, 0));
    assert_int_equal(flows_after(1), 0);
    assert_drops("drop_nat_in_no_flow", from_wan(udp_packet(remote, outside, 0)));

    out(1, ping(INNER_IP, REMOTE_IP, 8, 1));
    assert_lives_for(FLOW_PING);
}

TEST(lookups_are_short_unless_the_flow_carries_more)
{
    const struct site resolver = {REMOTE_IP, 53};
    out(1, udp_packet(inner, resolver, 0));
    assert_lives_for(FLOW_DNS);
    in(1, udp_packet(resolver, source_of(out(1, udp_packet(inner, resolver, 0))), 0));
    assert_lives_for(FLOW_SPENT);
    out(1, udp_packet(inner, remote, 0));
    in(1, udp_packet(resolver, source_of(out(1, udp_packet(inner, resolver, 0))), 0));
    assert_lives_for(FLOW_UDP);
}

TEST(a_connections_timeout_follows_its_state)
{
    static const struct {
        uint8_t inbound, outbound; /* flags, after the handshake, in this order */
        enum flow_timer timer;
    } cases[] = {
        {ACK, ACK, FLOW_TCP_ESTABLISHED},
        {FIN | ACK, ACK, FLOW_TCP_TRANSITORY},
        {ACK, FIN | ACK, FLOW_TCP_TRANSITORY},
        {FIN | ACK, FIN | ACK, FLOW_SPENT},
        {ACK, RST, FLOW_SPENT},
        {RST, 0, FLOW_SPENT},
        {RST, ACK, FLOW_TCP_ESTABLISHED},
        {RST, SYN, FLOW_TCP_TRANSITORY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site outside = connect_to(inner, remote);
        in(1, segment(remote, outside, cases[i].inbound));
        if (cases[i].outbound)
            out(1, segment(inner, remote, cases[i].outbound));
        assert_lives_for(cases[i].timer);
    }
}

TEST(a_hundred_thousand_connections_in_no_time_leave_an_open_one_alone)
{
    const struct site kept = {INNER_IP, 22};
    struct site kept_outside = connect_to(kept, remote);
    for (size_t i = 0; i < 100000; i++) {
        struct site from = {INNER_IP, (uint16_t)(32768 + i * 7 % 28232)};
        struct site outside = connect_to(from, remote);
        from_slot(1, segment(from, remote, FIN | ACK));
        from_wan(segment(remote, outside, FIN | ACK));
        from_slot(1, segment(from, remote, ACK));
    }
    assert_int_equal(rig_drops(), 0);
    assert_int_equal(flows_after(flow_timeouts[FLOW_SPENT]), 1);
    in(1, segment(remote, kept_outside, ACK));
}

TEST(the_quota_stops_one_persona_and_no_other)
{
    for (size_t i = 0; i < FLOWS_PER_PERSONA; i++)
        out(1, datagram(i));
    assert_drops("drop_nat_over_quota", from_slot(1, datagram(60000)));
    out(1, datagram(0));
    out(2, datagram(60000));

    rig_tick(flow_timeouts[FLOW_UDP]);
    assert_int_equal(rig_counter("nat_flows"), FLOWS_PER_PERSONA + 1 - FLOWS_EXPIRED_AT_ONCE);
    assert_int_equal(flows_after(0), 0);
    out(1, datagram(60000));
}

TEST(a_forgotten_personas_flows_go_to_nobody)
{
    struct site old = source_of(out(1, datagram(5)));
    assert_int_not_equal(source_of(out(1 + RELAY_PERSONAS, datagram(5))).port, old.port);
    assert_drops("drop_nat_in_no_flow", from_wan(udp_packet(remote, old, 0)));
    assert_int_equal(flows_after(0), 1);
}

TEST(when_ports_run_out_the_rest_carry_on)
{
    static uint8_t taken[65536 / 8];
    struct site outside = {0};
    for (size_t i = 0; i < PORT_POOL_SIZE; i++) {
        outside = source_of(out(1 + i / 1000, datagram(i)));
        assert_false(bit_get(taken, outside.port));
        bit_set(taken, outside.port);
    }
    assert_drops("drop_nat_no_port", from_slot(99, datagram(1)));
    in(1 + PORT_POOL_SIZE / 1000, udp_packet(remote, outside, 0));
    connect_to(inner, remote);
    flows_after(flow_timeouts[FLOW_UDP]);
    out(99, datagram(1));
}

TEST(a_full_table_refuses_until_a_flow_is_spent)
{
    for (uint32_t i = 0; i < FLOWS_MAX; i++)
        out(1 + i / 4000, segment(inner, (struct site){IP(20, 0, 0, 0) + i, 80}, SYN));
    assert_drops("drop_nat_table_full", from_slot(99, datagram(1)));
    out(1, segment(inner, (struct site){IP(20, 0, 0, 0), 80}, RST));
    in(99, udp_packet(remote, source_of(out(99, datagram(1))), 0));
    assert_int_equal(flows_after(HOUR), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_mapping_is_the_same_for_every_destination_and_is_one_personas),
        RIG_TEST(a_ping_of_zeros_keeps_a_sound_checksum),
        RIG_TEST(only_who_was_addressed_may_answer),
        RIG_TEST(outside_ports_follow_no_order),
        RIG_TEST(datagram_flows_are_renewed_from_inside_only),
        RIG_TEST(lookups_are_short_unless_the_flow_carries_more),
        RIG_TEST(a_connections_timeout_follows_its_state),
        RIG_TEST(a_hundred_thousand_connections_in_no_time_leave_an_open_one_alone),
        RIG_TEST(the_quota_stops_one_persona_and_no_other),
        RIG_TEST(a_forgotten_personas_flows_go_to_nobody),
        RIG_TEST(when_ports_run_out_the_rest_carry_on),
        RIG_TEST(a_full_table_refuses_until_a_flow_is_spent),
    };
    rig_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
