/* tutti-dataplane: the relay on a polling thread, and its steward on this one. The socket for
 * control is taken before any port, so a second copy stops before it can disturb the first. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/process.h"
#include "common/random.h"
#include "dataplane/dpdk/eal.h"
#include "dataplane/dpdk/xdp.h"
#include "dataplane/poller.h"
#include "proto/roles/relay/steward.h"

#define DRIVER_COUNTERS_INTERVAL (250 * MILLISECOND)

struct dataplane {
    struct daemon daemon;
    bool eal_started;
    struct poller_work work;
    struct poller *poller;
    struct steward_io io;
    struct steward *steward;
    uint64_t counters_due;
};

static void wake_steward(void *owner)
{
    driver_wake(((struct dataplane *)owner)->daemon.driver);
}

static void wake_relay(struct steward_io *io)
{
    struct dataplane *dataplane = CONTAINER_OF(io, struct dataplane, io);
    if (dataplane->poller)
        poller_wake(dataplane->poller);
}

static void ticked(void *owner, struct moment now)
{
    struct dataplane *dataplane = owner;
    if (now.us < dataplane->counters_due)
        return;
    dataplane->counters_due = now.us + DRIVER_COUNTERS_INTERVAL;
    for (size_t side = 0; side < SIDES; side++)
        port_read_driver_counters(dataplane->work.ports[side]);
}

static bool open_ports(struct dataplane *dataplane, struct error *err)
{
    const struct dataplane_settings *settings = &dataplane->daemon.config.dataplane;
    struct eal_options eal = {{settings->lan_port, settings->wan_port}, SIDES, settings->hugepages};
    size_t name_len = eal_device_name_length(settings->lan_port);
    if (name_len == eal_device_name_length(settings->wan_port) &&
        !strncmp(settings->lan_port, settings->wan_port, name_len))
        return error_set(err, "lan_port and wan_port are one device, %.*s: each needs its own",
                         (int)name_len, settings->lan_port);
    if (!xdp_prepare(settings->lan_port, err) || !xdp_prepare(settings->wan_port, err))
        return false;
    /* DPDK makes an empty folder there, whatever it is told. */
    setenv("RUNTIME_DIRECTORY", process_run_folder(), 0);
    if (!eal_start(&eal, err))
        return false;
    dataplane->eal_started = true;
    for (enum side side = 0; side < SIDES; side++) {
        dataplane->work.ports[side] = port_open(eal.devices[side], side, err);
        if (!dataplane->work.ports[side])
            return false;
    }
    return true;
}

static uint32_t ipv4_of(const struct address *address)
{
    return address->ip_len ? (uint32_t)bytes_load(address->ip, 4) : 0;
}

static struct subnet subnet_of(const struct prefix *prefix)
{
    return (struct subnet){ipv4_of(&prefix->address),
                           (uint32_t)(UINT64_MAX << (32 - prefix->length))};
}

static bool open_gateway(struct dataplane *dataplane, struct error *err)
{
    const struct dataplane_settings *settings = &dataplane->daemon.config.dataplane;
    struct port **ports = dataplane->work.ports;
    struct gateway_options options = {
        .sides = {port_interface(ports[SIDE_LAN], subnet_of(&settings->lan_address), 0),
                  port_interface(ports[SIDE_WAN], subnet_of(&settings->wan_address),
                                 ipv4_of(&settings->wan_gateway))},
        .rng = random_system(),
        .wake_steward = wake_steward,
        .owner = dataplane,
    };
    dataplane->work.gateway = gateway_new(&options, err);
    return dataplane->work.gateway != NULL;
}

static void open_steward(struct dataplane *dataplane)
{
    struct daemon *daemon = &dataplane->daemon;
    dataplane->steward = steward_new(driver_host(daemon->driver), &dataplane->io,
                                     gateway_relay(dataplane->work.gateway), daemon->identity->key);

    struct counter_set sets[1 + SIDES + GATEWAY_COUNTER_SETS] = {
        driver_counters(daemon->driver),
        port_counters(dataplane->work.ports[SIDE_LAN]),
        port_counters(dataplane->work.ports[SIDE_WAN]),
    };
    _Static_assert(COUNT_OF(sets) <= STEWARD_COUNTER_SETS, "the steward must take them all");
    gateway_counters(dataplane->work.gateway, sets + 1 + SIDES);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        steward_report_counters(dataplane->steward, sets[i]);
}

static bool start(struct dataplane *dataplane, struct error *err)
{
    const struct dataplane_settings *settings = &dataplane->daemon.config.dataplane;
    if (!settings->present)
        return error_set(err, "the config has no [dataplane] section");
    char path[PATH_MAX];
    process_run_path(path, "dataplane.sock");
    if (!driver_listen_local(dataplane->daemon.driver, path, err) || !open_ports(dataplane, err) ||
        !open_gateway(dataplane, err))
        return false;
    open_steward(dataplane);
    dataplane->poller = poller_start(&dataplane->work, &settings->cores, settings->sleep, err);
    if (dataplane->poller)
        log_info("polling %s and %s", settings->lan_port, settings->wan_port);
    return dataplane->poller != NULL;
}

static void stop(struct dataplane *dataplane)
{
    poller_stop(dataplane->poller);
    dataplane->poller = NULL;
    if (dataplane->steward)
        steward_free(dataplane->steward);
    gateway_free(dataplane->work.gateway);
    for (size_t side = 0; side < SIDES; side++)
        port_close(dataplane->work.ports[side]);
    if (dataplane->eal_started)
        eal_stop();
}

int main(int argc, char **argv)
{
    static const struct daemon_kind kind = {
        .name = "dataplane",
        .summary = "Combines the clients' cells, and carries their packets to and from the WAN.",
        .role = CONFIG_RELAY,
        .ticked = ticked,
    };
    static struct dataplane dataplane = {.work.clock = clock_us, .io.wake_relay = wake_relay};
    daemon_open(&dataplane.daemon, &kind, &dataplane, argc, argv);
    struct error err;
    bool ok = start(&dataplane, &err) &&
              daemon_run(&dataplane.daemon, steward_party(dataplane.steward), &err);
    stop(&dataplane);
    return daemon_close(&dataplane.daemon, ok ? NULL : &err);
}
