"""What the relay sees of each client in a trial: its frames, with the kernel's time for each.

Nothing here reads which client was active.
"""

import math
import signal
import struct
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from operator import mul
from typing import IO, Any, NamedTuple

from lab.probe.capture import Kind
from lab.probe.handle import Lab
from lab.system import LabError, tool
from lab.topology import DATA_PORT, DATAPLANE_LAN, Topology

SNAPPED = 58  # up to the end of Tutti's header; no frame is shorter
FILE_HEADER_SIZE = 24
# Seconds, nanoseconds, length; the source address's last byte; type, member, epoch and round, part
RECORD = struct.Struct("=II4xI29xB13xB2s10s2s")
FLUSH_SECONDS = 1.2  # tcpdump hears of the last frames within a second

# One value for each round. Times are logarithms, so that one stall does not drown the rest.
SERIES = ("delay", "rank", "gap_before", "two_gaps_before", "gap_after", "duration")
SUMMARIES = ("mean", "least", "quartile", "median", "most", "when_busy", "after_busy")
COUNTS = ("frames", "bytes", "repairs", "reminds")
FEATURES = (*(f"{series}_{summary}" for series in SERIES for summary in SUMMARIES), *COUNTS)


class Trial(NamedTuple):
    active: int
    start: int  # ns, by the capture's clock
    end: int
    carried: int


class Seen(NamedTuple):
    rounds: int
    features: list[list[float]]  # for each client


@dataclass
class Round:
    polled: int
    load: int  # bytes that the clients took in and sent
    first: dict[int, int] = field(default_factory=dict)  # each client's first frame, in order
    last: dict[int, int] = field(default_factory=dict)


@contextmanager
def capturing(lab: Lab, output: IO[bytes]) -> Iterator[None]:
    """On the switch's end of the data plane's link: its own end belongs to AF_XDP."""
    command = [tool("tcpdump"), "-i", DATAPLANE_LAN.port, "-s", str(SNAPPED), "-B", "65536"]
    command += ["--time-stamp-precision=nano", "-w", "-", f"ip and udp port {DATA_PORT}"]
    tcpdump = lab.inside(
        "switch", lambda: subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE)
    )
    with tcpdump:
        assert tcpdump.stderr
        try:
            if b"listening on" not in (line := tcpdump.stderr.readline()):
                raise LabError(f"tcpdump did not start: {line.decode()}")
            yield
            time.sleep(FLUSH_SECONDS)
        finally:
            tcpdump.send_signal(signal.SIGINT)
        if b"\n0 packets dropped by kernel" not in (report := tcpdump.stderr.read()):
            raise LabError(f"the capture missed frames: {report.decode()}")


def records(capture: IO[bytes]) -> Iterator[tuple[Any, ...]]:
    capture.seek(FILE_HEADER_SIZE)
    while block := capture.read(RECORD.size * 4096):
        yield from RECORD.iter_unpack(block)


def log_us(nanoseconds: int) -> float:
    return math.log1p(abs(nanoseconds) / 1e3)


def summarise(values: Sequence[float], loads: list[int]) -> list[float]:
    """The relay knows which rounds made work for the active client, so two means favour those."""
    ordered, count = sorted(values), len(values)
    mean = sum(values) / count
    when_busy = sum(map(mul, values, loads)) / sum(loads)
    after_busy = sum(map(mul, values[1:], loads)) / sum(loads[:-1]) if count > 1 else mean
    quantiles = ordered[0], ordered[count // 4], ordered[count // 2], ordered[-1]
    return [mean, *quantiles, when_busy, after_busy]


def describe(rounds: list[Round], counts: dict[str, Counter[int]], clients: int) -> Seen:
    rows: list[list[tuple[float, ...]]] = [[] for _ in range(clients)]
    whole = [each for each in rounds if len(each.first) == clients]
    for each in whole:
        order = sorted(each.first, key=each.first.__getitem__)
        times = [each.polled, *(each.first[client] for client in order)]
        gaps = [log_us(later - earlier) for earlier, later in pairwise(times)]
        gaps.append(sorted(gaps)[clients // 2])  # nobody follows the last
        for rank, client in enumerate(order):
            delay = log_us(each.first[client] - each.polled)
            duration = log_us(each.last[client] - each.first[client])
            two_gaps = log_us(times[rank + 1] - times[max(rank - 1, 0)])
            rows[client].append((delay, rank, gaps[rank], two_gaps, gaps[rank + 1], duration))
    loads = [each.load for each in whole] or [1]
    features = []
    for client in range(clients):
        series = zip(*rows[client] or [(0.0,) * len(SERIES)], strict=True)
        timing = [value for values in series for value in summarise(values, loads)]
        features.append(timing + [counts[name][client] for name in COUNTS])
    return Seen(len(whole), features)


def observe(capture: IO[bytes], trials: list[Trial], clients: int) -> Iterator[Seen]:
    """A round belongs to the trial in which its poll first left."""
    links = Topology(clients, 0, 0, 0).clients
    client_at = {int(link.ipv4.rpartition(".")[2]): index for index, link in enumerate(links)}
    client_of: dict[bytes, int] = {}
    tallies = [{name: Counter[int]() for name in COUNTS} for _ in trials]
    rounds: list[list[Round]] = [[] for _ in trials]
    known: dict[bytes, tuple[Round, dict[str, Counter[int]]]] = {}
    cell, repair, poll, data, remind = map(int, Kind)
    at = log_bytes = 0
    for seconds, nanoseconds, size, source, kind, member, name, _ in records(capture):
        now = seconds * 1_000_000_000 + nanoseconds
        if kind == cell and name in known:
            each, counts = known[name]
            client = client_of[member] = client_at[source]
            each.first.setdefault(client, now)
            each.last[client] = now
            each.load += size
            counts["frames"][client] += 1
            counts["bytes"][client] += size
            continue
        while at < len(trials) and now >= trials[at].end:
            at += 1
        if at == len(trials) or now < trials[at].start:
            continue
        if kind == data:
            log_bytes += size
        elif kind == poll and name not in known:
            known[name] = Round(now, log_bytes * clients), tallies[at]
            log_bytes = 0
            rounds[at].append(known[name][0])
        elif kind == repair:
            tallies[at]["repairs"][client_at[source]] += 1
        elif kind == remind and member in client_of:
            tallies[at]["reminds"][client_of[member]] += 1
    if not client_of:
        raise LabError("the capture holds no cells")
    for polled, counts in zip(rounds, tallies, strict=True):
        yield describe(polled, counts, clients)
