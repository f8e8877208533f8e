"""A write that fails loses nothing."""

import pytest
from mixlens.analysis.core.files import Folder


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
