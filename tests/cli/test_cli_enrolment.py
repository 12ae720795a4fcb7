"""From `init` to a signed roster on each host, with no key typed into a file."""

import shlex
import shutil

import pytest

SHEETS = {
    "bare": ("ada,{0}\nbo,{1}", "utf-8"),
    "excel": ("Name,Room,Public key\r\nada,1,{0}\r\n,,\r\n bo ,2,'{1}\r\n", "utf-8-sig"),
    "european": ('Schlüssel (key);Raum;Name\r\n{0};"Süd, 1;2";ada\r\n{1};;bo\r\n', "cp1252"),
    "unicode text": ('User name\tNote\tKEY\r\nada\t"ж\r\n""x"""\t{0}\r\nbo\t\t{1}\r\n', "utf-16"),
    "named separator": ("sep=|\nname|key\nada|{0}\nbo|{1}\n", "utf-8"),
    "old mac": ('"name","key"\r"ada","{0}"\r"bo","{1}"\r', "utf-8"),
    "titled": ("Staff, 2027\n\nUser,User key\nada,{0}\nbo,{1}\n", "utf-8"),
    "a row twice": ("ada,{0}\n" * 2 + "bo,{1}\n", "utf-8"),
}


@pytest.fixture
def authority(tutti):
    """A site with a relay, a guard and one client, all set up in the one folder."""
    key = tutti("init", "authority", "--resolver", "192.0.2.53").strip()
    for role, *options in [
        ("relay", "--lan", "lo", "--wan", "lo"),
        ("guard", "--address", "2001:db8::7"),
        ("client", "--lan", "lo"),
    ]:
        line = tutti("init", role, "--authority", key, "--name", f"the-{role}", *options)
        tutti(*shlex.split(line)[1:])
    return key


def members(tutti):
    return {m["name"]: m["key"] for m in tutti.json("member", "list") if m["role"] == "member"}


def test_init_gives_sound_configs_and_a_roster_that_signs(tutti, authority):
    assert tutti.json("roster", "sign")["serial"] == 1
    roster = tutti("roster", "show", "roster.signed", "--authority", authority)
    assert "127.0.0.1:7101" in roster and "[2001:db8::7]:7200" in roster
    for role in ("relay", "guard", "client"):
        assert authority in tutti("config", "check", f"{role}.conf")
        assert tutti("pubkey", f"{role}.key").strip() in roster
        assert (tutti.folder / f"{role}.key").stat().st_mode & 0o777 == 0o600


def test_init_again_changes_nothing(tutti, authority):
    before = {file: file.read_bytes() for file in tutti.folder.iterdir()}
    again = tutti.json("init", "client", "--authority", authority, "--lan", "lo", "--name", "a")
    assert again["key"] == members(tutti)["the-client"]
    other = tutti("pubkey", "guard.key").strip()
    assert "already exists" in tutti.error("init", "client", "--authority", other, "--lan", "lo")
    assert "already exists" in tutti.error("init", "authority", "--resolver", "192.0.2.1")
    assert "no interface" in tutti.error("init", "client", "--authority", other, "--lan", "nil0")
    assert {file: file.read_bytes() for file in tutti.folder.iterdir()} == before


