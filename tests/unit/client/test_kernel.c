/* Protection and the endpoint's thread against the real kernel. Each test has a fresh network
 * namespace, whose uplink leads to a veth peer and no further. The test plays the remote end. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "client-xdp/pump.h"
#include "client-xdp/system/device.h"
#include "client-xdp/system/monitor.h"
#include "client-xdp/system/protection.h"
#include "client-xdp/system/routes.h"
#include "common/random.h"
#include "tests/unit/client/rig.h"
#include "tests/unit/unit.h"

#define SKIPPED 77
#define PATIENCE_MS 30000
#define HOST 0x0a000005

static const struct roster_entry relay = {
    .name = "relay", .address = {{10, 0, 0, 1}, 4, 7100}, .data = {{10, 0, 0, 2}, 4, 7101}};
static const struct config config = {.uplink = "up0"};
static struct roster roster;
static struct plan plan;

static struct endpoint endpoint;
static struct protection protection;
static struct sorter *sorter;
static struct pump *pump;
static struct error err;

#define assert_works(call) \
    do { \
        if (!(call)) \
            fail_msg("%s", err.text); \
    } while (0)

static bool shell(const char *command)
{
    return system(command) == 0;
}

static bool apply(void)
{
    plan_make(&plan, &config, &roster, &relay);
    return protection_apply(&protection, &plan, &err);
}

static void start_daemon(void)
{
    assert_works(protection_open(&protection, true, &err) && apply());
    sorter = sorter_new(random_system());
    sorter_offer(sorter, 0, &endpoint);
    assert_works(pump = pump_start(sorter, protection.applications, &err));
}

static void stop_daemon(void)
{
    pump_stop(pump);
    sorter_free(sorter);
    sorter = NULL;
    protection_close(&protection);
    pump = NULL;
}

static int set_up(void **state)
{
    (void)state;
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    assert_true(shell("ip link add up0 type veth peer name lan0 && ip link set lan0 up && "
                      "ip link set up0 up && ip link set lo up && "
                      "ip address add 10.0.0.5/24 dev up0 && ip route add default via 10.0.0.9"));
    assert_works(device_set("ipv4", "all", "rp_filter", 1, &err));
    assert_works(device_set("ipv4", "up0", "rp_filter", 0, &err));
    roster.channel.mtu = 1300;
    rig_open(&endpoint);
    start_daemon();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    stop_daemon();
    rig_close(&endpoint);
    return 0;
}

static int connect_to_remote(int type, const char *device)
{
    const struct sockaddr_in remote = {AF_INET, htons(443), {htonl(REMOTE)}, {0}};
    int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);

    if (device)
        assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, strlen(device)), 0);
    assert_true(connect(fd, (const struct sockaddr *)&remote, sizeof(remote)) == 0 ||
                errno == EINPROGRESS);
    return fd;
}

static void await(int fd, short events)
{
    assert_int_equal(poll(&(struct pollfd){fd, events, 0}, 1, PATIENCE_MS), 1);
}

static void await_error(int fd, int wanted)
{
    int cause = 0;

    await(fd, 0);
    assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)}), 0);
    assert_int_equal(cause, wanted);
    close(fd);
}

static struct raw await_packet(void)
{
    struct raw raw = {0};

    for (int waited = 0; !rig_take(endpoint.up, &raw); waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
    assert_true(raw_is_sealed(&raw));
    assert_in_range(raw.len, 28, plan.mtu);
    return raw;
}

static void await_drop(enum filter_counter counter)
{
    for (int waited = 0; !filters_count(protection.filters, counter); waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
}

static void answer(struct raw raw)
{
    rig_put(endpoint.down, raw.bytes, raw.len);
    pump_wake(pump);
}

static void change_persona(void)
{
    endpoint.generation++;
    pump_wake(pump);
}

/* Sets `remote` to the other end's next segment. */
static int establish(struct shape *remote)
{
    int fd = connect_to_remote(SOCK_STREAM, NULL);
    struct raw raw;

    do
        raw = await_packet();
    while (raw_shape(&raw).flags != TCP_SYN);
    struct shape syn = raw_shape(&raw);
    *remote = (struct shape){.protocol = IPPROTO_TCP,
                             .flags = TCP_SYN | TCP_ACK,
                             .from = syn.to,
                             .to = syn.from,
                             .from_port = syn.to_port,
                             .to_port = syn.from_port,
                             .seq = 1000,
                             .ack = syn.seq + 1};
    answer(raw_make(*remote));
    await(fd, POLLOUT);
    remote->flags = TCP_ACK;
    remote->seq++;
    return fd;
}

static void a_new_persona_resets_an_idle_connection(void **state)
{
    struct shape remote;
    int fd = establish(&remote);
    (void)state;

    await_packet();
    change_persona();
    await_error(fd, ECONNRESET);
}

