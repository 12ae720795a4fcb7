"""From `init node` to a signed directory on each node, and in a site's roster."""

import base64
import shlex
import socket

import pytest

SITE = """[roster]
expires = 30d
{}
[relays]
r = {} 10.0.0.1:7100 10.0.0.1:7101
[guards]
g = {} 10.0.0.2:7200
"""


@pytest.fixture
def authority(tutti):
    """A directory's authority and the one node that it lists, in the one folder."""
    key = tutti("init", "directory").strip()
    line = tutti("init", "node", "--authority", key, "--name", "oslo", "--wan", "lo")
    tutti(*shlex.split(line)[1:], "exit=yes", "policy=deny tcp port 25")
    tutti("directory", "sign")
    return key


def write_site(tutti, lines):
    (tutti.folder / "site").mkdir(exist_ok=True)
    for old in (tutti.folder / "site").glob("*.key"):
        old.unlink()
    keys = tutti("keygen", "site/r.key", "site/g.key", "site/a.key").split()
    tutti.write("site/roster.ini", SITE.format(lines, *keys))
    return "roster", "sign", "site/roster.ini", "--key", "site/a.key"


def findings(tutti, check, *options, status):
    done = tutti.run("doctor", *options, status=status)
    return "\n".join(line for line in done.stdout.splitlines() if line.split()[1] == check)


def test_init_gives_a_sound_config_and_a_directory_that_lists_it(tutti, authority):
    shown = tutti.json("directory", "show", "directory.signed", "--authority", authority)
    assert shown["nodes"] == tutti.json("node", "list")
    assert shown["nodes"] == [
        {
            "name": "oslo",
            "key": tutti("pubkey", "node.key").strip(),
            "address": "127.0.0.1:7300",
            "tree": "127.0.0.1:7301",
            "exit": True,
            "ipv6": False,
            "policy": "deny tcp any port 25",
        }
    ]
    canonical = tutti("config", "check", "node.conf")
    assert authority in canonical and "roster" not in canonical
    assert tutti("config", "check", tutti.write("again.conf", canonical)) == canonical
    other = shown["nodes"][0]["key"]
    refusal = tutti.error("directory", "show", "directory.signed", "--authority", other)
    assert "another authority" in refusal


def test_a_relay_may_be_a_node_too(tutti, authority):
    tutti("init", "relay", "--authority", authority, "--lan", "lo", "--wan", "lo")
    tutti.write("relay.conf", tutti.read("relay.conf") + "[node]\nvisitors = 9\n")
    canonical = tutti("config", "check", "relay.conf")
    assert "visitors = 9" in canonical and canonical.count("\nkey =") == 1
    assert tutti("config", "check", tutti.write("again.conf", canonical)) == canonical


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_edits_keep_every_other_line(tutti, authority, end):
    text = ("\ufeff" + tutti.read("directory.ini") + "# the last word").replace("\n", end)
    tutti.write("directory.ini", text)
    tutti("node", "add", "lima", tutti("keygen", "l").strip(), "192.0.2.2:7300")
    assert [node["name"] for node in tutti.json("node", "list")] == ["lima", "oslo"]
    tutti("node", "remove", "LIMA")
    assert (tutti.folder / "directory.ini").read_bytes() == (text + 2 * end).encode()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("add oslo {} 192.0.2.2:7300", "the same name"),
        ("add lima {} 127.0.0.1:7300", "the same address"),
        ("add lima {} 192.0.2.2", "lacks a port"),
        ("add lima {} 192.0.2.2:7300 exit", "expected SETTING=VALUE"),
        ("add lima {} 192.0.2.2:7300 exti=yes", 'the nearest is "exit"'),
        ("add lima {} 192.0.2.2:7300 ipv6=yes", "only an exit"),
        ("add lima nonsense 192.0.2.2:7300", "key"),
        ("remove oslo lima", "no node called lima"),
    ],
)
def test_a_bad_edit_changes_nothing(tutti, authority, words, cause):
    before = tutti.read("directory.ini")
    assert cause in tutti.error("node", *words.format(tutti("keygen", "l").strip()).split())
    assert tutti.read("directory.ini") == before


def test_only_a_newer_one_loads_and_signing_costs_no_other_file(tutti, authority):
    old = tutti.write("old", tutti.read("directory.signed"))
    tutti.write("new", tutti.read(old))
    assert tutti.json("directory", "sign", "--out", "new")["serial"] == 2
    assert tutti.json("directory", "load", "new")["serial"] == 2
    assert "higher serial" in tutti.error("directory", "load", old)
    tutti("directory", "sign", "--key", "node.key", "--out", old)
    assert "another authority" in tutti.error("directory", "load", old)
    assert "left as it is" in tutti.error("directory", "sign", "--out", "directory.ini")
    assert tutti.read("directory.signed") == tutti.read("new")


def test_a_first_directory_is_checked_too_and_replaces_no_other_file(tutti, authority):
    tutti("directory", "sign", "--out", "sound")
    tutti("directory", "sign", "--key", "node.key", "--out", "foreign")
    (tutti.folder / "directory.signed").unlink()
    assert "another authority" in tutti.error("directory", "load", "foreign")
    assert not (tutti.folder / "directory.signed").exists()
    tutti.write("directory.signed", "notes")
    assert "left as it is" in tutti.error("directory", "load", "sound")
    assert tutti.read("directory.signed") == "notes"


