"""Argument parsing and printing. Each command is a thin call of the public function of the same name."""

import gc
import sys

import typer

from volery.cli import (
    calibrate,
    catalog,
    evaluate,
    evolve,
    export,
    localize,
    report,
    ros,
    show,
    simulate,
    site,
    sweep,
)
from volery.support.errors import InputError

app = typer.Typer(
    help="Evolve controllers for drone swarms, prove them, and put them on real drones.",
    epilog="Example: volery evolve follow",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("list")(catalog.list_shipped)
app.command()(catalog.init)
app.command()(evolve.evolve)
app.command()(evaluate.evaluate)
app.command()(simulate.simulate)
app.command()(show.show)
app.command()(sweep.sweep)
app.command()(report.report)
app.command()(site.site)
app.command()(localize.localize)
app.command()(calibrate.calibrate)
app.command()(export.export)
app.command()(ros.ros)


def main() -> None:
    # Importing and compiling make many objects that last, and by default a tenth of their time goes on sifting them.
    gc.set_threshold(100_000)
    try:
        app(prog_name="volery")
    except InputError as error:
        _refuse(str(error))
    except MemoryError as error:
        _refuse(f"not enough memory; use fewer drones, trials or genomes, or a shorter episode. {error}")
    except OSError as error:
        if error.filename is None:
            raise
        _refuse(f"{error.filename}: {error.strerror}")


def _refuse(message: str) -> None:
    print(f"volery: {message.rstrip()}", file=sys.stderr)
    sys.exit(2)
