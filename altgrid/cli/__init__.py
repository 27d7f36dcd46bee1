"""The `altgrid` program: argument parsing, logging and exit codes around the Python functions."""

import atexit
import gc
import logging
import os
import sys

from cyclopts import App, CycloptsError

import altgrid
from altgrid.cli.commands import COMMANDS
from altgrid.cli.exit_codes import explain, stop_on_signals
from altgrid.credentials import redacted
from altgrid.errors import AltgridError, with_flags

app = App(
    name="altgrid",
    help="Map the active-layer thickness of permafrost, with its errors.",
    version=altgrid.__version__,
    result_action="return_value",
)
for name, summary in COMMANDS.items():
    app.command(f"altgrid.cli.commands:{name}", name=name, help=summary)


def _say(message: str) -> None:
    print(with_flags(redacted(message)), file=sys.stderr, flush=True)


class _CurrentStderr(logging.Handler):
    """Looks up `sys.stderr` on each line, so that a progress bar can keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        _say(self.format(record))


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
    if owns_process := arguments is None:
        arguments = sys.argv[1:]
        stop_on_signals()
        # Libraries log tracebacks of failures that end in one message of altgrid's anyway.
        logging.getLogger().addHandler(logging.NullHandler())
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        if owns_process and command.__name__ in COMMANDS:
            _load(command.__name__)
        command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`, which is nobody's fault.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except CycloptsError as error:
        _say(f"error: {error}")
        sys.exit(AltgridError.exit_code)
    except (Exception, KeyboardInterrupt) as error:
        if not (ending := explain(error)):
            raise
        _say(ending.message)
        sys.exit(ending.code)


def _load(name: str) -> None:
    """Importing the scientific stack makes a million objects, which need not be searched."""
    gc.disable()
    getattr(altgrid, name)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    atexit.register(gc.freeze)
