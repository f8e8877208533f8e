"""A write that fails loses nothing."""

import os
import subprocess
import sys

import pytest
from mixlens.analysis.core.files import Folder
from mixlens.em import InputError


def test_an_interrupted_write_leaves_the_earlier_result(tmp_path):
    def interrupt(path):
        raise KeyboardInterrupt

    def contents():
        return {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}

    Folder(tmp_path).write({name: lambda path: path.write_text("old") for name in "ab"})
    with pytest.raises(KeyboardInterrupt):
        Folder(tmp_path).write({"a": lambda path: path.write_text("new"), "b": interrupt})
    assert contents() == {"a": "old", "b": "old"}
    Folder(tmp_path).write({"a": lambda path: path.write_text("new")}, outdated=["b"])
    assert contents() == {"a": "new"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def fit(text, names):
    return {name: lambda path: path.write_text(text) for name in names}


@pytest.mark.parametrize("step", range(7))
@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
def test_no_moment_mixes_two_fits_and_a_failure_restores_the_first(
    step, error, tmp_path, monkeypatch
):
    Folder(tmp_path).write(fit("old", "abcd"))
    replace, seen = os.replace, []

    def failing(source, target):
        seen.append(contents(tmp_path))  # what a kill would leave
        if len(seen) == step + 1:
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(InputError if error is PermissionError else error):
        Folder(tmp_path).write(fit("new", "abe"), outdated="cd")
    assert contents(tmp_path) == dict.fromkeys("abcd", "old")
    Folder(tmp_path).write(fit("new", "abe"), outdated="cd")
    assert contents(tmp_path) == dict.fromkeys("abe", "new")
    assert all("a" in files and len(set(files.values())) == 1 for files in seen)


def test_the_drafts_of_a_killed_process_are_cleared(tmp_path):
    script = (
        "import os, sys; from mixlens.analysis.core.files import Folder;"
        "Folder(sys.argv[1]).write({'a': lambda path: path.touch() or os._exit(9)})"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path])
    assert list(tmp_path.glob(".mixlens-*"))
    Folder(tmp_path).write(fit("new", "b"))
    assert {path.name for path in tmp_path.iterdir()} == {"b", ".mixlens.json"}


def test_two_writers_cannot_share_a_folder(tmp_path):
    def meanwhile(path):
        with pytest.raises(InputError, match="Another process"):
            Folder(tmp_path).write(fit("second", "ab"))
        path.write_text("first")

    Folder(tmp_path).write({"a": meanwhile})
    assert contents(tmp_path) == {"a": "first"}


def test_an_edited_file_of_the_old_fit_is_neither_removed_nor_left_among_new_ones(tmp_path):
    Folder(tmp_path).write(fit("old", "ab"))
    (tmp_path / "b").write_text("edited")
    with pytest.raises(InputError, match="b exists"):
        Folder(tmp_path).write(fit("new", "a"), outdated="b")
    assert contents(tmp_path) == {"a": "old", "b": "edited"}
