"""What a backup must hold, and what it must refuse, for a restore to be of use."""

import sqlite3
import time
from contextlib import closing

import pytest


@pytest.fixture
def relay(tutti):
    """A relay that has never run."""
    key = tutti("init", "authority", "--resolver", "192.0.2.53").strip()
    tutti("init", "relay", "--authority", key, "--lan", "lo", "--wan", "lo")
    config = tutti.read("relay.conf")
    tutti.write("relay.conf", config.replace("[relay]", "[relay]\nstate = state"))


def test_a_relay_saved_before_it_ran_repeats_no_epoch_number(tutti, relay):
    tutti("backup", "relay", "saved")
    began = int(time.time()) - 1
    tutti("restore", "saved")
    records = tutti.folder / "state/control.db"
    with closing(sqlite3.connect(records)) as sql:
        assert sql.execute("SELECT sequence FROM relay").fetchone()[0] >= 1000 * began

    records.write_text("newer")
    (tutti.folder / "relay.key").unlink()
    tutti("restore", "saved")
    assert records.read_text() == "newer"


@pytest.mark.parametrize("role", ["authority", "relay"])
def test_a_damaged_key_is_not_saved(tutti, relay, role):
    lines = tutti.read(f"{role}.key").splitlines(keepends=True)
    lines[1] = ("B" if lines[1][0] == "A" else "A") + lines[1][1:]
    tutti.write(f"{role}.key", "".join(lines))
    assert "secret key is damaged" in tutti.error("backup", role, "saved")
    assert not (tutti.folder / "saved").exists()


def test_a_restored_authority_signs_its_boards(tutti, relay):
    for name, *options in [
        ("r", "--relay", "192.0.2.1:7100,192.0.2.1:7101"),
        ("g", "--guard", "192.0.2.2:7200"),
        *"abc",
    ]:
        tutti("member", "add", name, tutti("keygen", name).strip(), *options)
    board = "tips-for-the-works-council-2027.group"
    tutti("group", "create", "board", board, "--source", "roster.ini")
    tutti("backup", "authority", "saved")
    for file in tutti.folder.iterdir():
        if file.name != "saved":
            file.unlink()
    tutti("restore", "saved")
    assert tutti.json("roster", "sign")["serial"] == 1
