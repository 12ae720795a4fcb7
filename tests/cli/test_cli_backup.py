"""What a backup must hold, and what it must refuse, for a restore to be of use."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

NOBODY = 65534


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


@pytest.fixture
def client(tutti):
    """The state folder of a client that runs as another user, beside a folder of root's."""
    if os.geteuid():
        pytest.skip("only root has rights to lend")
    key = tutti("init", "authority", "--resolver", "192.0.2.53").strip()
    tutti("init", "client", "--authority", key)
    config = tutti.read("client.conf")
    tutti.write("client.conf", config.replace("[client]", "[client]\nstate = state"))
    tutti.folder.chmod(0o755)
    (tutti.folder / "private").mkdir()
    (tutti.folder / "private").chmod(0o775)
    state = tutti.folder / "state"
    (state / "services").mkdir(parents=True)
    (state / "services/80.key").write_text("a key")
    for path in state, state / "services":
        os.chown(path, NOBODY, NOBODY)
    return state


@pytest.mark.parametrize("name", ["services/81.key", "client.db"])
def test_a_link_in_the_state_folder_reads_none_of_roots_files(tutti, client, name):
    secret = tutti.folder / "private/secret"
    with closing(sqlite3.connect(secret)) as sql:
        sql.execute("CREATE TABLE secrets (text)")
    secret.chmod(0o660)
    (client / name).symlink_to(secret)
    refusal = tutti.error("backup", "client", "saved")
    assert f"as user {NOBODY}" in refusal and name in refusal
    assert not (tutti.folder / "saved").exists()


def test_a_link_in_the_state_folder_writes_in_none_of_roots_folders(tutti, client):
    tutti("backup", "client", "saved")
    shutil.rmtree(client / "services")
    (client / "services").symlink_to(tutti.folder / "private")
    assert "Permission denied" in tutti.error("restore", "saved")
    assert not list((tutti.folder / "private").iterdir())

    (client / "services").unlink()
    (tutti.folder / "client.key").unlink()
    tutti("restore", "saved")
    assert (client / "services/80.key").stat().st_uid == NOBODY
    assert (tutti.folder / "client.key").stat().st_uid == 0
