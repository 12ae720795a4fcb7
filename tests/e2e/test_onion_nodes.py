"""Real onion nodes, against a source that speaks their protocol one packet at a time."""

import hashlib
import itertools
import os
import signal
import socket
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest

from lab.probe.events import NextRoster, counter
from lab.probe.nodes import NextDirectory
from lab.probe.services import ECHO_PORT
from lab.probe.usage import usage
from lab.system import program, wait_for
from lab.topology import NODE_PORT, WAN

PATIENCE = 60
FORWARD, BACKWARD = 0, 1
RETURN, ECHO, VISIT, REQUEST, ANSWER, PIECE = range(1, 7)
PAYLOAD_SIZE = 512
BURST = 64  # of one stranger's set-ups
SLOW_RATE = 16  # n4's, at which a stranger has one set-up a second

LAB = {
    "settings": {
        "n3.secret_rotation": "1s",
        "n4.setup_rate": SLOW_RATE,
        # DPDK has n4's port to itself, and the other nodes share theirs with the kernel.
        "n4.wan_port": "net_af_xdp0,iface=eth0,busy_budget=0",
        "n4.wan_address": "198.18.0.24/24",
    },
    "clients": 2,
    "guards": 1,
    "nodes": 4,
    "relays": "nodes",
}


class Source:
    def __init__(self, lab, scribe, udp):
        self.lab, self.scribe, self.udp = lab, scribe, udp
        self.numbers = itertools.count()

    def order(self, lines):
        self.scribe.stdin.write(lines)
        self.scribe.stdin.flush()

    def read(self):
        return bytes.fromhex(self.scribe.stdout.readline())

    def write(self, *words):
        self.order(" ".join(w.hex() if isinstance(w, bytes) else str(w) for w in words) + "\n")
        return self.read()

    def send(self, node, packet):
        info = self.lab.info
        ip = info["exit_ipv4"] if node == "relay" else info["hosts"][node]["ipv4"]
        self.udp.sendto(packet, (ip, NODE_PORT))

    def exchange(self, node, packet):
        self.send(node, packet)
        return self.udp.recv(2048)

    def ticket(self, node):
        return self.exchange(node, self.write("probe", 0))

    def refused(self, node, packet, where, reason):
        before = counter(self.lab, where, reason)
        self.send(node, packet)
        wait_for(lambda: counter(self.lab, where, reason) == before + 1, f"{reason} on {where}")


class Session:
    """Paths are as "n1,n2". With a ticket it only writes its set-up."""

    def __init__(self, source, out, back, lifetime=600, ticket=None):
        self.source, self.entry = source, out.split(",")[0]
        self.id, self.sent = next(source.numbers), 0
        answer = ticket or source.ticket(back.split(",")[-1])
        self.expiry = int(time.time()) + lifetime
        self.setup = source.write("begin", self.id, answer, self.expiry, out, back)
        if not ticket:
            self.back = source.write("finish", self.id, source.exchange(self.entry, self.setup))
            assert self.back

    def packet(self, *parts):
        self.sent += 1
        payload = struct.pack("!BB10xI", 1, FORWARD, self.sent)
        payload += b"".join(struct.pack("!H", kind << 12 | len(v)) + v for kind, v in parts)
        return self.source.write("send", self.id, payload.ljust(PAYLOAD_SIZE, b"\0"))

    def question(self, kind=ECHO, value=b""):
        return self.packet((RETURN, self.back), (kind, value))

    def receive(self):
        """The number of the next packet, which must be this session's, and its first part."""
        payload = self.source.write("receive", self.id, self.source.udp.recv(2048))
        version, way, number, part = struct.unpack_from("!BB10xIH", payload)
        assert (version, way) == (1, BACKWARD)
        return number, part >> 12, payload[18 : 18 + part % 4096]

    def ask(self, packet=None):
        self.source.send(self.entry, packet or self.question())
        assert self.receive() == (self.sent, ANSWER, b"")

    def visit(self, key, turn):
        self.ask(self.question(VISIT, key + struct.pack("!I", turn)))

    def pieces(self, packet):
        return [
            self.packet((PIECE, struct.pack("!3H", 0, len(packet), at) + packet[at : at + 488]))
            for at in range(0, len(packet), 488)
        ]

    def carry(self, packet):
        """Sends an IP packet to the exit, and returns the next that comes back."""
        for piece in self.pieces(packet):
            self.source.send(self.entry, piece)
        whole, total = b"", None
        while len(whole) != total:
            _, kind, piece = self.receive()
            _, total, offset = struct.unpack_from("!3H", piece)
            assert (kind, offset) == (PIECE, len(whole))
            whole += piece[6:]
        return whole


