"""Tables on stdout, progress on stderr. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence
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


def progress_bar() -> "Progress":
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