def test_an_expired_directory_is_taken_nowhere(tutti, authority, samples):
    begin, *_, end = tutti.read("directory.signed").splitlines()
    tutti.write("stale", "\n".join([begin, samples["expired_directory"], end, ""]))
    tutti.write("node.conf", tutti.read("node.conf").replace(authority, samples["authority"]))
    assert "expired" in tutti.error("directory", "load", "stale")
    assert "expired" in tutti.error(*write_site(tutti, "directory = ../stale"))
    tree = "group", "create", "tree", "g", "directory=stale", "--authority", samples["authority"]
    assert "expired" in tutti.error(*tree)


def test_a_running_node_is_asked_and_told(tutti, authority, mock_daemon):
    body = "".join(tutti.read("directory.signed").splitlines()[1:-1])
    node = mock_daemon("node", {"result": {"serial": 1}})
    tutti("directory", "load", "directory.signed")
    assert base64.b64decode(node.request["directory"]) == base64.b64decode(body)
    (tutti.folder / "node.sock").unlink()
    mock_daemon("client", {"result": {"directory": body}})
    assert tutti.json("directory", "show")["nodes"][0]["name"] == "oslo"


def test_a_node_follows_a_rotation_and_the_old_key_is_retired(tutti, authority):
    stolen = tutti.write("stolen", tutti.read("authority.key"))
    (tutti.folder / stolen).chmod(0o600)
    assert tutti.json("authority", "rotate", "--out", "new")["authority"] != authority
    tutti("directory", "load", "new")
    assert tutti.json("directory", "show", "directory.signed")["retired_keys"] == [authority]
    assert "retired" in tutti.error("directory", "sign", "--key", stolen)
    tutti("directory", "sign", "--key", stolen, "--out", "forged")
    assert "retired" in tutti.error("directory", "load", "forged")


def test_a_roster_holds_another_authoritys_directory_and_warns_of_its_end(tutti, authority):
    tutti.write("directory.ini", tutti.read("directory.ini").replace("180d", "2d"))
    assert "expires at" in tutti.json("directory", "sign")["warning"]
    signed = tutti.json(*write_site(tutti, "directory = ../directory.signed"))
    assert "tutti directory sign" in signed["directory"]["warning"]
    held = tutti.json("roster", "show", "roster.signed")["directory"]
    assert (held["authority"], held["serial"], held["nodes"]) == (authority, 2, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("directory = nowhere", "roster.ini:3: directory: "),
        ("directory = ../directory.ini", "signed directory"),
        ("boards = ../directory.signed", "roster.ini:3: boards: "),
    ],
)
def test_a_roster_takes_no_other_file(tutti, authority, line, cause):
    assert cause in tutti.error(*write_site(tutti, line))


def test_a_roster_names_its_boards(tutti):
    for name in "tips", "votes":
        body = base64.b64encode(bytes([1, 1, len(name)]) + name.encode()).decode()
        text = f"-----BEGIN TUTTI GROUP V1-----\n{body}\n-----END TUTTI GROUP V1-----\n"
        tutti.write(name, text)
    tutti(*write_site(tutti, "boards = ../tips, ../votes"))
    boards = tutti.json("roster", "show", "roster.signed")["boards"]
    assert [board["name"] for board in boards] == ["tips", "votes"]
    assert "two boards" in tutti.error(*write_site(tutti, "boards = ../tips ../tips"))


@pytest.mark.parametrize("role", ["node", "authority"])
def test_a_backup_restores_its_directory(tutti, authority, role):
    tutti.write("node.conf", tutti.read("node.conf").replace("[node]", "[node]\nstate = state"))
    (tutti.folder / "state").mkdir()
    tutti.write("state/directory", tutti.read("directory.signed"))
    files = [tutti.folder / row["file"] for row in tutti.json("backup", role, "saved")["files"]]
    before = {file: file.read_bytes() for file in files}
    own = {"node.conf", "directory"} if role == "node" else {"directory.ini"}
    assert {file.name for file in files} == {f"{role}.key", "directory.signed"} | own
    for file in files:
        file.unlink()
    tutti("restore", "saved")
    assert {file: file.read_bytes() for file in files} == before


def test_the_doctor_checks_a_nodes_listing(tutti, authority):
    def said():
        config = tutti.read("node.conf").replace("[node]", "[node]\nstate = state")
        broken = config.replace(
            "wan_port = lo", "wan_port = nil0"
        )  # so that it always exits with 1
        return findings(tutti, "directory", "--config", tutti.write("n.conf", broken), status=1)

    assert "as oslo, at 127.0.0.1:7300" in said() and "failed" not in said()
    tutti("node", "add", "lima", tutti("keygen", "l").strip(), "192.0.2.2:7300")
    tutti("node", "remove", "oslo")
    tutti("directory", "sign")
    assert "no node with this host's key" in said()
    (tutti.folder / "directory.signed").unlink()
    assert said().startswith("failed")


def test_the_doctor_tells_a_client_why_it_has_no_onion_paths(tutti, authority):
    def said(line, check):
        sign = write_site(tutti, line)
        tutti.write(sign[2], tutti.read(sign[2]).replace("10.0.0.1:7100", dialled))
        key = tutti.json(*sign)["authority"]
        config = f"key = node.key\nroster = roster.signed\nauthority = {key}\nstate = state\n"
        tutti.write("c.conf", f"[client]\n{config}uplink = lo\nexit = onion\n")
        return findings(tutti, check, "--config", "c.conf", status=1)

    with socket.create_server(("127.0.0.1", 0)) as relay:
        dialled = f"127.0.0.1:{relay.getsockname()[1]}"
        assert "the roster has none" in said("", "directory")
        assert "paths of 3 hops, with 1 nodes" in said("directory = ../directory.signed", "onion")
