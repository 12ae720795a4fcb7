"""Makes a lab's namespaces, bridges and links.

Every link is made inside them, with both ends there: none leads to the machine's own network.
"""

from lab.site import Site
from lab.system import run, tool
from lab.topology import BRIDGE, CONTROL_LAN, CONTROL_WAN, LAN, OUTSIDE, SWITCH, WAN, Link, Topology

# A namespace inherits some of these from the machine. A key that the kernel lacks is skipped.
SYSCTLS = {
    "net/bridge/bridge-nf-call-arptables": 0,
    "net/bridge/bridge-nf-call-ip6tables": 0,
    "net/bridge/bridge-nf-call-iptables": 0,
    "net/ipv4/ip_forward": 0,
    "net/ipv6/conf/default/accept_dad": 0,
    "net/ipv6/conf/default/accept_ra": 0,
    "net/ipv6/conf/default/disable_ipv6": 0,
}
# A bridge that forgot an address would flood its frames to bystanders, such as the guards.
AGEING_CENTISECONDS = 7 * 24 * 3600 * 100


def on(site: Site, host: str, *command: str, stdin: str = "") -> None:
    run(tool("ip"), "netns", "exec", site.namespace(host), *command, stdin=stdin)


def ip(site: Site, host: str, *commands: str) -> None:
    run(tool("ip"), "-n", site.namespace(host), "-batch", "-", stdin="\n".join(commands) + "\n")


def set_sysctls(site: Site, host: str, values: dict[str, int]) -> None:
    lines = [f"[ ! -e /proc/sys/{k} ] || echo {v} >/proc/sys/{k}" for k, v in values.items()]
    on(site, host, "/bin/sh", "-ec", "\n".join(lines))


def finish_frames(site: Site, host: str, interface: str) -> None:
    """Has frames leave as they would on a wire: AF_XDP takes no open checksum or 64 KB packet."""
    on(site, host, tool("ethtool"), "-K", interface, "tx", "off", "tso", "off", "gso", "off")


def add_addresses(site: Site, link: Link) -> None:
    ip(
        site,
        link.host,
        f"address add {link.ipv4}/24 broadcast + dev {link.interface}",
        f"address add {link.ipv6}/64 dev {link.interface} nodad",
    )


def add_veth(site: Site, link: Link) -> None:
    ip(
        site,
        link.segment.host,
        f"link add {link.port} type veth peer name {link.interface} address {link.mac}"
        f" netns {site.namespace(link.host)}",
        f"link set {link.port} addrgenmode none",
        f"link set {link.port} master {BRIDGE} up",
    )
    finish_frames(site, link.segment.host, link.port)
    finish_frames(site, link.host, link.interface)
    if link.dpdk:
        # While the data plane is down, the kernel must not answer in its place.
        ip(site, link.host, f"link set {link.interface} arp off addrgenmode none")
    else:
        add_addresses(site, link)
    ip(site, link.host, f"link set {link.interface} up")


def add_routes(site: Site, topology: Topology) -> None:
    """The relay's kernel is a plain router, so that a packet that escapes a client reaches `wan`,
    under the client's own address, and is answered."""
    for client in topology.clients:
        gateways = CONTROL_LAN.ipv4, CONTROL_LAN.ipv6
        ip(site, client.host, *(f"route add default via {gateway}" for gateway in gateways))
    ip(
        site,
        WAN.host,
        f"route add {LAN.ipv4}.0/24 via {CONTROL_WAN.ipv4}",
        f"route add {LAN.ipv6}/64 via {CONTROL_WAN.ipv6}",
    )
    routed = [f"net/ipv4/conf/{link.interface}/forwarding" for link in (CONTROL_LAN, CONTROL_WAN)]
    set_sysctls(site, "relay", dict.fromkeys([*routed, "net/ipv6/conf/all/forwarding"], 1))


def create(site: Site, topology: Topology) -> None:
    for host in [*topology.hosts, OUTSIDE.host]:
        run(tool("ip"), "netns", "add", site.namespace(host))
        set_sysctls(site, host, SYSCTLS)
        ip(site, host, "link set lo up")
    for segment in LAN, OUTSIDE:
        ip(
            site,
            segment.host,
            f"link add {BRIDGE} address {segment.mac}:00 type bridge mcast_snooping 0"
            f" ageing_time {AGEING_CENTISECONDS}",
            f"link set {BRIDGE} addrgenmode none",
            f"link set {BRIDGE} up",
        )
    add_addresses(site, SWITCH)
    for link in topology.veths:
        add_veth(site, link)
    add_routes(site, topology)


def set_loss(site: Site, percent: float) -> None:
    """Drops that share of the frames that cross the LAN, each copy of a broadcast on its own."""
    millionths = round(percent * 10_000)
    drop = f"numgen random mod 1000000 <= {millionths - 1} counter drop" if millionths else ""
    rules = f"""
        table bridge loss
        delete table bridge loss
        table bridge loss {{
            chain forward {{
                type filter hook forward priority 0
                {drop}
            }}
        }}
    """
    on(site, LAN.host, tool("nft"), "-f", "-", stdin=rules)