@contextmanager
def source_on(lab, host):
    command = Path(program("tutti-delay")).with_name("tutti-onion-scribe"), lab.info["directory"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as scribe, lab.socket(host, socket.SOCK_DGRAM) as udp:
        udp.settimeout(PATIENCE)
        yield Source(lab, scribe, udp)


@pytest.fixture
def source(lab):
    with source_on(lab, "wan") as opened:
        yield opened


def flipped(packet, at):
    return packet[:at] + bytes([packet[at] ^ 1]) + packet[at + 1 :]


def checksum(data):
    return struct.pack("!H", -int.from_bytes(data, "big") % 0xFFFF or 0xFFFF)


def datagram(key, family, port, body):
    """From the visitor with that key to `wan`. The body's length is even."""
    name = hashlib.blake2b(key, digest_size=32, salt=b"tutti 1", person=b"visitor address").digest()
    six = family == socket.AF_INET6
    ends = b"\xfd" + name[3:18] if six else bytes([100, 64 | name[0] % 64, *name[1:3]])
    ends += socket.inet_pton(family, WAN.ipv6 if six else WAN.ipv4)
    size = 8 + len(body)
    udp = struct.pack("!3H", 5000, port, size)
    udp += checksum(ends + struct.pack("!2H", 17, size) + udp + body) + body
    if six:
        return struct.pack("!IHBB", 6 << 28, size, 17, 64) + ends + udp
    header = struct.pack("!4HBB", 0x4500, 20 + size, 0, 0x4000, 64, 17)
    return header + checksum(header + ends) + ends + udp


def test_changed_spliced_late_and_replayed_packets_are_refused_and_counted(lab, source):
    one, other = Session(source, "n1,n4,n2", "n1"), Session(source, "n1,n4,n2", "n1")
    good = one.question()
    source.refused("n1", good[:-1], "n1", "drop_onion_malformed")
    source.refused("n1", flipped(good, 100), "n1", "drop_onion_header")
    source.refused("n4", good, "n4", "drop_onion_header")
    source.refused("n1", flipped(good, 800), "n2", "drop_onion_payload")
    spliced = other.question()[:-PAYLOAD_SIZE] + good[-PAYLOAD_SIZE:]
    source.refused("n1", spliced, "n2", "drop_onion_payload")
    one.ask(good)
    source.refused("n1", good, "n2", "drop_onion_replayed")
    source.refused("n1", one.setup, "n1", "drop_onion_setup_replayed")
    source.refused("n1", flipped(one.setup, 100), "n1", "drop_onion_setup_header")
    late = Session(source, "n1", "n2", lifetime=-1, ticket=source.ticket("n2"))
    source.refused("n1", late.setup, "n1", "drop_onion_setup_expiry")
    forged = Session(source, "n1", "n2", ticket=source.ticket("n1"))
    source.refused("n1", forged.setup, "n2", "drop_onion_setup_ticket")
    other.ask()  # and nothing came before this answer

    def measured():
        page = lab.inside("n2", lambda: urlopen("http://127.0.0.1:7192/metrics").read().decode())
        return 'reason="onion_payload"} 2' in page

    wait_for(measured, "the drops in the metrics")


@pytest.mark.full
def test_a_session_outlives_a_rotation_and_ends_at_its_expiry(lab, source):
    rotations = counter(lab, "n3", "onion_secret_rotations")
    lasting = Session(source, "n3,n2", "n3,n1")
    brief = Session(source, "n1", "n2", lifetime=4)
    while time.time() < brief.expiry + 1:  # several of n3's periods
        lasting.ask()
        time.sleep(0.1)
    assert counter(lab, "n3", "onion_secret_rotations") > rotations
    source.refused("n1", brief.question(), "n1", "drop_onion_expired")
    source.refused("n1", brief.setup, "n1", "drop_onion_setup_expiry")


def test_a_flood_of_setups_is_limited_while_forwarding_and_others_go_on(lab, source):
    running = Session(source, "n4,n2", "n4")
    taken = counter(lab, "n4", "drop_onion_setup_replayed")
    start = time.monotonic()
    with source_on(lab, "g1") as flooder:
        for _ in range(20):
            for _ in range(100):
                flooder.send("n4", running.setup)
            running.ask()
            Session(source, "n4", "n2")
    taken = counter(lab, "n4", "drop_onion_setup_replayed") - taken
    assert BURST <= taken <= BURST + 1 + (time.monotonic() - start) * SLOW_RATE / 16
    assert counter(lab, "n4", "drop_onion_setup_sender_rate") == 2000 - taken


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["ipv4", "ipv6"])
def test_a_visitor_keeps_its_outside_port_from_session_to_session(lab, source, family):
    key, body = os.urandom(16), os.urandom(1200)
    with lab.socket("wan", socket.SOCK_DGRAM, family) as server:
        server.settimeout(PATIENCE)
        server.bind((WAN.ipv6 if family == socket.AF_INET6 else WAN.ipv4, 0))
        senders = set()
        for turn, entry in enumerate(["n1", "n3"], 1):
            session = Session(source, f"{entry},n2", "n1")
            session.visit(key, turn)
            assert session.carry(datagram(key, family, ECHO_PORT, body)).endswith(body)
            [piece] = session.pieces(datagram(key, family, server.getsockname()[1], b"%2d" % turn))
            source.send(entry, piece)
            message, sender = server.recvfrom(100)
            assert int(message) == turn
            senders.add(sender)
            source.refused(entry, piece, "n2", "drop_onion_replayed")
    assert [sender[0] for sender in senders] in (
        [lab.info["hosts"]["n2"][f]] for f in ("ipv4", "ipv6")
    )


