"""The running epoch's transcript convinces someone who has no daemon, unless it was changed."""

import base64

import pytest


@pytest.fixture(scope="module")
def transcript(lab):
    return lab.run("relay", "tutti", "epoch", "export").stdout


def verify(lab, folder, text):
    (folder / "transcript").write_text(text)
    return lab.run("wan", "tutti", "epoch", "verify", folder / "transcript", check=False)


def test_an_exported_transcript_verifies(lab, transcript, tmp_path):
    done = verify(lab, tmp_path, transcript)
    assert done.returncode == 0, done.stderr
    assert lab.status("relay")["epoch_id"] in done.stdout


def test_a_change_anywhere_fails(lab, transcript, tmp_path):
    begin, *body, end = transcript.splitlines()
    content = base64.b64decode("".join(body))

    def armour(data):
        text = base64.b64encode(data).decode()
        return "\n".join([begin, *(text[i : i + 64] for i in range(0, len(text), 64)), end, ""])

    assert verify(lab, tmp_path, armour(content)).returncode == 0
    for place in range(0, len(content), len(content) // 24):
        changed = bytearray(content)
        changed[place] ^= 1
        done = verify(lab, tmp_path, armour(changed))
        assert (done.returncode, bool(done.stderr)) == (1, True), f"byte {place}"
    assert verify(lab, tmp_path, armour(content[:-1])).returncode == 1
