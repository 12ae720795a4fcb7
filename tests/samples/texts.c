#include <string.h>

#include "common/files/key_file.h"
#include "common/files/roster_source.h"
#include "proto/base/bytes.h"
#include "tests/samples/samples.h"

const char sample_roster_source[] = "[roster]\n"
                                    "serial = 7\n"
                                    "expires = 2099-06-30T12:00:00Z\n"
                                    "[channel]\n"
                                    "min_anonymity = 3\n"
                                    "departures = reset\n"
                                    "pipeline = 4\n"
                                    "idle_interval = 20ms\n"
                                    "mtu = 1300\n"
                                    "resolver = 198.18.0.2\n"
                                    "delivery = multicast\n"
                                    "group = 239.1.2.3\n"
                                    "[relays]\n"
                                    "relay = <1> 10.0.0.1:7100 10.0.0.2:7101\n"
                                    "[guards]\n"
                                    "g1 = <2> 198.18.0.11:7200\n"
                                    "g2 = <3> [2001:db8::12]:7200\n"
                                    "[members]\n"
                                    "c1 = <4>\n"
                                    "c2 = <5>\n"
                                    "Ada@Lab = <6>\n";

const char sample_client_config[] = "[client]\n"
                                    "key = /keys/c1.key\n"
                                    "roster = /rosters/signed\n"
                                    "authority = <0>\n"
                                    "state = /state\n"
                                    "uplink = eth0\n"
                                    "xdp = native\n"
                                    "manage_dns = yes\n"
                                    "exempt =\n"
                                    "exempt_in =\n"
                                    "internal_domains =\n"
                                    "internal_resolver =\n"
                                    "relay = relay\n"
                                    "socks =\n"
                                    "min_anonymity = 5\n"
                                    "buddies = Ada@Lab, c2\n"
                                    "guard_changes = overlap\n"
                                    "session_lifetime = 10m\n"
                                    "persona_max_age = 90s\n"
                                    "exit = onion\n"
                                    "onion = tcp any port 443\n"
                                    "onion_hops = 5\n"
                                    "onion_lifetime = 1m\n"
                                    "metrics = none\n"
                                    "log_level = debug\n"
                                    "operators = staff\n";

const char sample_guard_config[] = "[guard]\n"
                                   "key = /keys/g1.key\n"
                                   "roster = /rosters/signed\n"
                                   "authority = <0>\n"
                                   "state = /state\n"
                                   "listen = [::]:7200\n"
                                   "session_lifetime = 1s\n"
                                   "threads = 4\n"
                                   "metrics = [::1]:9100\n"
                                   "log_level = warning\n"
                                   "operators = staff\n";

const char sample_relay_config[] =
    "[relay]\n"
    "key = /keys/relay.key\n"
    "roster = /rosters/signed\n"
    "authority = <0>\n"
    "state = /state\n"
    "listen = 10.0.0.1:7100\n"
    "timeout = 400ms\n"
    "rotation = 10ms\n"
    "spares = 3\n"
    "lan_budget = 500Mb/s\n"
    "log_budget = 80Mb/s\n"
    "buffer_budget = 2MiB\n"
    "metrics = 10.0.0.1:9100\n"
    "log_level = alarm\n"
    "operators = staff\n"
    "\n"
    "[dataplane]\n"
    "lan_port = net_af_xdp0,iface=lan0,busy_budget=0\n"
    "wan_port = 0000:03:00.1\n"
    "lan_address = 10.0.0.2/24\n"
    "lan_address6 = fd00:10::2/64\n"
    "lan_gateway = 10.0.0.254\n"
    "lan_gateway6 = fe80::1\n"
    "lan_vlan = 410\n"
    "wan_address = 198.18.0.1/15\n"
    "wan_address6 = 2001:2::1/64\n"
    "wan_gateway = 198.19.0.2\n"
    "wan_gateway6 = 2001:2::2\n"
    "wan_vlan = 0\n"
    "tap = tutti-relay\n"
    "exit_addresses = 192.0.2.16/28, 2001:db8:1::1\n"
    "exit_policy = deny tcp any port 25, allow udp 10.0.0.1 port 53\n"
    "nat_filtering = port\n"
    "nat_flows = 50000\n"
    "nat_quota = 500\n"
    "nat_ports = 20000-29999\n"
    "cores = 1,4,5\n"
    "lcores = 0\n"
    "metrics = 10.0.0.1:9101\n"
    "hugepages = no\n"
    "sleep = yes\n";