def test_each_signing_takes_the_next_serial_and_loads_without_a_daemon(tutti, authority):
    tutti("roster", "sign", "--out", "new")
    tutti.write("old", tutti.read("new"))
    assert tutti.json("roster", "sign", "--out", "new")["serial"] == 2
    assert tutti.json("roster", "load", "new")["serial"] == 2
    assert "serial" in tutti.error("roster", "load", "old")
    tutti("roster", "sign", "--key", "guard.key", "--out", "old")
    assert "another authority" in tutti.error("roster", "load", "old")
    assert tutti.read("roster.signed") == tutti.read("new")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_edits_keep_every_other_line(tutti, authority, end):
    ada, bo = tutti("keygen", "a", "b").split()
    text = "\ufeff" + tutti.read("roster.ini") + "\n[Channel calls] ; why\nport = 7102\n"
    text = (text + "Members = the-client # why not").replace("\n", end)
    tutti.write("roster.ini", text)
    tutti("member", "add", "ada", ada)
    tutti("member", "add", "bo", bo)
    assert tutti.json("member", "add", "bo", bo) == {"added": 0}
    assert list(members(tutti)) == ["the-client", "ada", "bo"]
    tutti("member", "remove", "ADA", "bo")
    assert (tutti.folder / "roster.ini").read_bytes() == text.encode()

    tutti("member", "add", "ada", ada)
    assert "last member of the channel" in tutti.error("member", "remove", "the-client")
    tutti.write("roster.ini", tutti.read("roster.ini").replace("t #", "t, ada #"))
    tutti("member", "remove", "the-client")
    assert "members = ada # why not" in tutti.read("roster.ini")
    assert tutti.json("roster", "sign")["members"] == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("add the-client {new}", "with another key"),
        ("add ada {known}", "belongs to the-client"),
        ("add the-client {known} --guard 192.0.2.1:1", "another role or address"),
        ("add ada AAAA", "not a public key"),
        ("add a=b {new}", "bad name"),
        ("add ada {new} --guard 192.0.2.1", "port"),
        ("remove the-client ada", "nobody called ada"),
        ("add ada {new} --source none", "none: cannot read"),
    ],
)
def test_a_bad_edit_changes_nothing(tutti, authority, args, cause):
    before = tutti.read("roster.ini")
    args = args.format(new=tutti("keygen", "a").strip(), known=members(tutti)["the-client"])
    assert cause in tutti.error("member", *args.split())
    assert tutti.read("roster.ini") == before


@pytest.mark.parametrize("shape", SHEETS)
def test_import_reads_what_spreadsheets_save(tutti, authority, shape):
    keys, (text, encoding) = tutti("keygen", "a", "b").split(), SHEETS[shape]
    before = members(tutti)
    tutti.write("staff.csv", text.format(*keys), encoding)
    assert tutti.json("member", "import", "staff.csv") == {"added": 2}
    assert tutti.json("member", "import", "staff.csv") == {"added": 0}
    assert members(tutti) == before | dict(zip(["ada", "bo"], keys, strict=True))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("\nBo Peep,{1}", 's:4: bad name "Bo Peep"'),
        ("bo,", "s:3: bo: not a public key"),
        ("bo,#NAME?", "s:3: bo: the spreadsheet took the key for a formula"),
        ("bo,{0}", "s:3: the key of bo belongs to ada"),
        ("ADA,{1}", "s:3: ada is there with another key"),
        ('bo,"{1}', "s:3: a quotation mark"),
    ],
)
def test_import_takes_every_row_or_none(tutti, authority, rows, cause):
    before = tutti.read("roster.ini")
    tutti.write("s", ("name,key\nada,{0}\n" + rows).format(*tutti("keygen", "a", "b").split()))
    assert cause in tutti.error("member", "import", "s")
    assert tutti.read("roster.ini") == before


def files_of(tutti):
    return {file.name: file.read_bytes() for file in tutti.folder.iterdir() if file.is_file()}


def test_the_first_key_vouches_for_later_ones(tutti, authority):
    tutti("roster", "sign")
    keys = [authority] + [tutti.json("authority", "rotate")["authority"] for _ in range(2)]
    assert tutti("pubkey", "authority.key").strip() == keys[2]
    assert tutti.json("roster", "sign")["serial"] == 4
    for key in keys:
        shown = tutti.json("roster", "show", "roster.signed", "--authority", key)
        assert [*shown["retired_keys"], shown["authority"]] == keys

    (tutti.folder / "authority.key.handovers").unlink()
    assert "handovers is missing" in tutti.error("roster", "sign")


def test_a_rotation_that_fails_or_is_cut_short_keeps_the_old_key(tutti, authority):
    before = files_of(tutti)
    assert "not a signed roster" in tutti.error("authority", "rotate", "--out", "roster.ini")
    assert files_of(tutti) == before

    tutti("authority", "rotate")
    (tutti.folder / "authority.key").write_bytes(before["authority.key"])
    assert "is retired" in tutti.error("roster", "sign")
    (tutti.folder / "roster.signed").unlink()
    assert tutti.json("roster", "sign")["authority"] == authority
    tutti("authority", "rotate")
    assert tutti.json("roster", "show", "roster.signed")["retired_keys"] == [authority]


