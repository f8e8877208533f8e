"""Every public name is documented, has examples that run, and is visible to type checkers."""

import doctest
import inspect
import re
import subprocess
import sys

import mixlens.analysis
import mixlens.em
import mixlens.models
import pytest

PACKAGES = (mixlens.em, mixlens.models, mixlens.analysis)
NAMES = {name: package for package in PACKAGES for name in package.__all__}


def is_a_distribution(value):
    return hasattr(value, "rv_op")


def parameters_of(value):
    """A PyMC distribution hands its own on to `dist`."""
    function = value.dist if is_a_distribution(value) else value
    return set(inspect.signature(function).parameters) - {"self", "options"}


def public_callables():
    """The public functions and classes, and those methods of the classes that are ours."""
    for name, package in NAMES.items():
        if not callable(value := getattr(package, name)):
            continue
        yield name, value
        if is_a_distribution(value):  # its methods are PyMC's protocol
            continue
        for method_name, method in inspect.getmembers(value, inspect.isroutine):
            ours = (getattr(method, "__module__", None) or "").startswith("mixlens")
            is_a_property = not callable(method)
            if ours and not is_a_property and not method_name.startswith("_"):
                yield f"{name}.{method_name}", method


CALLABLES = dict(public_callables())
# Users are handed these, and never call their constructors.
NOT_CONSTRUCTED = ("Comparison", "InputError", "FitWarning")


@pytest.mark.parametrize("name", CALLABLES)
def test_docstrings_describe_each_parameter_and_give_an_example(name):
    text = inspect.getdoc(CALLABLES[name])
    assert "\nExamples\n--------\n" in text
    if name not in NOT_CONSTRUCTED:
        described = ", ".join(re.findall(r"(?m)^(\w[\w, ]*) : ", text)).split(", ")
        assert parameters_of(CALLABLES[name]) <= set(described)


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLES)
def test_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(CALLABLES[name].__doc__, {}, name, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.slow
def test_mypy_knows_the_type_of_every_public_name(tmp_path, pytestconfig):
    lines = [f"from {package.__name__} import {name}" for name, package in NAMES.items()]
    lines += [f"reveal_type({name})" for name in NAMES]
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    revealed = re.findall(r'Revealed type is "(.*)"', printed)
    assert len(revealed) == len(NAMES)
    assert "Any" not in revealed
