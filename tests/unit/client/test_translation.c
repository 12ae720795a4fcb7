/* What single packets become, in both directions, and which are turned away. */
#include <netinet/ip_icmp.h>

#include "client-xdp/packet/ports.h"
#include "tests/unit/client/fixture.h"

#define ROUTER 0xc6120001

static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP};

static void assert_same(struct raw got, struct raw wanted)
{
    assert_int_equal(got.len, wanted.len);
    assert_memory_equal(got.bytes, wanted.bytes, got.len);
}

static struct shape translated(struct shape shape)
{
    from_application(raw_make(shape));
    struct raw raw = sent();
    assert_true(raw_is_sealed(&raw));
    return raw_shape(&raw);
}

static void assert_dropped(void (*give)(struct raw), struct raw packet, const char *counter)
{
    uint64_t before = counted(counter);

    give(packet);
    assert_quiet();
    assert_int_equal(counted(counter), before + 1);
}

static void packets_go_out_and_answers_come_back(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 3000; i++) {
        struct shape inner = outbound(protocols[i % 3], 30000 + i);
        inner.payload = i % 1361;
        inner.seq = i * 0x9e3779b9;
        struct shape outer = translated(inner), wanted = inner;
        wanted.from = rig_persona_address(&fixture.endpoint);
        wanted.from_port = outer.from_port;
        assert_same(raw_make(outer), raw_make(wanted));

        from_relay(raw_make(answer_to(outer)));
        assert_same(delivered(), raw_make(answer_to(inner)));
    }
    assert_int_equal(counted("flows_opened"), 3000);
}

static void ports_are_one_to_one(void **state)
{
    struct rng_stream random;
    struct ports ports;
    (void)state;

    rng_stream_seed(&random, (uint8_t[KEY_SIZE]){2});
    ports_draw(&ports, &random.rng);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        size_t neighbours = 0, low = 0;
        for (uint32_t port = 0; port <= UINT16_MAX; port++) {
            uint16_t outer = ports_outer(&ports, protocols[i], port);
            assert_int_equal(ports_inner(&ports, protocols[i], outer), port);
            assert_true(protocols[i] == IPPROTO_ICMP || !outer == !port);
            neighbours += abs(outer - ports_outer(&ports, protocols[i], port + 1)) < 256;
            low += port >= 32768 && outer < 32768;
        }
        assert_in_range(neighbours, 350, 700); /* as by chance: 511 */
        assert_in_range(low, 16000, 16768);
    }
}

static void a_port_follows_the_persona_and_not_the_destination(void **state)
{
    struct shape shape = outbound(IPPROTO_UDP, 5000);
    uint16_t port = translated(shape).from_port;
    (void)state;

    assert_int_not_equal(port, 5000);
    shape.to++;
    shape.to_port++;
    assert_int_equal(translated(shape).from_port, port);
    fixture.endpoint.generation++;
    assert_int_not_equal(translated(shape).from_port, port);
}

static void headers_are_evened_out(void **state)
{
    static const uint8_t ttls[][2] = {{1, 1}, {32, 32}, {33, 64}, {63, 64}, {128, 64}, {255, 64}};
    struct shape shape = outbound(IPPROTO_UDP, 5000);
    (void)state;

    shape.tos = 0xb9;
    shape.id = 4711;
    for (size_t i = 0; i < COUNT_OF(ttls); i++) {
        shape.ttl = ttls[i][0];
        struct shape outer = translated(shape);
        assert_int_equal(outer.ttl, ttls[i][1]);
        assert_int_equal(outer.tos, 0);
        assert_int_equal(outer.id, 0);
    }
    shape.fragment = 0;
    uint16_t first = translated(shape).id, second = translated(shape).id;
    assert_true(first != shape.id && second != shape.id && abs(second - first) > 1);
}

static void udp_checksums_keep_their_meaning(void **state)
{
    struct shape shape = outbound(IPPROTO_UDP, 5000);
    (void)state;

    shape.payload = 2;
    struct raw raw = raw_make(shape), out;
    /* One of these sums to zero, which must be sent as 0xffff. */
    for (uint32_t word = 0; word <= UINT16_MAX; word++) {
        bytes_store(raw.bytes + 28, 2, word);
        raw_seal(&raw);
        from_application(raw);
        out = sent();
        assert_true(raw_is_sealed(&out));
    }
    raw.bytes[28] ^= 1;
    from_application(raw);
    out = sent();
    assert_false(raw_is_sealed(&out));
    bytes_store(raw.bytes + 26, 2, 0);
    from_application(raw);
    out = sent();
    assert_int_equal(bytes_load(out.bytes + 26, 2), 0);
}

static void errors_come_back_with_the_original_quoted(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        struct shape shape = outbound(protocols[i], 5000);
        shape.payload = 31;
        struct raw inner = raw_make(shape);
        from_application(inner);
        struct raw outer = sent();

        for (size_t len = 1; len <= outer.len; len++) {
            struct raw error = raw_error(ICMP_TIME_EXCEEDED, ROUTER, &outer, len);
            if (len < 28) {
                assert_dropped(from_relay, error, "drop_in_malformed");
            } else if (len != 37 || protocols[i] != IPPROTO_TCP) { /* half of a checksum */
                from_relay(error);
                assert_same(delivered(), raw_error(ICMP_TIME_EXCEEDED, ROUTER, &inner, len));
            }
        }
        assert_dropped(from_relay, raw_error(ICMP_REDIRECT, ROUTER, &outer, 28),
                       "drop_in_unsupported");
        struct raw damaged = raw_error(ICMP_DEST_UNREACH, ROUTER, &outer, 28);
        damaged.bytes[26] ^= 1;
        assert_dropped(from_relay, damaged, "drop_in_malformed");
        outer.bytes[19] ^= 1;
        assert_dropped(from_relay, raw_error(ICMP_DEST_UNREACH, ROUTER, &outer, 28),
                       "drop_in_no_flow");
    }
}

