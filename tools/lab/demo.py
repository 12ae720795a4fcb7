"""`./run demo`: traffic through a lab, what two observers made of it, and a jammer caught.

All that it shows is measured.
"""

import hashlib
import socket
import sys
import tempfile
import textwrap
from collections import Counter
from itertools import zip_longest
from pathlib import Path

from lab import process
from lab.probe.capture import Capture, Frame, cells
from lab.probe.handle import Lab, running
from lab.probe.services import Services
from lab.system import LabError, program, run
from lab.topology import WAN

SENDER = "c2"
JAMMER = "c3"
SITE = "secret-plans.example"
TEXT = b"Nobody on the LAN may read this. "
FILE_SIZE = 5_000_000
COLUMN = 36

# So that a slow machine does not lose a member halfway through.
SETTINGS = {"relay.timeout": "10s"}


def heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}")


def ping(lab: Lab) -> None:
    command = "ping", "-n", "-c", "3", "-i", "0.3", WAN.ipv4
    print(f"\n{SENDER}$ {' '.join(command)}", flush=True)
    print(lab.run(SENDER, *command).stdout.rstrip())


def download(lab: Lab, wan: Services) -> None:
    wan.files["plans"] = (TEXT * (FILE_SIZE // len(TEXT) + 1))[:FILE_SIZE]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "plans")
        report = "%{size_download} bytes in %{time_total} s"
        url = f"http://{SITE}/plans"
        print(f"\n{SENDER}$ curl -O {url}", flush=True)
        print(lab.run(SENDER, "curl", "-fsS", "-m120", "-w", report, "-o", copy, url).stdout)
        if copy.read_bytes() != wan.files["plans"]:
            raise LabError("the download differs from the file on the server")
        print(f"SHA-256 {hashlib.sha256(copy.read_bytes()).hexdigest()}, as on the server")


def destination_view(lab: Lab, wan: Services, frames: list[Frame]) -> list[str]:
    exit_address = lab.info["exit_ipv4"]
    pings = [f for f in frames if f.incoming and f.protocol == socket.IPPROTO_ICMP]
    visits = Counter([*wan.visits, *(("ping", frame.addresses[0]) for frame in pings)])
    if {source for _, source in visits} != {exit_address}:
        raise LabError(f"the destination saw more than the relay's address: {list(visits)}")
    return [
        f"{'service':9}{'requests':>8}  from",
        *(f"{service:9}{count:8}  {source}" for (service, source), count in visits.items()),
        "",
        *textwrap.wrap(
            f"{exit_address} is the relay. {SENDER}'s own address,"
            f" {lab.info['hosts'][SENDER]['ipv4']}, never arrived.",
            COLUMN - 4,
        ),
    ]


def eavesdropper_view(lab: Lab, frames: list[Frame]) -> list[str]:
    by_client = cells(lab, frames)
    if any(rounds != by_client[SENDER] for rounds in by_client.values()):
        raise LabError("the clients' cells differ in number or size")
    secrets = TEXT, SITE.partition(".")[0].encode()
    if any(secret in frame.data for frame in frames for secret in secrets):
        raise LabError("the capture of the LAN holds plaintext")
    if any(frame.protocol and WAN.ipv4 in frame.addresses for frame in frames):
        raise LabError("the capture of the LAN holds the destination's address")
    lines = [f"{'client':7}{'rounds':>7}{'frames':>8}{'bytes':>10}  sizes"]
    for client, rounds in by_client.items():
        sizes = [size for cell in rounds.values() for size in cell]
        digest = hashlib.sha256(repr(sizes).encode()).hexdigest()[:8]
        lines.append(f"{client:7}{len(rounds):7}{len(sizes):8}{sum(sizes):10}  {digest}")
    verdict = (
        "Equal counts of equal frames from every client ('sizes' is a hash of their sequence)."
        " No frame names the site, goes to its address or holds the file's text."
    )
    return [*lines, "", *textwrap.wrap(verdict, COLUMN + 6)]


def side_by_side(*columns: tuple[str, list[str]]) -> None:
    print()
    titled = ([title, "-" * len(title), *lines] for title, lines in columns)
    for left, right in zip_longest(*titled, fillvalue=""):
        print(f"{left:{COLUMN}}{right}".rstrip())


def tutti(lab: Lab, host: str, *words: str) -> None:
    print(f"\n{host}$ tutti {' '.join(words)}", flush=True)
    print(lab.run(host, "tutti", *words).stdout.rstrip())


def catch_jammer(lab: Lab) -> None:
    print(f"\n$ tutti lab jam {JAMMER} --admit", flush=True)
    lab.command("jam", JAMMER, "--admit")
    case = lab.wait_for_verdict("relay", JAMMER)["id"]
    tutti(lab, "relay", "blame", "list")
    tutti(lab, "relay", "blame", "show", case)

    heading(f"{SENDER} has the evidence too, and anyone can check it, with no daemon")
    lab.wait_for_verdict(SENDER, JAMMER)
    authority = run(program("tutti"), "pubkey", lab.info["authority_key"]).strip()
    with tempfile.TemporaryDirectory() as folder:
        evidence = Path(folder, "evidence")
        print(f"\n{SENDER}$ tutti blame export {case} > {evidence.name}")
        evidence.write_text(lab.run(SENDER, "tutti", "blame", "export", case).stdout)
        print(f"$ tutti blame verify {evidence.name} --authority {authority}", flush=True)
        report = run(program("tutti"), "blame", "verify", evidence, "--authority", authority)
    shown = "verified", "id", "culprit", "kind", "authority_pinned"
    print(*(line for line in report.splitlines() if line.partition("  ")[0] in shown), sep="\n")

    heading(f"Traffic flows again, without {JAMMER}")
    lab.wait_for_status(SENDER, state="running", members=len(lab.clients) - 1)
    tutti(lab, "relay", "member", "list")
    ping(lab)


def demonstrate() -> None:
    print("==> starting a lab: three clients, a relay and two guards", file=sys.stderr)
    with running(SETTINGS) as lab, Services(lab) as wan:
        heading(f"{SENDER} downloads a file and pings, while c1 and c3 do nothing")
        with Capture(lab, "switch") as lan, Capture(lab, "wan", WAN.interface) as outside:
            download(lab, wan)
            ping(lab)
        side_by_side(
            ("What the destination saw", destination_view(lab, wan, outside.frames)),
            ("What an eavesdropper on the LAN saw", eavesdropper_view(lab, lan.frames)),
        )
        heading(f"{JAMMER} jams the others' slots, hidden among them, and is found")
        catch_jammer(lab)
    print("\nThe lab is gone. For one to explore: build/tools/tutti lab up")


def main() -> str | None:
    process.interrupt_like_ctrl_c()
    try:
        demonstrate()
    except LabError as error:
        return f"demo: {error}"
    except KeyboardInterrupt:
        return "demo: interrupted; the lab is gone"
    return None


if __name__ == "__main__":
    sys.exit(main())
