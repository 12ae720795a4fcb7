/* Neither the rule nor the table names the uplink or its address, and the host's own tables are
 * never changed. So DHCP can do what it likes there. */
#include "client-xdp/system/routes.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <netinet/in.h>
#include <string.h>

#include "client-xdp/system/netlink.h"

#define DUMP_TRIES 5

static void describe_rule(struct request *request, uint16_t type, uint16_t flags)
{
    struct fib_rule_hdr *rule = netlink_begin(request, type, flags, sizeof(*rule));

    *rule =
        (struct fib_rule_hdr){.family = AF_INET, .action = FR_ACT_TO_TBL, .flags = FIB_RULE_INVERT};
    mnl_attr_put_u32(&request->message, FRA_PRIORITY, ROUTES_PRIORITY);
    mnl_attr_put_u32(&request->message, FRA_FWMARK, DAEMON_MARK);
    mnl_attr_put_u32(&request->message, FRA_TABLE, ROUTES_TABLE);
}

bool routes_add(unsigned tunnel, struct error *err)
{
    struct request request;
    struct rtmsg *route =
        netlink_begin(&request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, sizeof(*route));

    /* With link scope, the kernel could take this for the way to a gateway that the host adds. */
    *route = (struct rtmsg){.rtm_family = AF_INET,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_UNIVERSE,
                            .rtm_type = RTN_UNICAST};
    mnl_attr_put_u32(&request.message, RTA_TABLE, ROUTES_TABLE);
    mnl_attr_put_u32(&request.message, RTA_OIF, tunnel);
    mnl_attr_put_u32(&request.message, RTA_PREFSRC, htonl(TUNNEL_ADDRESS));
    if (!netlink_change(&request, 0, "add the route into the tunnel", err))
        return false;
    describe_rule(&request, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL);
    return netlink_change(&request, EEXIST, "add the routing rule", err);
}

bool routes_remove(struct error *err)
{
    struct request request;

    describe_rule(&request, RTM_DELRULE, 0);
    return netlink_change(&request, ENOENT, "remove the routing rule", err);
}

struct gateway_search {
    unsigned uplink;
    uint32_t *gateways;
};

static void note_hop(struct gateway_search *search, unsigned device, const struct nlattr *gateway)
{
    if (!gateway || device != search->uplink)
        return;
    for (uint32_t *at = search->gateways; at < search->gateways + GATEWAYS_MAX; at++) {
        if (!*at || *at == mnl_attr_get_u32(gateway)) {
            *at = mnl_attr_get_u32(gateway);
            return;
        }
    }
}

static int note_route(const struct nlmsghdr *message, void *search)
{
    const struct nlattr *device = netlink_attribute(message, sizeof(struct rtmsg), RTA_OIF);
    const struct nlattr *hops = netlink_attribute(message, sizeof(struct rtmsg), RTA_MULTIPATH);

    if (device)
        note_hop(search, mnl_attr_get_u32(device),
                 netlink_attribute(message, sizeof(struct rtmsg), RTA_GATEWAY));
    for (size_t at = 0; hops && at < mnl_attr_get_payload_len(hops);) {
        const struct rtnexthop *hop = (const void *)((char *)mnl_attr_get_payload(hops) + at);
        note_hop(search, hop->rtnh_ifindex,
                 netlink_find(hop + 1, hop->rtnh_len - sizeof(*hop), RTA_GATEWAY));
        at += RTNH_ALIGN(hop->rtnh_len);
    }
    return MNL_CB_OK;
}

bool routes_gateways(uint32_t gateways[GATEWAYS_MAX], unsigned uplink, struct error *err)
{
    struct gateway_search search = {uplink, gateways};
    struct request request;
    struct rtmsg *route = netlink_begin(&request, RTM_GETROUTE, NLM_F_DUMP, sizeof(*route));
    int cause = EINTR; /* the routes changed while they were being listed */

    route->rtm_family = AF_INET;
    for (int tries = 0; cause == EINTR && tries < DUMP_TRIES; tries++) {
        memset(gateways, 0, GATEWAYS_MAX * sizeof(*gateways));
        cause = netlink_call(&request, note_route, &search);
    }
    return !cause || error_set(err, "cannot list the routes: %s", strerror(cause));
}

static int note_source(const struct nlmsghdr *message, void *source)
{
    const struct nlattr *found = netlink_attribute(message, sizeof(struct rtmsg), RTA_PREFSRC);

    if (found)
        *(uint32_t *)source = mnl_attr_get_u32(found);
    return MNL_CB_OK;
}

uint32_t routes_source(const struct address *peer)
{
    struct request request;
    struct rtmsg *route = netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*route));
    uint32_t source = 0;

    *route = (struct rtmsg){.rtm_family = AF_INET, .rtm_dst_len = 32};
    mnl_attr_put(&request.message, RTA_DST, 4, peer->ip);
    mnl_attr_put_u32(&request.message, RTA_MARK, DAEMON_MARK);
    return netlink_call(&request, note_source, &source) ? 0 : source;
}
