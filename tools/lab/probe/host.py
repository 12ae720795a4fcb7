"""Looks at a client's host as its user would: its settings, and what its applications can reach."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lab import network
from lab.probe.capture import Capture, Frame
from lab.probe.handle import Lab
from lab.probe.services import DNS_PORT, ECHO_PORT
from lab.site import Site
from lab.topology import BRIDGE, LAN

PATIENCE = 60
SETTINGS = """
    ip -d link; ip address
    for family in -4 -6; do ip $family rule; ip $family route show table all; done
    tc qdisc; tc filter show dev eth0 ingress; tc filter show dev eth0 egress
    nft list ruleset; ethtool -k eth0
    grep -rs . /proc/sys/net/ipv4/conf /proc/sys/net/ipv6/conf
    stat -c '%N %F %a %i' /etc/resolv.conf*; cat /etc/resolv.conf; true
"""


def shell(lab: Lab, host: str, script: str) -> str:
    return lab.run(host, "sh", "-ec", script).stdout


def settings(lab: Lab, host: str) -> list[str]:
    """All that a client might change."""
    return lab.run(host, "sh", "-c", SETTINGS).stdout.splitlines()


def etc(lab: Lab, host: str) -> Path:
    """The folder that a client has as /etc."""
    return Site(lab.name).home(host) / "etc"


def wire(lab: Lab, host: str) -> Capture:
    """Captures that host's port on the switch."""
    return Capture(lab, "switch", lab.info["hosts"][host]["switch_port"])


def shows(frames: list[Frame], needle: str | bytes) -> bool:
    """Whether the host has sent those bytes in the clear."""
    needle = needle.encode() if isinstance(needle, str) else needle
    return any(frame.incoming and needle in frame.data for frame in frames)


def open_socket(
    lab: Lab, host: str, address: str, kind: int = socket.SOCK_STREAM, device: str = ""
) -> socket.socket:
    opened = lab.socket(host, kind, socket.AF_INET6 if ":" in address else socket.AF_INET)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
    opened.settimeout(PATIENCE)
    return opened


@contextmanager
def connection(lab: Lab, host: str, address: str, port: int = ECHO_PORT) -> Iterator[socket.socket]:
    with open_socket(lab, host, address) as opened:
        opened.connect((address, port))
        yield opened


def echoes(opened: socket.socket, word: str) -> bool:
    opened.send(word.encode())
    return opened.recv(1000) == word.encode()


def whisper(lab: Lab, host: str, address: str, word: str, device: str = "") -> None:
    """Sends one datagram to the echo port, if the host lets it."""
    with open_socket(lab, host, address, socket.SOCK_DGRAM, device) as opened, suppress(OSError):
        opened.sendto(word.encode(), (address, ECHO_PORT))


def dns_query(name: str) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7474, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


def look_up(lab: Lab, host: str, server: str, name: str) -> bool:
    """Whether that server gives an address for the name."""
    with open_socket(lab, host, server, socket.SOCK_DGRAM) as opened:
        opened.sendto(dns_query(name), (server, DNS_PORT))
        return opened.recv(1000)[6:8] != b"\0\0"


@contextmanager
def plugged_in(lab: Lab, host: str, name: str, options: str = "") -> Iterator[str]:
    """A further interface on the LAN, which is down at first. Gives its port on the switch."""
    site, port = Site(lab.name), f"{host}-{name}"
    peer = f"peer name {name} {options} netns {site.namespace(host)}"
    network.ip(
        site,
        LAN.host,
        f"link add {port} {options} type veth {peer}",
        f"link set {port} master {BRIDGE} up",
    )
    network.finish_frames(site, LAN.host, port)
    network.finish_frames(site, host, name)
    try:
        yield port
    finally:
        network.ip(site, LAN.host, f"link delete {port}")


@contextmanager
def steered(lab: Lab, port: str, queue: int) -> Iterator[None]:
    """The host on that switch port receives all on one queue, not on those of a random hash."""
    every_cpu = Path("/proc/self/status").read_text().split("Cpus_allowed:")[1].split()[0]
    file = f"/sys/class/net/{port}/queues/tx-{queue}/xps_cpus"
    shell(lab, LAN.host, f"echo {every_cpu} >{file}")
    try:
        yield
    finally:
        shell(lab, LAN.host, f"echo 0 >{file}")
