"""Uplinks of other kinds: with many queues, with no native XDP, with none at all, and unplugged."""

import pytest

from lab.probe import host
from lab.probe.traffic import Transfer
from lab.system import wait_for
from lab.topology import CONTROL_LAN

pytestmark = pytest.mark.full
LAB = {"settings": {"c3.xdp": "off"}}


def carries_traffic(lab, client, receive):
    lab.wait_for_status(client, state="running", receive=receive)
    assert f"by {receive}" in lab.log(client)
    with Transfer(lab, client):
        pass


def past_xdp(lab, client):
    return lab.status(client)["counters"]["log_past_xdp"]


def new_uplink(lab, client, make):
    """The interface that the script `make` names eth0 takes the old one's place for good."""
    link = lab.info["hosts"][client]
    host.shell(lab, client, "ip address flush eth0; ip link set eth0 down name old0")
    wait_for(lambda: "is missing" in lab.status(client)["held"], "the uplink to be missed")
    host.shell(
        lab,
        client,
        f"""{make}
        ip address add {link["ipv4"]}/24 broadcast + dev eth0; ip link set eth0 up
        ip route add default via {CONTROL_LAN.ipv4}""",
    )


def test_plain_sockets_hear_the_log_behind_the_same_filter(lab):
    carries_traffic(lab, "c3", "plain sockets")
    assert "xdp" not in host.shell(lab, "c3", "ip link show eth0")
    before = lab.status("c3")["counters"]["drop_uplink_in_ipv4"]
    host.whisper(lab, "switch", lab.info["hosts"]["c3"]["ipv4"], "a probe")
    wait_for(lambda: lab.status("c3")["counters"]["drop_uplink_in_ipv4"] > before, "the drop")


def test_another_programs_xdp_is_left_in_place(lab, tmp_path):
    source = '__attribute__((section("xdp"))) int other(void *frame) { return 2; }'
    compile = "clang", "-O2", "-target", "bpf", "-xc", "-c", "-o", tmp_path / "other.o", "-"
    lab.run("c2", *compile, stdin=source)
    lab.tutti("c2", "down")
    host.shell(lab, "c2", f"ip link set eth0 xdp object {tmp_path}/other.o section xdp")
    lab.tutti("c2", "up")
    carries_traffic(lab, "c2", "plain sockets")
    lab.tutti("c2", "down")
    assert "name other" in host.shell(lab, "c2", "ip link show eth0; ip link set eth0 xdp off")
    lab.tutti("c2", "up")


def test_a_driver_with_no_xdp_gets_generic_xdp(lab):
    carries_traffic(lab, "c2", "native XDP")
    macvlan = """ip link set old0 address 02:00:00:00:09:09 arp off up
        ip link add eth0 link old0 address 02:00:00:00:01:06 type macvlan"""
    new_uplink(lab, "c2", macvlan)
    carries_traffic(lab, "c2", "generic XDP")
    before = past_xdp(lab, "c2")
    carries_traffic(lab, "c2", "generic XDP")
    assert past_xdp(lab, "c2") == before


def test_every_queue_is_heard_also_one_that_is_added(lab):
    with host.plugged_in(lab, "c1", "nic0", "numtxqueues 4 numrxqueues 4") as port:
        host.shell(lab, "switch", f"ethtool -L {port} rx 2 tx 2")
        make = "ethtool -L nic0 rx 2 tx 2; ip link set nic0 address 02:00:00:00:01:05 name eth0"
        new_uplink(lab, "c1", make)
        lab.wait_for_status("c1", xdp_queues=2)
        carries_traffic(lab, "c1", "native XDP")
        host.shell(lab, "c1", "ethtool -L eth0 rx 4")
        host.shell(lab, "switch", f"ethtool -L {port} tx 4")
        lab.wait_for_status("c1", xdp_queues=4)
        before = past_xdp(lab, "c1")
        for queue in range(4):
            with host.steered(lab, port, queue):
                carries_traffic(lab, "c1", "native XDP")
        assert past_xdp(lab, "c1") == before
        counts = host.shell(lab, "c1", "ethtool -S eth0 | grep 'rx_queue_._xdp_redirect'")
        assert [int(line.split()[-1]) > 0 for line in counts.splitlines()] == [True] * 4

        # The kernel keeps a queue that has a socket.
        lab.tutti("c1", "down")
        host.shell(lab, "switch", f"ethtool -L {port} tx 1")
        host.shell(lab, "c1", "ethtool -L eth0 rx 1")
        lab.tutti("c1", "up")
        lab.wait_for_status("c1", state="running", xdp_queues=1)
