/* Opens a port: its queues, its frame size, and the checksums that its card can take over. */
#include <net/if.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/config/config.h"
#include "common/log.h"
#include "dataplane/dpdk/eal.h"
#include "dataplane/dpdk/pool.h"
#include "dataplane/dpdk/port_state.h"
#include "dataplane/dpdk/sockets.h"
#include "dataplane/dpdk/xdp.h"
#include "dataplane/kernel/survey.h"

#define XDP_RING 2048
#define XDP_MTU_MAX 3500 /* a page, less DPDK's and the kernel's headroom */
#define FRAME_EXTRA (ETHERNET_HEADER + ETHERNET_TAG)
#define SEND_OFFLOADS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM)
/* The kernel frees a dead process's AF_XDP queue a little after its death. */
#define QUEUE_PAUSE_MIN (50 * MILLISECOND)
#define QUEUE_PAUSE_MAX (2 * SECOND)

struct setup {
    struct port *port;
    const struct port_plan *plan;
    const char *device;
    struct rte_eth_dev_info info;
    bool xdp, packet, unbound;
};

static uint16_t find(const char *device)
{
    char name[DEVICE_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)eal_device_name_length(device), device);
    uint16_t id;
    if (rte_eth_dev_get_port_by_name(name, &id) == 0)
        return id;
    /* A PCI address has several spellings, and some drivers name their ports otherwise. */
    struct rte_dev_iterator ports;
    if (rte_eth_iterator_init(&ports, name) != 0)
        return RTE_MAX_ETHPORTS;
    id = rte_eth_iterator_next(&ports);
    if (id != RTE_MAX_ETHPORTS)
        rte_eth_iterator_cleanup(&ports);
    return id;
}

static bool check(int result, const char *step, struct error *err)
{
    return result >= 0 || error_set(err, "cannot %s: %s", step, rte_strerror(-result));
}

static size_t buffers_for(enum side side, size_t core, size_t ring_places)
{
    return ring_places + (size_t)4 * POOL_CACHE + (core ? PORT_PASSED_MAX : PORT_TRANSMIT_RING) +
           (side == SIDE_LAN ? PORT_HELD_MAX : 0);
}

size_t port_memory(const char *device, const struct port_plan *plan)
{
    size_t places = MAX(plan->cores * PORT_RECEIVE_RING, xdp_queues(device) * XDP_RING);
    size_t buffers = places + plan->cores * buffers_for(plan->side, 0, 0);
    return buffers * ROUND_UP(plan->mtu + POOL_XDP_PAGE / 2, POOL_XDP_PAGE) >> 20;
}

static bool check_mtu(const struct setup *setup, struct error *err)
{
    const struct rte_eth_dev_info *info = &setup->info;
    unsigned mtu = setup->plan->mtu;
    unsigned most =
        setup->xdp ? XDP_MTU_MAX : MIN(info->max_mtu, info->max_rx_pktlen - FRAME_EXTRA);
    if (mtu <= RTE_ETHER_MTU)
        return true;
    if (mtu > most)
        return error_set(err, "the roster's lan_mtu is %u, but %s takes at most %u", mtu,
                         info->driver_name, MAX(most, RTE_ETHER_MTU));
    char name[IF_NAMESIZE];
    unsigned set = setup->xdp && if_indextoname(info->if_index, name) ? survey_mtu(name) : mtu;
    return mtu <= set ||
           error_set(err, "the roster's lan_mtu is %u, but the MTU of %s is %u", mtu, name, set);
}

/* A card spreads frames over as many queues as we ask for. A virtual port has its own number, and
 * each of those must be read. */
static size_t count_queues(const struct setup *setup)
{
    const struct rte_eth_dev_info *info = &setup->info;
    if (setup->xdp)
        return xdp_queues(setup->device);
    if (setup->packet || !strcmp(info->driver_name, "net_ring"))
        return info->max_rx_queues;
    bool spreads = info->flow_type_rss_offloads || !strcmp(info->driver_name, "net_memif");
    return spreads ? MIN(setup->plan->cores, info->max_rx_queues) : 1;
}

