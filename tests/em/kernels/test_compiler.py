"""Linking and caching, on tiny kernels. What concerns the cache needs a process for each run."""

import json
import os
import subprocess
import sys

import pytest
from mixlens.em.kernels.compiler import kernel, routine


@routine
def _checked(x: float) -> float:
    if x < 0.0:
        raise ValueError("negative")
    return 2.0 * x


@routine
def _passing_on(x: float) -> float:
    return _checked(x) + 1.0


@kernel
def _calling(x):
    return _passing_on(x)


def test_an_exception_in_a_routine_reaches_python_through_other_routines():
    assert _calling(3.0) == 7.0
    with pytest.raises(ValueError, match="negative"):
        _calling(-1.0)


def run(folder, script, *arguments, **environment):
    """What the script prints, as JSON. It is rewritten only if new, so that its cache holds."""
    path = folder / "script.py"
    if not path.exists():
        path.write_text(script)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), **environment}
    command = [sys.executable, "-B", path, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=environment))


LEAF = """
from typing import NamedTuple
import numpy as np
from mixlens.em.kernels.compiler import inner, routine

class Settings(NamedTuple):
    value: int

NUMBER, SETTINGS, NUMPY_NUMBER, ARRAY = {0}, Settings({0}), np.int64({0}), np.array([{0}])

@inner
def inlined():
    return {0}

@routine
def linked() -> int:
    return {0}
"""
MIDDLE = """
from mixlens.em.kernels.compiler import routine
from package.leaf import NUMBER

@routine
def relay() -> int:
    return NUMBER
"""
WAYS_TO_REACH = {
    "inner_by_name": "own_inlined()",
    "routine_by_name": "own_linked()",
    "inner_through_module": "leaf.inlined()",
    "routine_through_module": "leaf.linked()",
    "inner_through_package": "package.leaf.inlined()",
    "constant_by_name": "OWN_NUMBER",
    "constant_through_module": "leaf.NUMBER",
    "constant_in_a_routine": "relay()",
    "field_of_settings": "SETTINGS.value",
    "numpy_constant": "NUMPY_NUMBER",
    "array_constant": "ARRAY[0]",
}
CALLERS = """
import json
import package.leaf
from middle import relay
from mixlens.em.kernels.compiler import is_compiled, kernel
from package import leaf
from package.leaf import ARRAY, NUMPY_NUMBER, SETTINGS
# Under other names, so that `leaf.f` cannot be found by way of a global called `f`.
from package.leaf import NUMBER as OWN_NUMBER, inlined as own_inlined, linked as own_linked

found = {}

def record(compiled):
    ready = is_compiled(compiled)
    value = compiled()
    cached = bool(compiled.stats.cache_hits)
    found[compiled.__name__] = {"value": value, "ready": ready, "cached": cached}
"""
CALLERS += "".join(
    f"@record\n@kernel\ndef {name}():\n    return {expression}\n"
    for name, expression in {**WAYS_TO_REACH, "unrelated": "5"}.items()
)
CALLERS += "print(json.dumps(found))"


@pytest.fixture(scope="module")
def before_and_after_an_edit(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("edited"), []
    (folder / "package").mkdir()
    (folder / "middle.py").write_text(MIDDLE)
    for value in (1, 22):
        (folder / "package" / "leaf.py").write_text(LEAF.format(value))
        runs.append(run(folder, CALLERS))
    return runs


@pytest.mark.parametrize("way", WAYS_TO_REACH)
def test_cached_kernels_notice_a_change_in_another_file(before_and_after_an_edit, way):
    assert [found[way]["value"] for found in before_and_after_an_edit] == [1, 22]


def test_a_kernel_that_the_change_does_not_reach_stays_cached(before_and_after_an_edit):
    before, after = (found["unrelated"] for found in before_and_after_an_edit)
    assert not before["cached"] and not before["ready"]
    assert after["cached"] and after["ready"]


COUNT_LANES = """
import sys
from llvmlite import binding
binding.get_host_cpu_features = lambda: binding.targets.FeatureMap(avx512f=sys.argv[1] == "wide")

from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.simd import splat, total

@kernel
def lanes():
    return total(splat(1.0))

print(lanes())
"""


def test_a_portable_cache_is_not_shared_between_vector_widths(tmp_path):
    found = [
        run(tmp_path, COUNT_LANES, cpu, NUMBA_CPU_NAME="generic") for cpu in ("wide", "narrow")
    ]
    assert found == [32, 16]


# File modes do not bind root, so the trial write by which numba chooses a folder is refused.
NOTHING_WRITABLE = """
import tempfile

def refuse(*arguments, **settings):
    raise PermissionError(13, "Permission denied")

tempfile.TemporaryFile = refuse
import numpy as np
from mixlens.em import EMMixture
"""
TINY_KERNEL = """
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.linalg import copy

@kernel
def copied(source, target):
    copy(source, target)
    return target[1]

print(copied(np.array([1.0, 2.0]), np.zeros(2)))
"""
WHOLE_FIT = """
X = [[1.0], [1.2], [0.9], [1.4], [9.0], [9.3], [8.8], [9.5]]
print(EMMixture(2, random_state=0).fit(X).predict(X).tolist())
"""


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param(TINY_KERNEL, 2.0, id="tiny kernel"),
        pytest.param(WHOLE_FIT, [0] * 4 + [1] * 4, id="whole fit", marks=pytest.mark.slow),
    ],
)
def test_no_cache_folder_is_needed(tmp_path, script, expected):
    assert run(tmp_path, NOTHING_WRITABLE + script) == expected
    assert not list(tmp_path.rglob("*.nb[ic]"))


MOVED = """
import sys
from mixlens.em.kernels.compiler import kernel

@kernel
def first(pair):
    return pair[0]

print(first(__import__(sys.argv[1]).Pair(1, 2)))
"""


def test_a_cache_that_names_a_type_which_has_moved_is_replaced(tmp_path):
    source = "from collections import namedtuple\nPair = namedtuple('Pair', 'a b')"
    for module in ("old_home", "new_home"):
        (tmp_path / f"{module}.py").write_text(source)
        assert run(tmp_path, MOVED, module) == 1
        (tmp_path / f"{module}.py").unlink()
