"""The hosts of a lab, with their links and addresses, all of which follow from its size.

    c1 ... cN, idle                                        g1 ... gN
         |                    relay                            |
       switch ---- lan0 ---  kernel (control)  --- wan0 --- internet ---- wan
      (the LAN) -- lan1 ---  DPDK (data plane) --- wan1 ---

The outside has a bridge of its own, so that a capture on `switch` holds only what is on the LAN.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from lab.system import LabError

CLIENTS_MAX = 250
GUARDS_MAX = 8
MEMBERS_MAX = 1024

CONTROL_PORT = 7100
DATA_PORT = 7101
GUARD_PORT = 7200
STATE_VERSION = 1


@dataclass(frozen=True)
class Segment:
    host: str  # the one with its bridge
    ipv4: str  # the first three bytes of its addresses
    ipv6: str
    mac: str

    def link(self, host: str, interface: str, number: int, dpdk: bool = False) -> "Link":
        port = f"{host}-{interface}"
        ipv4, ipv6 = f"{self.ipv4}.{number}", f"{self.ipv6}{number}"
        return Link(self, host, interface, port, f"{self.mac}:{number:02x}", ipv4, ipv6, dpdk)


@dataclass(frozen=True)
class Link:
    """A veth pair: `interface` on the host, and `port` on the segment's bridge."""

    segment: Segment
    host: str
    interface: str
    port: str
    mac: str
    ipv4: str
    ipv6: str
    dpdk: bool


LAN = Segment("switch", "10.0.0", "fd00:10::", "02:00:00:00:01")
OUTSIDE = Segment("internet", "198.18.0", "2001:2::", "02:00:00:00:02")
BRIDGE = "br0"

CONTROL_LAN = LAN.link("relay", "lan0", 1)
DATAPLANE_LAN = LAN.link("relay", "lan1", 2, dpdk=True)
SWITCH = LAN.link("switch", BRIDGE, 3)  # the bridge's own addresses
IDLE = LAN.link("idle", "eth0", 4)
DATAPLANE_WAN = OUTSIDE.link("relay", "wan1", 1, dpdk=True)
WAN = OUTSIDE.link("wan", "eth0", 2)
CONTROL_WAN = OUTSIDE.link("relay", "wan0", 3)


@dataclass(frozen=True)
class Topology:
    client_count: int
    idle_count: int
    absent_count: int
    guard_count: int

    @property
    def clients(self) -> list[Link]:
        return [LAN.link(f"c{n}", "eth0", 4 + n) for n in range(1, self.client_count + 1)]

    @property
    def guards(self) -> list[Link]:
        return [OUTSIDE.link(f"g{n}", "eth0", 10 + n) for n in range(1, self.guard_count + 1)]

    @property
    def idle_members(self) -> list[str]:
        """First those that join at the start, then the absent ones."""
        return [f"i{n}" for n in range(1, self.idle_count + self.absent_count + 1)]

    @property
    def uplinks(self) -> list[Link]:
        """One for each host that a user can enter."""
        idle = [IDLE] if self.idle_members else []
        return [*self.clients, *idle, *self.guards, CONTROL_LAN, SWITCH, WAN]

    @property
    def hosts(self) -> list[str]:
        return [link.host for link in self.uplinks]

    @property
    def veths(self) -> list[Link]:
        uplinks = [link for link in self.uplinks if link != SWITCH]
        return [*uplinks, CONTROL_WAN, DATAPLANE_LAN, DATAPLANE_WAN]

    def save(self, folder: Path) -> None:
        (folder / "lab.json").write_text(json.dumps({"version": STATE_VERSION} | asdict(self)))

    @staticmethod
    def load(folder: Path) -> "Topology":
        try:
            state = json.loads((folder / "lab.json").read_text())
        except FileNotFoundError:
            raise LabError("the lab is not up; `tutti lab up` starts it") from None
        if state.pop("version") != STATE_VERSION:
            raise LabError("another version of Tutti made this lab; `tutti lab down` removes it")
        return Topology(**state)
