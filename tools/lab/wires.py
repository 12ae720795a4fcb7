"""Fits the LAN to the settings: its frames to `channel.lan_mtu`, and the data plane's receive
queues to `dataplane.lcores`."""

from dataclasses import replace

from lab.network import add_veth, ip
from lab.settings import Setting
from lab.site import Site
from lab.topology import FAR_LAN, LAN, WIRE, Topology

ORDINARY_MTU = 1500
XDP_MTU_MAX = 3500  # beyond it a veth takes no XDP program
QUEUES_MAX = 64


def number(settings: list[Setting], scope: str, key: str) -> int:
    """0 if it is unset, or is for the daemon to refuse."""
    values = ["0", *(s.value for s in settings if (s.scope, s.key) == (scope, key))]
    return int(values[-1]) if values[-1].isdecimal() else 0


def fit(site: Site, topology: Topology, settings: list[Setting]) -> None:
    queues = min(number(settings, "dataplane", "lcores"), QUEUES_MAX)
    data = topology.shape.data_lan
    # On a shared link the data plane leaves one receive queue, and a veth then takes no XDP program
    # while its peer sends on more.
    if queues > 1 and data.dpdk:
        if topology.shape.ports == 1:
            data = replace(data, segment=WIRE)
        ip(site, data.segment.host, f"link delete {data.port}")
        add_veth(site, data, f"numrxqueues {queues} numtxqueues {queues}", topology.shape)
    mtu = min(number(settings, "channel", "lan_mtu"), XDP_MTU_MAX)
    for link in topology.veths if mtu > ORDINARY_MTU else []:
        if link.segment in (LAN, FAR_LAN):
            ip(site, link.segment.host, f"link set {link.port} mtu {mtu}")
            ip(site, link.host, f"link set {link.interface} mtu {mtu}")