static bool make_pools(struct setup *setup, size_t ring, struct error *err)
{
    struct port *port = setup->port;
    int own_node = rte_eth_dev_socket_id(port->devices[0]);
    for (size_t core = 0; core < port->core_count; core++) {
        int node = setup->plan->nodes ? setup->plan->nodes[core] : SOCKET_ID_ANY;
        if (node != SOCKET_ID_ANY && own_node != SOCKET_ID_ANY && node != own_node)
            log_warning("%s is on NUMA node %d, but core %zu on node %d, which is slower",
                        setup->device, own_node, core, node);
        node = node == SOCKET_ID_ANY ? own_node : node;
        char name[RTE_MEMPOOL_NAMESIZE];
        snprintf(name, sizeof name, "port%u_%u", port->devices[0], (uint16_t)core);
        size_t queues = (port->queue_count - core + port->core_count - 1) / port->core_count;
        unsigned count = (unsigned)buffers_for(port->side, core, queues * ring);
        port->cores[core].next_queue = core;
        port->cores[core].pool = setup->xdp ? pool_new_for_xdp(name, count, node)
                                            : pool_new(name, count, port->frame_max, node);
        if (!check(port->cores[core].pool ? 0 : -rte_errno, "get its buffers", err))
            return false;
    }
    return true;
}

/* The tap driver wants as many queues each way. */
static uint16_t send_queues(const struct setup *setup, uint16_t queues)
{
    return strcmp(setup->info.driver_name, "net_tap") ? 1 : queues;
}

static bool configure(const struct setup *setup, uint16_t id, uint16_t queues, struct error *err)
{
    const struct rte_eth_dev_info *info = &setup->info;
    bool offloads = (info->tx_offload_capa & SEND_OFFLOADS) == SEND_OFFLOADS;
    struct rte_eth_conf conf = {
        .rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
        .txmode.offloads = offloads ? SEND_OFFLOADS : 0,
    };
    if (setup->plan->mtu > RTE_ETHER_MTU && !setup->xdp)
        conf.rxmode.mtu = setup->plan->mtu;
    uint64_t hashed = info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
    if (queues > 1 && hashed) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashed;
    }
    port_open_outlet(setup->port, offloads);
    return check(rte_eth_dev_configure(id, queues, send_queues(setup, queues), &conf),
                 "configure it", err);
}

static bool set_up_queue(struct setup *setup, size_t index, uint16_t ring, struct error *err)
{
    struct port *port = setup->port;
    struct receive_queue *queue = &port->queues[index];
    struct rte_mempool *pool = port->cores[index % port->core_count].pool;
    struct sockets before = sockets_in(AF_XDP, 0);
    int result = rte_eth_rx_queue_setup(queue->id, queue->number, ring, (unsigned)pool->socket_id,
                                        NULL, pool);
    setup->unbound = result != 0 && (setup->xdp || setup->packet);
    if (setup->unbound)
        return error_set(err, "cannot bind to the interface: another process has it, this one "
                              "lacks the privilege, or its driver refuses, as a warning then says");
    /* DPDK does not tell a queue's socket. af_packet has made all of its own, in order. */
    struct sockets packet = sockets_in(AF_PACKET, setup->info.if_index);
    queue->socket = setup->xdp                              ? sockets_first_new(AF_XDP, &before)
                    : setup->packet && index < packet.count ? packet.fds[index]
                                                            : -1;
    return check(result, "set a receive queue up", err);
}

static bool start_device(struct setup *setup, uint16_t id, size_t first, uint16_t queues,
                         struct error *err)
{
    struct port *port = setup->port;
    uint16_t receive = setup->xdp ? XDP_RING : PORT_RECEIVE_RING, transmit = PORT_TRANSMIT_RING;
    if (!configure(setup, id, queues, err) ||
        !check(rte_eth_dev_adjust_nb_rx_tx_desc(id, &receive, &transmit), "size its rings", err) ||
        (!first && !make_pools(setup, receive, err)))
        return false;
    for (uint16_t i = 0; i < queues; i++) {
        port->queues[first + i] = (struct receive_queue){id, i, -1};
        port->capacity += receive;
        if (!set_up_queue(setup, first + i, receive, err))
            return false;
    }
    for (uint16_t i = 0; i < send_queues(setup, queues); i++)
        if (!check(rte_eth_tx_queue_setup(id, i, transmit, rte_eth_dev_socket_id(id), NULL),
                   "set its transmit queue up", err))
            return false;
    if (!check(rte_eth_dev_start(id), "start it", err))
        return false;
    /* For neighbour discovery. A virtual port without this hears every group as it is. */
    rte_eth_allmulticast_enable(id);
    return true;
}