def test_a_roster_near_its_end_comes_with_a_warning(tutti, authority):
    assert "warning" not in tutti.json("roster", "sign")
    tutti.write("roster.ini", tutti.read("roster.ini").replace("180d", "13d"))
    tutti("roster", "sign")
    assert "all traffic stops" in tutti("roster", "show", "roster.signed")


@pytest.mark.parametrize("name", ["\x1b[2J", 'a"b', "a\\b", "a\u202eb", "a{b}", "a\nb"])
def test_a_name_is_plain_text_or_refused(tutti, authority, name):
    error = tutti.error("member", "add", name, tutti("keygen", "new.key").strip())
    assert error.isascii() and error.removesuffix("\n").isprintable()


def test_an_authority_comes_back_from_its_backup(tutti, authority):
    tutti("authority", "rotate")
    assert "secret key" in tutti("backup", "authority", "saved")
    before = files_of(tutti)
    assert "already exists" in tutti.error("backup", "authority", "saved")
    tutti("restore", "saved")
    for name in "authority.key", "authority.key.handovers", "roster.ini", "roster.signed":
        (tutti.folder / name).unlink()
    tutti("restore", "saved")
    assert files_of(tutti) == before
    for name in "saved", "authority.key":
        assert (tutti.folder / name).stat().st_mode & 0o777 == 0o600

    tutti("roster", "sign")
    (tutti.folder / "roster.ini").unlink()
    before = files_of(tutti)
    assert "roster.signed differs" in tutti.error("restore", "saved")
    assert files_of(tutti) == before


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("client", ["services/80.key", "services/80.published", "services/65535.published"]),
        ("relay", ["board-0123456789abcdef"]),
    ],
)
def test_a_backup_carries_services_and_boards(tutti, authority, role, names):
    config = tutti.read(f"{role}.conf")
    tutti.write(f"{role}.conf", config.replace(f"[{role}]", f"[{role}]\nstate = state"))
    state = tutti.folder / "state"
    (state / "services").mkdir(parents=True)
    for name in [*names, "setups", "services/.tutti-draft"]:
        tutti("keygen", state / name)
    before = {state / name: (state / name).read_bytes() for name in names}
    tutti("backup", role, "saved")

    shutil.rmtree(state)
    assert names[0] in tutti("restore", "saved")
    (state / "control.db").unlink(missing_ok=role != "relay")
    assert {file: file.read_bytes() for file in state.rglob("*") if file.is_file()} == before
    assert not [path for path in [state, *state.rglob("*")] if path.stat().st_mode & 0o077]

    (tutti.folder / f"{role}.key").unlink()
    (state / names[0]).write_text("newer")
    assert f"{names[0]} differs" in tutti.error("restore", "saved")
    assert not (tutti.folder / f"{role}.key").exists()


def test_a_bad_backup_is_refused(tutti, authority):
    assert "the role is" in tutti.error("backup", "all", "saved")
    tutti("backup", "authority", "saved")
    file = tutti.folder / "saved"
    good = file.read_bytes()
    for bad, cause in [
        (b"", "not a backup"),
        (good[:-1], "damaged"),
        (good.replace(b"180d", b"181d"), "damaged"),
        (good.replace(b"backup\n\1", b"backup\n\2"), "version 2"),
    ]:
        file.write_bytes(bad)
        assert cause in tutti.error("restore", "saved")


@pytest.mark.parametrize("text", ["Room,Key\n12,{0}\n", "ada,AAAA\nbo,{0}\n"])
def test_import_guesses_no_column_and_skips_no_member(tutti, authority, text):
    tutti.write("s", text.format(tutti("keygen", "a").strip()))
    assert "s:1: no row has the headings" in tutti.error("member", "import", "s")
