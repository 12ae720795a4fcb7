"""Files of format version 1, as a lab made them. They never change, and must always open.

Rosters and directories expire, and the secret keys protect nothing. tests/unit/common/test_stored.c
reads the state files in the backups.
"""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "version1"
CASES = {
    "roster.signed": ("roster show", {"serial": 2}),
    "directory.signed": ("directory show", {"serial": 1}),
    "transcript": ("epoch verify", {"verified": True, "epoch": 2, "members": 3}),
    "evidence": ("blame verify", {"verified": True, "culprit": "c3", "kind": "proven"}),
    "board.group": ("group show", {"id": "a4d82ac8d517cf0e", "construction": "hashing"}),
    "tree.group": ("group show", {"id": "b0223a71d6df7c0a", "access": "open"}),
    "circle.group": ("group show", {"id": "eb1f87d19ac9c1c5", "min_anonymity": 3}),
}
SERVICES = ["services/8080.key", "services/8080.published"]
HOSTS = {
    "relay": ("relay", "5hbdg7vB8c/o", "roster", ["control.db", "board-3c8973e7c6acb9ee"]),
    "guard": ("g1", "iuZOuMx9fWgj", "roster", []),
    "client": ("c1", "eZ04LVJ9VFXZ", "roster", ["client.db", "guards", *SERVICES]),
    "node": ("n1", "M8trRNE431Bz", "directory", []),
}
RETIRED_AUTHORITY = "oUtEQZTpYBnJD1i3UCtUjxsEO9H/YJyYUsnOy+IU75o="


@pytest.mark.parametrize("name", CASES)
def test_it_still_opens(tutti, name):
    command, wanted = CASES[name]
    shown = tutti.json(*command.split(), FOLDER / name)
    assert shown | wanted == shown


def restore(tutti, role):
    copy = tutti.folder / "saved"
    copy.touch(0o600)
    copy.write_bytes((FOLDER / f"{role}.backup").read_bytes())
    assert tutti.json("restore", "saved")["role"] == role
    copy.unlink()
    return {str(p.relative_to(tutti.folder)) for p in tutti.folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("role", HOSTS)
def test_a_host_is_still_restored(tutti, role):
    name, key, kind, state = HOSTS[role]
    wanted = {f"{name}.key", f"{role}.conf", f"{kind}.signed"}
    assert restore(tutti, role) == wanted | {f"state/{file}" for file in [kind, *state]}
    tutti("config", "check", f"{role}.conf")
    assert tutti("pubkey", f"{name}.key").startswith(key)
    assert key in tutti(kind, "show", f"state/{kind}")


def test_a_restored_authority_still_signs(tutti):
    assert "authority.key.handovers" in restore(tutti, "authority")
    assert tutti.json("directory", "sign")["serial"] == 3
    assert tutti.json("roster", "sign")["serial"] == 5
    tutti("roster", "show", "roster.signed", "--authority", RETIRED_AUTHORITY)