static void a_new_persona_resets_a_connection_with_data_in_flight(void **state)
{
    static const uint8_t data[4000];
    struct shape remote;
    int fd = establish(&remote);
    (void)state;

    assert_int_equal(write(fd, data, sizeof(data)), sizeof(data));
    for (size_t seen = 0; seen < sizeof(data) / 2;) {
        struct raw raw = await_packet();
        seen += raw_shape(&raw).payload;
    }
    /* The kernel expects neither the last byte that it was given, nor one that it has asked for. */
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){0}, sizeof(int));
    remote.payload = 10;
    answer(raw_make(remote));
    remote.seq += 100;
    answer(raw_make(remote));
    await(fd, POLLIN);

    uint32_t old = rig_persona_address(&endpoint);
    change_persona();
    await_error(fd, ECONNRESET);
    stop_daemon();
    for (struct raw raw; rig_take(endpoint.up, &raw);)
        assert_int_equal(raw_shape(&raw).from, old);
}

static void a_new_persona_ends_a_connect_and_a_udp_flow(void **state)
{
    int udp = connect_to_remote(SOCK_DGRAM, NULL);
    (void)state;

    assert_int_equal(write(udp, "x", 1), 1);
    await_packet();
    int tcp = connect_to_remote(SOCK_STREAM, NULL);
    await_packet();
    change_persona();
    await_error(tcp, ECONNREFUSED);
    await_error(udp, ECONNREFUSED);
}

static void an_error_from_the_hosts_own_address_counts_like_any_other(void **state)
{
    int fd = connect_to_remote(SOCK_DGRAM, NULL);
    (void)state;

    assert_int_equal(write(fd, "x", 1), 1);
    struct raw cause = await_packet(), error = raw_error(ICMP_DEST_UNREACH, HOST, &cause, 28);
    error.bytes[21] = ICMP_PORT_UNREACH;
    raw_seal(&error);
    answer(error);
    await_error(fd, ECONNREFUSED);
}

static void protection_outlives_the_daemon(void **state)
{
    struct shape remote;
    int old = establish(&remote);
    (void)state;

    stop_daemon();
    await_error(old, ECONNRESET);
    assert_true(shell("nft flush ruleset"));
    assert_true(shell("ip neighbour add 10.0.0.9 lladdr 02:00:00:00:00:09 dev up0"));
    int routed = connect_to_remote(SOCK_DGRAM, NULL), bound = connect_to_remote(SOCK_DGRAM, "up0");
    assert_true(write(routed, "x", 1) <= 1 && write(bound, "x", 1) <= 1);

    /* The next daemon finds the drops counted. */
    start_daemon();
    await_drop(FILTER_OUT_IPV4);
    ring_release(endpoint.up, ring_count(endpoint.up));
    close(establish(&remote));
    close(routed);
    close(bound);
}

static void a_second_daemon_is_refused(void **state)
{
    struct protection second;
    struct shape remote;
    (void)state;

    assert_false(protection_open(&second, true, &err));
    assert_contains(err.text, "another tutti-client");
    protection_close(&second);
    assert_false(protection_find_uplink("absent0", &err));
    assert_contains(err.text, "absent0: No such device");
    close(establish(&remote));
}

static void the_host_may_change_under_the_daemon(void **state)
{
    struct shape remote;
    (void)state;

    assert_int_equal(routes_source(&relay.address).ip[3], 5);
    assert_true(shell("ip address flush dev up0"));
    assert_int_equal(routes_source(&relay.address).ip_len, 0);
    assert_true(shell("ip address add 10.0.0.6/24 dev up0 && ip link set tutti0 down && "
                      "ip rule delete priority 74 && "
                      "ip route add default nexthop via 10.0.0.7 nexthop via 10.0.0.8"));
    roster.channel.mtu = 1280;
    assert_works(apply());
    assert_int_equal(routes_source(&relay.address).ip[3], 6);
    assert_int_equal(plan.rules.gateways[0].words[0], htonl(HOST + 2));
    assert_int_equal(plan.rules.gateways[1].words[0], htonl(HOST + 3));
    assert_int_equal(plan.rules.gateways[2].version, 0);
    assert_true(shell("ip link show tutti0 | grep -q 'NOARP.*mtu 1280'"));
    close(establish(&remote));

    assert_true(shell("ip link delete up0"));
    assert_works(apply());
    assert_int_equal(protection.uplink, 0);
    assert_true(shell("ip link delete tutti0"));
    assert_false(apply());
    assert_contains(err.text, "tutti0 is gone");
}

/* From the peer, past its own filters: a default router, a prefix, and an MTU of 1280. */
static void advertise_router(void)
{
    struct {
        struct nd_router_advert head;
        struct nd_opt_mtu mtu;
        struct nd_opt_prefix_info prefix;
    } advert = {{{.icmp6_type = ND_ROUTER_ADVERT}, 0, 0},
                {ND_OPT_MTU, 1, 0, htonl(1280)},
                {ND_OPT_PREFIX_INFORMATION, 4, 64, ND_OPT_PI_FLAG_ONLINK | ND_OPT_PI_FLAG_AUTO,
                 htonl(600), htonl(600), 0, IN6ADDR_ANY_INIT}};
    struct sockaddr_in6 all = {AF_INET6, .sin6_scope_id = if_nametoindex("lan0")};
    int fd = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6), hops = 255, mark = DAEMON_MARK;

    advert.head.nd_ra_router_lifetime = htons(600);
    inet_pton(AF_INET6, "2001:db8:1::", &advert.prefix.nd_opt_pi_prefix);
    inet_pton(AF_INET6, "ff02::1", &all.sin6_addr);
    assert_int_equal(setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &hops, sizeof(hops)), 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)), 0);
    assert_int_equal(
        sendto(fd, &advert, sizeof(advert), 0, (const struct sockaddr *)&all, sizeof(all)),
        sizeof(advert));
    close(fd);
}

