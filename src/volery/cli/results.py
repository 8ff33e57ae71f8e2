"""Results as tables on the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from volery.reporting.sheets import Sheet, grid_sheet, result_sheet, study_sheets, sufficient_sheets
from volery.runs.evaluation import Result
from volery.runs.study import Study

_GRID_METRICS = 4


def print_sheets(sheets: Iterable[Sheet]) -> None:
    # Names come from users, so nothing is read as markup. A pipe gets whole lines.
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 240
    for sheet in sheets:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for number, heading in enumerate(sheet.headings):
            table.add_column(heading, justify="left" if number in sheet.words else "right", overflow="fold")
        for row in sheet.rows:
            table.add_row(*row)
        console.print(sheet.title, style="bold", soft_wrap=True)
        console.print(table)
        console.print(f"{sheet.note}\n".lstrip(), soft_wrap=True)


def print_results(results: Sequence[Result]) -> None:
    print_sheets(result_sheet(result, results[0].controller) for result in results)


def print_grid(results: Sequence[Result], metrics: Sequence[str]) -> None:
    if results[0].settings:
        print_sheets(grid_sheet(results, name) for name in metrics[:_GRID_METRICS])
        print_sheets(sufficient_sheets(results))


def print_study(study: Study) -> None:
    print_sheets(study_sheets(study))