const char sample_node_config[] = "[node]\n"
                                  "key = /keys/n1.key\n"
                                  "state = /state\n"
                                  "directory = /directories/signed\n"
                                  "authority = <0>\n"
                                  "setup_rate = 200\n"
                                  "secret_rotation = 2h\n"
                                  "visitors = 100\n"
                                  "tree_listen = 0.0.0.0:7301\n"
                                  "log_level = debug\n"
                                  "operators = staff\n"
                                  "\n"
                                  "[dataplane]\n"
                                  "wan_port = eth0\n";

struct identity sample_identity(unsigned number)
{
    uint8_t seed[KEY_SIZE] = {0};
    bytes_store(seed, 4, number);
    struct identity identity;
    identity_from_seed(&identity, seed);
    return identity;
}

const char *sample_expand(char out[SAMPLE_TEXT_SIZE], const char *pattern)
{
    struct writer w = writer_of((uint8_t *)out, SAMPLE_TEXT_SIZE);
    for (char *at = (char *)pattern; *at; at++) {
        char key[KEY_TEXT_SIZE];
        if (*at == '<') {
            struct identity party = sample_identity((unsigned)strtoul(at + 1, &at, 10));
            writer_put(&w, key_format(key, party.key), KEY_TEXT_SIZE - 1);
        } else {
            writer_put(&w, at, 1);
        }
    }
    writer_uint(&w, 1, 0);
    if (w.failed)
        abort();
    return out;
}

struct roster *sample_sign(const char *pattern)
{
    char text[SAMPLE_TEXT_SIZE];
    struct identity authority = sample_identity(SAMPLE_AUTHORITY);
    sample_expand(text, pattern);
    struct roster *roster = roster_source_sign(
        "sample", (uint8_t *)text, strlen(text),
        &(struct signing){.authority = &authority, .unix_s = SAMPLE_NOW_S}, NULL);
    if (!roster)
        abort();
    return roster;
}

struct roster *sample_roster(void)
{
    return sample_sign(sample_roster_source);
}

struct roster *sample_partners_roster(void)
{
    return sample_sign("[roster]\nserial = 8\nexpires = 2099-06-30\n[relays]\n"
                       "r = <1> 10.0.0.1:1 10.0.0.2:2\npartner = <7> 10.0.0.1:1 10.0.0.3:2\n"
                       "elsewhere = <8> 10.0.0.4:1 10.0.0.4:2\n[guards]\ng = <2> 10.0.0.5:3\n"
                       "[members]\nc1 = <4>\nc2 = <5>\nc3 = <6>\n");
}

const char sample_channels_source[] =
    "[roster]\nserial = 1\nexpires = 2027-06-30\n[relays]\nr = <1> 10.0.0.1:1 10.0.0.2:2\n"
    "[guards]\ng = <2> 10.0.0.3:3\n"
    "[channel voice]\nport = 7\nmembers = C2\nmembers = c3\n"
    "match = udp port 5060, dscp 46\nidle_interval = 20ms\n"
    "constant_up = 400kbit\nconstant_down = 1Mbit\n"
    "[Channel  bulk]\nport = 8\nmatch = 10.9.0.0/16, udp\n"
    "outsiders = default\n"
    "[channel]\npipeline = 3\nmtu = 1300\n"
    "[members]\nc1 = <4>\nc2 = <5>\nc3 = <6>\n"
    "[exemptions]\nexempt = tcp 10.0.0.9 port 631\n"
    "internal_domains = Corp.example. lan\n"
    "internal_resolver = 10.0.0.53\n";