def test_a_client_uses_its_own_relay_as_entry_and_exit(lab):
    key = os.urandom(16)
    with source_on(lab, "c1") as source:
        session = Session(source, "relay,n1,relay", "n2,relay")
        session.visit(key, 1)
        assert session.carry(datagram(key, socket.AF_INET, ECHO_PORT, b"hi")).endswith(b"hi")
        source.refused("relay", flipped(session.question(), 9), "relay", "drop_onion_header")


@pytest.mark.full
def test_a_relay_is_a_node_on_interfaces_that_the_kernel_keeps(make_lab):
    lab = make_lab(clients=2, guards=1, nodes=1, relays="nodes", kernel="shared")
    for host in "wan", "c1":
        with source_on(lab, host) as source:
            Session(source, "relay,n1", "relay").ask()


def test_a_new_directory_takes_hold_without_a_restart(lab, source, tmp_path):
    key = os.urandom(16)
    sessions = {node: Session(source, node, "n1") for node in ("n2", "relay")}
    old = tmp_path / "old"
    old.write_bytes(Path(lab.info["directory"]).read_bytes())
    following = NextDirectory(lab)
    for node, session in sessions.items():
        session.visit(key, 1)
        following[f"node {node}"]["policy"] = "deny udp port 9"
    following.sign()
    lab.signal("n2", signal.SIGHUP)
    NextRoster(lab).load()
    for node, session in sessions.items():

        def is_forbidden(node=node, session=session):
            source.send(node, *session.pieces(datagram(key, socket.AF_INET, 9, b"hi")))
            return counter(lab, node, "drop_nat_out_forbidden")

        wait_for(is_forbidden, f"{node}'s new policy")
    assert lab.tutti("n2", "directory", "load", old, check=False).returncode == 1
    assert lab.status("n2")["directory"]["serial"] == following.serial


@pytest.mark.full
def test_a_restart_brings_back_no_older_directory(lab):
    given = Path(lab.info["directory"])
    old, following = given.read_bytes(), NextDirectory(lab)
    lab.tutti("n2", "directory", "load", following.sign())
    new = given.read_bytes()
    given.write_bytes(old)
    lab.command("kill", "n2")
    lab.command("start", "n2")
    lab.wait_for_status("n2", state="running")
    given.write_bytes(new)
    assert lab.status("n2")["directory"]["serial"] == following.serial


@pytest.mark.full
def test_a_setup_is_not_taken_again_after_a_crash(lab, source):
    session = Session(source, "n2", "n1")
    lab.command("kill", "n2")
    lab.command("start", "n2")
    lab.wait_for_status("n2", state="running")
    source.refused("n2", session.setup, "n2", "drop_onion_setup_replayed")
    source.refused("n2", session.question(), "n2", "drop_onion_header")
    Session(source, "n2", "n1").ask()


def resident_kilobytes(lab, node):
    """With the replay filter, which is a file's pages."""
    maps = Path(f"/proc/{lab.pid(node)}/smaps").read_text()
    return usage(lab, node).kilobytes + int(maps.split("/setups\n")[1].split("Rss:")[1].split()[0])


@pytest.mark.full
def test_memory_is_the_same_with_10_sessions_and_100_000(make_lab):
    lab = make_lab({"node.setup_rate": 100_000}, clients=2, guards=1, nodes=2)
    batch = 30
    with source_on(lab, "wan") as source:
        first = [Session(source, "n1", "n2") for _ in range(10)]
        for session in first:
            session.ask()
        begin = f"begin {len(first)} {source.ticket('n2').hex()} {int(time.time()) + 800} n1 n2\n"
        assert counter(lab, "n1", "onion_setups") == 10
        before = [resident_kilobytes(lab, node) for node in lab.nodes]
        source.order(begin * batch)
        for _ in range((100_000 - 10) // batch):
            source.order(begin * batch)  # to be written while the nodes work on these
            for setup in [source.read() for _ in range(batch)]:
                source.send("n1", setup)
            for _ in range(batch):
                source.udp.recv(2048)
        for _ in range(batch):
            source.read()
        assert counter(lab, "n1", "onion_setups") == 100_000
        for session in first:
            session.ask()
        after = [resident_kilobytes(lab, node) for node in lab.nodes]
    print(f"resident kB: {before}, then {after}")
    assert after == pytest.approx(before, abs=1000)  # less than a key for each session
