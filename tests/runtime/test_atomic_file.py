import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from captioner.runtime import files
from captioner.runtime.files import atomic_file, check_writable, remove_leftovers


@pytest.mark.skipif(os.name != "posix", reason="needs links and owners")
def test_a_link_stays_and_its_file_keeps_owner_and_mode_but_not_its_time(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    real.chmod(0o640)
    os.utime(real, (0, 0))
    if os.geteuid() == 0:
        os.chown(real, 1234, 5678)
    link.symlink_to(real)
    before = real.stat()
    with atomic_file(link) as temporary:
        temporary.write_text("new")
    after = real.stat()
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert after.st_mtime > 0


def test_only_this_files_leftovers_are_removed(tmp_path):
    killed, busy = atomic_file(tmp_path / "a.txt"), atomic_file(tmp_path / "b.txt")
    others = [busy.__enter__(), tmp_path / ".mine.tmp"]
    for path in (killed.__enter__(), *others):
        path.touch()
    remove_leftovers(tmp_path / "a.txt")
    assert sorted(tmp_path.iterdir()) == sorted(others)


def test_windows_is_asked_once_whether_a_folder_can_be_written(tmp_path, monkeypatch):
    def refuse(path, **_):
        attempts.append(path)
        raise PermissionError

    attempts = []
    monkeypatch.setattr(files, "os", SimpleNamespace(name="nt", fsencode=os.fsencode))
    check_writable(tmp_path)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(PermissionError):
        check_writable(tmp_path)
    assert len(attempts) == 1
