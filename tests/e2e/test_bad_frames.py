"""Truncated, forged and replayed frames on the LAN are dropped and counted, and spoil nothing.

One client is frozen while they arrive. That holds a round open, so that they meet the checks of
their content and are not just late.
"""

import socket
import struct
from contextlib import contextmanager

from lab.probe.capture import ETHERNET_SIZE, HEADER, Capture, Kind
from lab.probe.traffic import Transfer
from lab.system import wait_for

COUNT = 20


def with_payload(frame, payload):
    """The same UDP datagram with another payload, well formed up to there."""
    ip = bytearray(frame.data[ETHERNET_SIZE : ETHERNET_SIZE + 20])
    ip[2:4], ip[10:12] = (28 + len(payload)).to_bytes(2), bytes(2)
    ip[10:12] = (-int.from_bytes(ip) % 0xFFFF).to_bytes(2)
    udp = struct.pack("!4H", *frame.ports, 8 + len(payload), 0)
    return frame.data[:ETHERNET_SIZE] + ip + udp + payload


def changed(frame, **fields):
    """Its payload, with other values in the header."""
    header = frame.header._replace(**fields)
    return (
        HEADER.pack(*header._replace(round=header.round.to_bytes(6))) + frame.payload[HEADER.size :]
    )


def drops(lab, host, *reasons):
    counters = lab.status(host)["counters"]
    return sum(counters[f"drop_frame_{reason}"] for reason in reasons)


class HeldRound:
    """A round that waits for c3's cell, with what the LAN carried up to then."""

    def __init__(self, lab, capture):
        self.lab = lab
        self.frames = capture.frames
        wait_for(lambda: capture.read() and self.answered("c1") > self.answered("c3"), "a stall")
        self.number = self.answered("c1")

    def answered(self, client):
        return max(frame.header.round for frame in self.seen(client, Kind.CELL))

    def seen(self, client, kind):
        port = self.lab.info["hosts"][client]["switch_port"]
        return [
            f for f in self.frames if f.interface == port and f.header and f.header.kind == kind
        ]

    def inject(self, host, frame, payloads, *reasons):
        """Delivers them to one host, which must count each as dropped for one of the reasons."""
        link = self.lab.info["data_link"] if host == "relay" else self.lab.info["hosts"][host]
        goal = drops(self.lab, host, *reasons) + len(payloads)
        with self.lab.socket("switch", socket.SOCK_RAW, socket.AF_PACKET) as wire:
            wire.bind((link["switch_port"], 0))
            for payload in payloads:
                wire.send(with_payload(frame, payload))
        if reasons:
            wait_for(lambda: drops(self.lab, host, *reasons) >= goal, f"drops as {reasons}")


@contextmanager
def held_round(lab):
    """Holds one in the middle of transfers, which must come through in the same epoch."""
    epoch = lab.status("relay")["epoch"]
    with Transfer(lab, "c1") as transfer, Transfer(lab, "c3"), Capture(lab, "switch") as lan:
        transfer.wait_for_progress()
        with lab.frozen("c3"):
            yield HeldRound(lab, lan)
    relay = lab.status("relay")
    assert relay["epoch"] == epoch
    assert relay["counters"]["drop_grant_damaged"] == relay["counters"]["requests_damaged"] == 0
    assert not any(lab.status(client)["alarm"] for client in lab.clients)


def cuts(payload):
    return [payload[:size] for size in (0, 1, 15, 16, 17, 31, len(payload) - 1)]


def flips(payload):
    """Copies with one bit changed after the header, from first byte to last."""
    places = {HEADER.size + (len(payload) - HEADER.size - 1) * i // COUNT for i in range(COUNT + 1)}
    return [payload[:i] + bytes([payload[i] ^ 1]) + payload[i + 1 :] for i in sorted(places)]


def test_bad_cells(lab):
    with held_round(lab) as held:
        old, *_, last = held.seen("c3", Kind.CELL)
        answer = held.seen("c1", Kind.CELL)[-1]
        # What c3 could have sent, but for its authenticator.
        forged = changed(answer, member=last.header.member)
        held.inject("relay", last, cuts(forged), "malformed")
        held.inject("relay", last, [forged, *flips(forged)], "forged")
        held.inject("relay", last, [old.payload] * COUNT, "wrong_round")
        held.inject("relay", answer, [answer.payload] * COUNT, "replayed")


def test_bad_polls(lab):
    with held_round(lab) as held:
        old, *_, last = held.seen("c1", Kind.POLL)
        forged = changed(last, round=held.number + 1)
        held.inject("c1", last, cuts(forged), "malformed")
        held.inject("c1", last, [forged] * COUNT, "forged")
        held.inject("c1", last, flips(forged), "forged", "malformed")
        held.inject("c1", last, [old.payload, last.payload] * COUNT, "wrong_round")


def test_bad_data(lab):
    forgeries = drops(lab, "c1", "forged")
    with held_round(lab) as held:
        last = held.seen("c1", Kind.DATA)[-1]
        held.inject("c1", last, [last.payload] * COUNT, "wrong_round")
        # These arrive before the real ones, and only the poll that follows can expose them.
        early = [changed(last, round=held.number + 1, part=part) for part in range(3)]
        held.inject("c1", last, [early[0], early[1][:-1], early[2][: HEADER.size + 1]])
    assert drops(lab, "c1", "forged") == forgeries + 3
