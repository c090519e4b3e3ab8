import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from captioner.runtime import files
from captioner.runtime.files import atomic_folder, whole_folder

OURS = ("config", "weights")

# Each fork replaces a folder of its own, and is killed one line of files.py later than the fork before it.
KILLED_AT_EACH_LINE = """
import itertools, os, signal, sys
from pathlib import Path
from captioner.runtime import files

if sys.argv[2] == "two renames":
    files._exchange = lambda *_: False
os.fsync = lambda _: None
for last in itertools.count():
    folder = Path(sys.argv[1], str(last), "model")
    folder.mkdir(parents=True)
    for name in "config", "weights", "LICENSE":
        (folder / name).write_text("old")
    if not os.fork():
        lines = itertools.count()
        def trace(frame, event, _):
            if frame.f_code.co_filename == files.__file__:
                if next(lines) == last:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace
        sys.settrace(trace)
        with files.atomic_folder(folder, ("config", "weights")) as temporary:
            for name in "config", "weights":
                (temporary / name).write_text("new")
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def write(folder, text, ours=OURS):
    with atomic_folder(folder, ours) as temporary:
        for name in OURS:
            (temporary / name).write_text(text)


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.parametrize("way", ["as the system can", "two renames"])
def test_a_kill_at_any_line_leaves_a_whole_folder_and_loses_no_file_of_the_users(tmp_path, monkeypatch, way):
    command = [sys.executable, "-c", KILLED_AT_EACH_LINE, tmp_path, way]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=120)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    folders = [place / "model" for place in tmp_path.iterdir()]
    assert way != "two renames" or not all(folder.exists() for folder in folders)
    found = {tuple((whole_folder(folder) / name).read_text() for name in OURS) for folder in folders}
    assert found == {("old", "old"), ("new", "new")}
    for folder in folders:
        write(folder, "next")
        assert content(folder) == {"config": "next", "weights": "next", "LICENSE": "old"}
        assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.skipif(os.name != "posix", reason="folders can be synced only there")
def test_all_is_on_the_disk_before_it_gets_its_name_and_the_name_after(tmp_path, monkeypatch):
    folder, synced = tmp_path / "model", {}
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.update({os.fstat(descriptor).st_ino: folder.exists()}))
    write(folder, "new")
    assert synced == {path.stat().st_ino: path == tmp_path for path in (tmp_path, folder, *folder.iterdir())}


def test_a_failed_second_rename_puts_the_old_folder_back(tmp_path, monkeypatch):
    def rename(self, target, rename=Path.rename):
        if content(self)["config"] == "new":
            raise PermissionError
        return rename(self, target)

    write(tmp_path / "model", "old")
    monkeypatch.setattr(files, "_exchange", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(PermissionError):
        write(tmp_path / "model", "new")
    assert content(tmp_path / "model") == dict.fromkeys(OURS, "old") and len(list(tmp_path.iterdir())) == 1


def test_without_a_list_of_ours_all_is_replaced_but_never_a_file(tmp_path):
    write(tmp_path / "model", "old")
    (tmp_path / "model" / "stale").touch()
    write(tmp_path / "model", "new", ours=None)
    assert content(tmp_path / "model") == dict.fromkeys(OURS, "new")
    with pytest.raises(NotADirectoryError):
        write(tmp_path / "model" / "config", "newer")
    assert content(tmp_path / "model") == dict.fromkeys(OURS, "new")