static void only_answers_come_in(void **state)
{
    static const uint32_t bad_sources[] = {0, 0x7f000001, 0xe0000001, 0xffffffff, TUNNEL_ADDRESS};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        const struct shape good = answer_to(translated(outbound(protocols[i], 5000)));
        struct shape bad[] = {good, good, good, good};
        bad[0].from++;
        bad[1].from_port++;
        bad[2].to++;
        assert_dropped(from_relay, raw_make(bad[0]), "drop_in_no_flow");
        assert_dropped(from_relay, raw_make(bad[1]), "drop_in_no_flow");
        assert_dropped(from_relay, raw_make(bad[2]), "drop_in_address");
        for (size_t j = 0; j < COUNT_OF(bad_sources); j++) {
            bad[2] = good;
            bad[2].from = bad_sources[j];
            assert_dropped(from_relay, raw_make(bad[2]), "drop_in_address");
        }
        bad[3].flags = outbound(protocols[i], 0).flags;
        if (protocols[i] != IPPROTO_UDP)
            assert_dropped(from_relay, raw_make(bad[3]), "drop_in_unsupported");
    }
}

static void what_would_name_the_host_stays_in(void **state)
{
    const struct shape good = outbound(IPPROTO_UDP, 5000);
    struct shape bad[] = {good, good, good, good, good, outbound(IPPROTO_ICMP, 1)};
    (void)state;

    bad[0].from = 0x0a000005;
    assert_dropped(from_application, raw_make(bad[0]), "drop_out_source");
    bad[1].to = 0xe00000fb;
    assert_dropped(from_application, raw_make(bad[1]), "drop_out_destination");
    bad[2].protocol = IPPROTO_SCTP;
    assert_dropped(from_application, raw_make(bad[2]), "drop_out_unsupported");
    bad[3].from_port = 0;
    assert_dropped(from_application, raw_make(bad[3]), "drop_out_malformed");
    bad[4].payload = MTU_MAX - 27;
    assert_dropped(from_application, raw_make(bad[4]), "drop_out_malformed");
    bad[5].flags = ICMP_DEST_UNREACH;
    assert_dropped(from_application, raw_make(bad[5]), "drop_out_unsupported");

    struct raw raw = raw_make(good);
    raw.bytes[0] = 0x46;
    assert_dropped(from_application, raw, "drop_out_ip_options");
    raw = raw_make(good);
    raw.bytes[8] ^= 1;
    assert_dropped(from_application, raw, "drop_out_malformed");
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        for (raw = raw_make(outbound(protocols[i], 5000)); raw.len--;) {
            assert_dropped(from_application, raw, "drop_out_malformed");
            struct raw fitted = raw;
            raw_seal(&fitted);
            assert_dropped(from_application, fitted, "drop_out_malformed");
        }
    }
}

static void fragments_follow_their_first(void **state)
{
    struct shape first = outbound(IPPROTO_UDP, 5000);
    (void)state;

    first.id = 7;
    first.payload = 64;
    first.fragment = MORE_FRAGMENTS;
    struct shape last = first;
    last.fragment = 9;
    assert_dropped(from_application, raw_make(last), "drop_out_fragment");
    struct shape outer = translated(first), wanted = last;
    wanted.from = outer.from;
    wanted.id = outer.id;
    assert_int_not_equal(outer.id, first.id);
    from_application(raw_make(last));
    assert_same(sent(), raw_make(wanted));

    struct shape first_in = answer_to(outer);
    first_in.payload = 64;
    first_in.fragment = MORE_FRAGMENTS;
    struct shape last_in = first_in;
    last_in.fragment = 9;
    assert_dropped(from_relay, raw_make(last_in), "drop_in_fragment");
    from_relay(raw_make(first_in));
    delivered();
    from_relay(raw_make(last_in));
    last_in.to = TUNNEL_ADDRESS;
    assert_same(delivered(), raw_make(last_in));

    /* The rest of a datagram would link the persona that began it to the next. */
    fixture.endpoint.generation++;
    from_application(raw_make(last));
    assert_int_equal(ring_count(fixture.endpoint.up), 0);
}

static void delivery_yields_after_a_batch(void **state)
{
    struct raw answer = raw_make(answer_to(translated(outbound(IPPROTO_UDP, 5000))));
    (void)state;

    for (size_t i = 0; i <= TRANSLATOR_BATCH; i++)
        rig_put(fixture.endpoint.down, answer.bytes, answer.len);
    assert_int_equal(pass(0), fixture.now);
    assert_int_equal(ring_count(fixture.delivered), TRANSLATOR_BATCH);
    assert_int_equal(pass(0), fixture.now + 2 * MINUTE);
    assert_int_equal(ring_count(fixture.delivered), TRANSLATOR_BATCH + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(packets_go_out_and_answers_come_back),
        FIXTURE_TEST(ports_are_one_to_one),
        FIXTURE_TEST(a_port_follows_the_persona_and_not_the_destination),
        FIXTURE_TEST(headers_are_evened_out),
        FIXTURE_TEST(udp_checksums_keep_their_meaning),
        FIXTURE_TEST(errors_come_back_with_the_original_quoted),
        FIXTURE_TEST(only_answers_come_in),
        FIXTURE_TEST(what_would_name_the_host_stays_in),
        FIXTURE_TEST(fragments_follow_their_first),
        FIXTURE_TEST(delivery_yields_after_a_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
