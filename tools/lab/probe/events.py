"""Things that happen to a running channel, and waits for it to be whole again."""

import json
import re
from collections.abc import Iterator
from configparser import ConfigParser
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab import network
from lab.daemons import idle_members_of
from lab.probe.handle import Lab
from lab.site import Site
from lab.system import LabError, wait_for
from lab.topology import BRIDGE, LAN, Topology

SPARES = 2  # the relay's default


def order(lab: Lab, verb: str, *members: str) -> None:
    """Has idle members `join` or `leave`, or `kill`s them, without starting a process."""
    site = Site(lab.name)
    idle_members_of(site, Topology.load(site.folder)).order(verb, list(members))


def member(lab: Lab, name: str) -> dict[str, Any]:
    """Its row in `tutti member list`."""
    rows = json.loads(lab.tutti("relay", "member", "list", "--json").stdout)
    return next(dict(row) for row in rows if row["name"] == name)


def counter(lab: Lab, host: str, name: str) -> int:
    return int(lab.status(host)["counters"][name])


def settle(lab: Lab, members: int, after: int = 0, timeout: float = 60) -> dict[str, Any]:
    """The relay's status, once an epoch later than `after` has that many members and its spares."""
    latest: dict[str, Any] = {}

    def settled() -> bool:
        nonlocal latest
        latest = lab.status("relay")
        whole = {"state": "running", "members": members}.items() <= latest.items()
        return whole and latest["epoch"] > after and latest["spares"] >= SPARES

    try:
        wait_for(settled, f"an epoch after {after} with {members} members", timeout)
    except LabError as error:
        latest.pop("counters", None)
        raise LabError(f"{error}; the relay's status is {latest}") from None
    return latest


def wait_for_reason(lab: Lab, host: str, state: str, pattern: str) -> None:
    """Returns once the host's status has that state, for a reason that the pattern is found in."""

    def given() -> bool:
        status = lab.status(host)
        return status.get("state") == state and bool(re.search(pattern, status["reason"]))

    wait_for(given, f"{host} to be {state} because of '{pattern}'")


def renew_personas(lab: Lab) -> None:
    """Every client drops its connections, and its anonymity set is again all who are here."""
    for client in lab.clients:
        lab.wait_for_status(client, state="running")
        lab.tutti(client, "persona", "new")
    lab.tutti("relay", "epoch", "rotate")
    epoch = lab.status("relay")["epoch"]
    for client in lab.clients:
        lab.wait_for_status(client, epoch=epoch)


@contextmanager
def cut_off(lab: Lab, host: str) -> Iterator[None]:
    """No frame passes the host's switch port, though its link stays up."""
    site, port = Site(lab.name), lab.info["hosts"][host]["switch_port"]
    network.ip(site, LAN.host, f"link set {port} nomaster")
    try:
        yield
    finally:
        network.ip(site, LAN.host, f"link set {port} master {BRIDGE}")


class NextRoster(ConfigParser):
    """The lab's roster source with the next serial, to change as next["members"][NAME] = KEY."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(interpolation=None)
        self._lab = lab
        self.read(lab.info["roster_source"])
        self.serial = int(self["roster"]["serial"]) + 1
        self["roster"]["serial"] = str(self.serial)

    def sign(self, out: Path | None = None) -> Path:
        """Without `out`, it replaces the file that every config names."""
        info = self._lab.info
        out = out or Path(info["roster"])
        with open(info["roster_source"], "w") as source:
            self.write(source)
        keys = "--key", info["authority_key"], "--out", out
        self._lab.tutti("relay", "roster", "sign", info["roster_source"], *keys)
        return out

    def load(self, host: str = "relay") -> None:
        """Only that host is told: the file that the configs name stays as it is."""
        signed = self.sign(Path(self._lab.info["roster"]).with_name("next.signed"))
        self._lab.tutti(host, "roster", "load", signed)
