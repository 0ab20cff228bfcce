"""The look of the commands' output."""

from rich import box
from rich.console import Console
from rich.table import Table


def console() -> Console:
    """Names and messages are the user's text, so nothing in them is read as markup. A pipe is never wrapped."""
    screen = Console(markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = 1000
    return screen


def table(*headings: str) -> Table:
    result = Table(box=box.SIMPLE_HEAD, header_style="bold", pad_edge=False, show_edge=False)
    for heading in headings:
        result.add_column(heading, overflow="fold")
    return result
