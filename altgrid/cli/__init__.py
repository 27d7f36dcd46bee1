"""The `altgrid` program: argument parsing, logging and exit codes around the Python functions."""

import logging
import signal
import sys

from cyclopts import App, CycloptsError, Parameter

import altgrid
from altgrid.cli import boreholes, gridded, maps, models, products, stations
from altgrid.errors import AltgridError, TemporaryError

INTERRUPTED = 130

app = App(
    name="altgrid",
    help="Map the active-layer thickness of permafrost, with its errors.",
    version=altgrid.__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
for module in (maps, models, gridded, stations, products, boreholes):
    for command in module.COMMANDS:
        app.command(command)


class _CurrentStderr(logging.Handler):
    """Looks up `sys.stderr` on each line, so that a progress bar can keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def _start_logging() -> None:
    handler = _CurrentStderr()
    layout = "%(message)s" if sys.stderr.isatty() else "%(asctime)s %(levelname)s %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%dT%H:%M:%S"))
    log = logging.getLogger("altgrid")
    log.handlers = [handler]
    log.setLevel(logging.INFO)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Exits with a code that tells a script what went wrong."""
    _start_logging()
    # Job queues stop a job with SIGTERM; it gets the same orderly stop as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=True, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError:
        sys.exit(AltgridError.exit_code)
    except AltgridError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"error: {error}. Mend that, then run the same command again.", file=sys.stderr)
        sys.exit(TemporaryError.exit_code)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to continue.", file=sys.stderr)
        sys.exit(INTERRUPTED)
