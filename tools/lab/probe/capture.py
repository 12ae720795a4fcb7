"""Captures frames as an eavesdropper would. A capture misses none, or else fails."""

import socket
import struct
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Self

from lab.probe.handle import Lab
from lab.system import LabError
from lab.topology import DATA_PORT

ETH_P_ALL = 3
SOL_PACKET = 263
PACKET_STATISTICS = 6

ETHERNET_SIZE = 14
UDP_SIZE = 8
HEADER = struct.Struct("!BBHI6sH")


class Kind(IntEnum):
    CELL = 1
    REPAIR = 2
    POLL = 3
    DATA = 4
    REMIND = 5


class Header(NamedTuple):
    """What a frame between a client and the data plane shows in the clear."""

    version: int
    kind: int
    member: int
    epoch: int
    round: int
    part: int


class Frame(NamedTuple):
    interface: str
    incoming: bool  # on a port of the switch: sent by the host behind it
    data: bytes

    @property
    def protocol(self) -> int | None:
        """Its protocol number, if it is an IPv4 packet."""
        return self.data[23] if self.data[12:14] == b"\x08\x00" else None

    @property
    def addresses(self) -> tuple[str, str]:
        """An IPv4 packet's source and destination."""
        return socket.inet_ntoa(self.data[26:30]), socket.inet_ntoa(self.data[30:34])

    @property
    def transport(self) -> bytes:
        """All that follows an IPv4 packet's header."""
        start = ETHERNET_SIZE + (self.data[ETHERNET_SIZE] & 15) * 4
        return self.data[start : ETHERNET_SIZE + int.from_bytes(self.data[16:18])]

    @property
    def ports(self) -> tuple[int, ...]:
        """The source and destination of TCP or UDP over IPv4; else nothing."""
        has_ports = self.protocol in (socket.IPPROTO_TCP, socket.IPPROTO_UDP)
        return struct.unpack_from("!HH", self.transport) if has_ports else ()

    @property
    def payload(self) -> bytes:
        """A UDP datagram's."""
        return self.transport[UDP_SIZE:]

    @property
    def header(self) -> Header | None:
        is_ours = self.protocol == socket.IPPROTO_UDP and DATA_PORT in self.ports
        if not is_ours or len(self.payload) < HEADER.size:
            return None
        version, kind, member, epoch, number, part = HEADER.unpack_from(self.payload)
        return Header(version, kind, member, epoch, int.from_bytes(number), part)


class Capture:
    """Every frame on one interface of a host, or on all, for as long as a `with` lasts."""

    def __init__(self, lab: Lab, host: str = "switch", interface: str = "") -> None:
        self.frames: list[Frame] = []
        self._place = lab, host, interface

    def __enter__(self) -> Self:
        lab, host, interface = self._place
        # A packet socket with no protocol hears nothing until it is bound.
        protocol = 0 if interface else socket.htons(ETH_P_ALL)
        self._socket = lab.socket(host, socket.SOCK_RAW, socket.AF_PACKET, protocol)
        self._socket.settimeout(60)
        if interface:
            self._socket.bind((interface, ETH_P_ALL))
        self._receive()  # its buffer was small at first, and may have overflowed
        self.frames.clear()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._socket:
            if failure is None:
                self.read()

    def _receive(self) -> int:
        """Takes in what has come up to now, and returns how many frames found no room."""
        statistics = self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8)
        came, missed = struct.unpack("II", statistics)
        for _ in range(came - missed):
            data, (interface, _, direction, *_) = self._socket.recvfrom(65536)
            self.frames.append(Frame(interface, direction != socket.PACKET_OUTGOING, data))
        return int(missed)

    def read(self) -> list[Frame]:
        """All frames up to now."""
        if missed := self._receive():
            raise LabError(f"the capture missed {missed} frames")
        return self.frames


Cells = dict[tuple[int, int], list[int]]


def cells(lab: Lab, frames: Iterable[Frame]) -> dict[str, Cells]:
    """For each client, the sizes of its cell's frames in each (epoch, round).

    The rounds at both ends, which the capture may have cut, are left out. A frame that is sent
    again byte for byte counts once.
    """
    clients = {lab.info["hosts"][client]["switch_port"]: client for client in lab.clients}
    seen: dict[str, dict[tuple[int, int], dict[bytes, tuple[int, int]]]]
    seen = {client: defaultdict(dict) for client in lab.clients}
    for frame in frames:
        header = frame.header if frame.incoming and frame.interface in clients else None
        if header and header.kind == Kind.CELL:
            parts = seen[clients[frame.interface]][header.epoch, header.round]
            parts[frame.payload] = header.part, len(frame.data)
    if not all(seen.values()):
        raise LabError("the capture lacks the cells of a client")
    first = max(min(rounds) for rounds in seen.values())
    last = min(max(rounds) for rounds in seen.values())
    return {
        client: {
            key: [size for _, size in sorted(rounds[key].values())]
            for key in sorted(rounds)
            if first < key < last
        }
        for client, rounds in seen.items()
    }
