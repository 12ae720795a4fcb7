"""The data plane on several cores and multi-queue veths, and with jumbo frames."""

import hashlib
import os

import pytest

from lab.probe import host
from lab.probe.capture import Capture, Kind
from lab.probe.events import counter, settle
from lab.probe.traffic import Transfer
from lab.system import wait_for
from lab.topology import DATAPLANE_LAN, WAN

CURL = "curl", "-fsS", "--max-time", "200"
JUMBO = 3500
LAB = {"settings": {"dataplane.lcores": 4, "channel.lan_mtu": JUMBO}, "clients": 2, "idle": 10}


def exchange(lab, folder):
    lab.wan.files["file"] = data = os.urandom(500_000)
    copy, url = folder / "file", f"http://{WAN.ipv4}/file"
    lab.run("c1", *CURL, "-o", copy, url)
    assert copy.read_bytes() == data
    assert lab.run("c2", *CURL, "-T", copy, url).stdout == hashlib.sha256(data).hexdigest()
    assert counter(lab, "relay", "drop_grant_damaged") == 0


def frames_by_core(lab):
    counters = lab.status("relay")["counters"]
    return [value for name, value in counters.items() if name.startswith("core")]


def test_four_cores_share_the_cells_in_jumbo_frames(lab, tmp_path):
    with Capture(lab, interface=DATAPLANE_LAN.port) as capture:
        exchange(lab, tmp_path)
        frames = [frame for frame in capture.read() if frame.header]
    for kind in Kind.CELL, Kind.DATA:
        assert 2000 < max(len(f.data) for f in frames if f.header.kind == kind) <= JUMBO + 14
    assert len(frames_by_core(lab)) == 4
    for core in range(4):
        with host.steered(lab, DATAPLANE_LAN.port, core):
            enough = frames_by_core(lab)[core] + 100
            exchange(lab, tmp_path)
            wait_for(lambda c=core, n=enough: frames_by_core(lab)[c] > n, "the core's frames", 60)


def test_a_transfer_outlives_a_rotation_and_the_cores_a_crash(lab, tmp_path):
    with Transfer(lab, "c1"):
        lab.run("relay", "tutti", "epoch", "rotate")
    epoch = lab.status("relay")["epoch"]
    lab.command("kill", "dataplane")
    lab.command("start", "dataplane")
    settle(lab, 12, after=epoch)
    exchange(lab, tmp_path)


@pytest.mark.full
def test_a_jammer_is_convicted_by_frames_that_four_cores_hold(make_lab):
    lab = make_lab({"dataplane.lcores": 4}, idle=3)
    lab.command("jam", "c3", "--admit")
    assert lab.wait_for_verdict("relay", "c3")["kind"] == "proven"


@pytest.mark.full
def test_two_cores_and_ports_that_cannot(make_lab, tmp_path):
    lab = make_lab({"dataplane.lcores": 2, "channel.lan_mtu": 2000}, clients=2)
    exchange(lab, tmp_path)
    assert len(frames_by_core(lab)) == 2

    epoch = lab.status("relay")["epoch"]
    lab.command("stop", "dataplane")
    lab.run("switch", "ethtool", "-L", DATAPLANE_LAN.port, "tx", "1")
    lab.run("relay", "ethtool", "-L", DATAPLANE_LAN.interface, "rx", "1")
    lab.run("relay", "ip", "link", "set", DATAPLANE_LAN.interface, "mtu", "1500")
    lab.command("start", "dataplane", check=False)
    wait_for(lambda: "the MTU of lan1 is 1500" in lab.log("dataplane"), "the error", 60)
    wait_for(lambda: not lab.pid("dataplane"), "the data plane's end", 60)

    lab.run("relay", "ip", "link", "set", DATAPLANE_LAN.interface, "mtu", "2000")
    lab.command("start", "dataplane")
    settle(lab, 2, after=epoch)
    assert "only 1 of 2 cores poll" in lab.log("dataplane")
    exchange(lab, tmp_path)


@pytest.mark.full
def test_an_interface_that_the_kernel_keeps_is_polled_by_one_core(make_lab):
    lab = make_lab({"dataplane.lcores": 2}, clients=2, kernel="shared")
    assert "only 1 of 2 cores poll" in lab.log("dataplane")


@pytest.mark.full
def test_two_cores_poll_a_single_port(make_lab):
    lab = make_lab({"dataplane.lcores": 2}, clients=2, ports=1)
    wait_for(lambda: len(frames_by_core(lab)) == 2, "both cores' counters", 60)
