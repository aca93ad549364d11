"""`kde-tracker`: choose a command, run it, and turn what went wrong into one message and an exit status."""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Timer
from typing import Any, NoReturn

from kde_tracker.errors import KdeTrackerError
from kde_tracker.io.addresses import hide_secrets

# Modules of this package. Each has `add_commands(subparsers)`, whose parsers set `run(arguments) -> status or None`.
COMMANDS = ("track", "batch", "report", "export", "plot", "calibrate", "check", "prior", "voter")
FAILED, INTERRUPTED = 1, 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.set_defaults(parser=self)  # the chosen command's, for `options.refuse_options`

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {hide_secrets(message)}; see '{self.prog} --help'\n")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        clear_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        return clear_bar + prefix + hide_secrets(record.getMessage())


def build_parser(modules: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = _Parser(prog="kde-tracker", description="Markerless motion capture from fixed cameras, on a CPU.")
    parser.add_argument("--version", action="store_true", help="Show the installed version.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in modules:
        importlib.import_module(f"{__package__}.{module}").add_commands(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    with _messages_on_stderr() as log:
        try:
            with _stopping_on_signals():
                return _run(list(sys.argv[1:] if argv is None else argv))
        except KeyboardInterrupt:
            return INTERRUPTED
        except KdeTrackerError as error:
            log.error("%s", error)
        except OSError as error:
            log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
    return FAILED


@contextmanager
def _messages_on_stderr() -> Iterator[logging.Logger]:
    log = logging.getLogger("kde_tracker")
    handler, level = logging.StreamHandler(), log.level
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield log
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C, so that files are closed, and keep Ctrl-C from being lost while numba compiles.

    The compiler calls back into Python, where an exception can only be dropped. The signal is then sent again.
    """
    def resend(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            on_unraisable(dropped)
            return
        try:
            resent.append(Timer(0.01, os.kill, [os.getpid(), signal.SIGTERM]))
            resent[-1].start()
        except KeyboardInterrupt:  # on a busy machine it can land in this very hook
            resend(dropped)

    resent: list[Timer] = []
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    on_unraisable, sys.unraisablehook = sys.unraisablehook, resend
    try:
        yield
    finally:
        try:
            if resent:
                resent[-1].join()
                raise KeyboardInterrupt  # in place of any error from the broken-off compiler
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
            sys.unraisablehook = on_unraisable


def _run(words: list[str]) -> int:
    parser = build_parser(words[:1] if words and words[0] in COMMANDS else COMMANDS)  # import only what runs
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"kde-tracker {version('kde_tracker')}")
        return 0
    if "run" not in arguments:
        parser.parse_args([*words, "--help"])
    return arguments.run(arguments) or 0