static bool start_xdp_queue(struct setup *setup, size_t queue, struct error *err)
{
    struct port *port = setup->port;
    char device[2 * DEVICE_SIZE];
    int name_len = (int)eal_device_name_length(setup->device);
    snprintf(device, sizeof device, "%.*sq%zu%s,start_queue=%zu", name_len, setup->device, queue,
             setup->device + name_len, queue);
    uint16_t id = rte_dev_probe(device) == 0 ? find(device) : RTE_MAX_ETHPORTS;
    if (id == RTE_MAX_ETHPORTS)
        return error_set(err,
                         "cannot open receive queue %zu of %zu: lower their number with "
                         "ethtool -L",
                         queue, port->queue_count);
    port->devices[port->device_count++] = id;
    return start_device(setup, id, queue, 1, err);
}

static bool start(struct setup *setup, uint16_t id, struct error *err)
{
    struct port *port = setup->port;
    struct rte_ether_addr mac;
    port->devices[port->device_count++] = id;
    if (!check(rte_eth_dev_info_get(id, &setup->info), "ask its driver", err) ||
        !check(rte_eth_macaddr_get(id, &mac), "read its MAC address", err))
        return false;
    setup->xdp = !strcmp(setup->info.driver_name, "net_af_xdp");
    setup->packet = !strcmp(setup->info.driver_name, "net_af_packet");
    port->mac = mac_at(mac.addr_bytes);
    port->side = setup->plan->side;
    port->frame_max = setup->plan->mtu + FRAME_EXTRA;
    port->queue_count = count_queues(setup);
    port->core_count = MIN(setup->plan->cores, MIN(port->queue_count, PORT_QUEUES_MAX));
    if (port->queue_count > PORT_QUEUES_MAX)
        return error_set(err, "it has %zu receive queues, and at most %d can be read",
                         port->queue_count, PORT_QUEUES_MAX);
    if (setup->xdp && setup->info.max_rx_queues > 1)
        return error_set(err, "leave out queue_count: every queue of the interface is read");
    if (!check_mtu(setup, err) ||
        !start_device(setup, id, 0, setup->xdp ? 1 : (uint16_t)port->queue_count, err))
        return false;
    for (size_t queue = 1; setup->xdp && queue < port->queue_count; queue++)
        if (!start_xdp_queue(setup, queue, err))
            return false;
    return true;
}

struct port *port_open_for(const char *device, const struct port_plan *plan, struct error *err)
{
    error_format(err, "DPDK has no such port (is a PCI device bound to vfio-pci?)");
    uint64_t pause = QUEUE_PAUSE_MIN;
    for (uint16_t id; (id = find(device)) != RTE_MAX_ETHPORTS; pause *= 2) {
        struct setup setup = {mem_new(1, sizeof(struct port)), plan, device, .xdp = false};
        if (start(&setup, id, err))
            return setup.port;
        port_close(setup.port);
        if (!setup.unbound || pause > QUEUE_PAUSE_MAX)
            break;
        /* After a failed bind, af_xdp works again only when it is probed anew. */
        usleep((useconds_t)pause);
        if (rte_dev_remove(setup.info.device) != 0 || rte_dev_probe(device) != 0)
            break;
    }
    error_format_prefix(err, "%s", device);
    return NULL;
}

struct port *port_open(const char *device, enum side side, struct error *err)
{
    return port_open_for(device, &(struct port_plan){side, 1, NULL, RTE_ETHER_MTU}, err);
}

void port_close(struct port *port)
{
    if (!port)
        return;
    rte_pktmbuf_free_bulk(port->queue, port->queued);
    for (size_t i = port->device_count; i--;) {
        struct rte_eth_dev_info info;
        bool probed_here = i && rte_eth_dev_info_get(port->devices[i], &info) == 0;
        rte_eth_dev_stop(port->devices[i]);
        rte_eth_dev_close(port->devices[i]);
        if (probed_here)
            rte_dev_remove(info.device);
    }
    for (size_t core = 0; core < port->core_count; core++)
        rte_mempool_free(port->cores[core].pool);
    free(port);
}
