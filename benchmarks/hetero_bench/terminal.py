"""Tables on stdout, progress on stderr. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# rich is imported where it is used, so that `--help` does not wait for it.


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> None:
    """The first ``text`` columns are set to the left. No cell is ever cut or folded."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for number, title in enumerate(header):
        table.add_column(title, justify="left" if number < text else "right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    Console(width=10_000, markup=False, emoji=False, highlight=False).print(table)


def progress_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


@contextmanager
def training_progress() -> Iterator[Callable[[float, dict[str, float]], None]]:
    """What ``train`` takes as its ``report``: a bar, or a line per iteration in a log."""
    with progress_bar() as bar:
        task = bar.add_task("Loading", total=1)

        def report(progress: float, row: dict[str, float]) -> None:
            line = (
                f"iteration {row['iteration']:.0f}: delay {row['delay_s']:.1f} s, "
                f"reward {row['reward']:.3g}, {row['samples_per_s']:.0f} decisions/s"
            )
            if "validation_delay_s" in row:
                line += f"; validation {row['validation_delay_s']:.1f} s"
            bar.update(task, completed=progress, description=line)
            if bar.disable:
                print(line, file=sys.stderr)

        yield report
