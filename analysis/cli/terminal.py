"""Progress on standard error, and results on standard output."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...em.core.errors import InputError
from ..core.text import printable


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Shows the stage and its time left on a terminal, and nothing when piped."""
    if not sys.stderr.isatty():
        yield lambda stage, done: None
        return
    from rich import progress
    from rich.console import Console

    from ...em.kernels.compiler import is_compiled
    from ...em.kernels.squarem import advance_runs

    console = Console(stderr=True)
    if not is_compiled(advance_runs):
        console.print("First run: compiling, which takes about half a minute. It happens once.")
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
    )
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=console, transient=True
    ) as bar:

        def show(stage: str, done: float) -> None:
            task = bar.tasks[-1]
            if stage != task.description or done < task.completed:
                bar.remove_task(task.id)
                bar.add_task(stage, total=1 if done else None)
            bar.update(bar.tasks[-1].id, completed=done, total=1 if done else None)

        bar.add_task("reading", total=None)
        yield show


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def printing() -> Iterator[None]:
    """Names the cause if standard output is a file that cannot be written."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, and Typer leaves quietly
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes it again
        raise InputError(f"Cannot write the output: {error.strerror}. Send it elsewhere.") from None


def show(summary: dict[str, Any], text: str, as_json: bool, written: Any = None) -> None:
    with printing():
        if as_json:
            print(json.dumps(_finite({**summary, "output": written and str(written)})))
        else:
            print(printable(f"{text}\n\nWrote {written}" if written else text))