/* The LAN could give each client its own MTU or families, and look for them in the slots. */
static void a_router_advertisement_changes_nothing_for_applications(void **state)
{
    struct sockaddr_in6 far = {AF_INET6, .sin6_port = htons(443)};
    int mtu = 0;
    (void)state;

    if (!device_kernel_has_ipv6())
        skip();
    assert_works(device_set("ipv6", "up0", "accept_ra", 2, &err) &&
                 device_set("ipv6", "up0", "accept_ra_from_local", 1, &err) &&
                 device_set("ipv6", "up0", "accept_dad", 0, &err));
    assert_true(shell("ip address add fe80::9/64 dev lan0 nodad"));
    for (int waited = 0; !shell("ip -6 route | grep -q '^default.*up0.*mtu 1280'"); waited += 10) {
        assert_true(waited < PATIENCE_MS);
        advertise_router();
        usleep(10000);
    }
    assert_works(apply());

    int four = connect_to_remote(SOCK_DGRAM, NULL), six = socket(AF_INET6, SOCK_DGRAM, 0);
    assert_int_equal(getsockopt(four, IPPROTO_IP, IP_MTU, &mtu, &(socklen_t){sizeof(mtu)}), 0);
    assert_int_equal(mtu, roster.channel.mtu);
    inet_pton(AF_INET6, "2001:db8:2::1", &far.sin6_addr);
    assert_int_equal(connect(six, (const struct sockaddr *)&far, sizeof(far)), -1);
    assert_int_equal(errno, ENETUNREACH);
    close(four);
    close(six);
}

static void follow(void *calls)
{
    ++*(int *)calls;
    assert_works(apply());
}

static void following_a_change_comes_to_rest(void **state)
{
    int calls = 0;
    struct event_base *loop = loop_new(false, &err);
    struct monitor *monitor = monitor_new(loop, follow, &calls, &err);
    (void)state;

    assert_works(monitor);
    assert_true(shell("ip rule delete priority 74 && nft flush ruleset"));
    for (int turn = 0; turn < 100; turn++)
        event_base_loop(loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    assert_in_range(calls, 1, 20);
    assert_true(shell("ip rule | grep -q ^74: && nft list ruleset | grep -q 'jump leaving'"));
    monitor_free(monitor);
    event_base_free(loop);
}

static void removal_leaves_the_host_as_it_was(void **state)
{
    static const char *const traces[] = {
        "ip link | grep -q tutti0", "tc qdisc | grep -q clsact", "nft list tables | grep -q tutti",
        "ip rule | grep -q 7474", "tc filter show dev up0 egress | grep -q tutti"};
    (void)state;

    stop_daemon();
    start_daemon();
    stop_daemon();
    assert_int_equal(device_setting("ipv4", "up0", "rp_filter"), 2);
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        assert_true(shell(traces[i]));
    assert_works(protection_remove(&err) && protection_remove(&err));
    assert_int_equal(device_setting("ipv4", "up0", "rp_filter"), 0);
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        assert_false(shell(traces[i]));
}

static void an_ingress_qdisc_is_refused(void **state)
{
    (void)state;
    stop_daemon();
    assert_works(protection_remove(&err));
    assert_true(shell("tc qdisc add dev up0 ingress"));
    assert_works(protection_open(&protection, false, &err));
    assert_false(apply());
    assert_contains(err.text, "ingress qdisc");
}

#define KERNEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(a_new_persona_resets_an_idle_connection),
        KERNEL_TEST(a_new_persona_resets_a_connection_with_data_in_flight),
        KERNEL_TEST(a_new_persona_ends_a_connect_and_a_udp_flow),
        KERNEL_TEST(an_error_from_the_hosts_own_address_counts_like_any_other),
        KERNEL_TEST(protection_outlives_the_daemon),
        KERNEL_TEST(a_second_daemon_is_refused),
        KERNEL_TEST(the_host_may_change_under_the_daemon),
        KERNEL_TEST(a_router_advertisement_changes_nothing_for_applications),
        KERNEL_TEST(following_a_change_comes_to_rest),
        KERNEL_TEST(removal_leaves_the_host_as_it_was),
        KERNEL_TEST(an_ingress_qdisc_is_refused),
    };

    /* Before anything else, so that no failure can leave a test in the machine's own namespace. */
    if (geteuid() || unshare(CLONE_NEWNET))
        return SKIPPED;
    return crypto_init(NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
