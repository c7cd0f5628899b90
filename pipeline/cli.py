"""The `ttt` command: dispatch, exit statuses and signals. A command is imported when called."""

import errno
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Any, TextIO

from pipeline import __version__
from pipeline.errors import InputError, RunError, WriteError, is_out_of_memory, suggestion
from pipeline.runtime.forks import allow_forks
from pipeline.runtime.process import NO_CALLS_HOME, collect_seldom
from pipeline.runtime.progress import escape_controls, note
from pipeline.runtime.signals import Interruption

STAGES = {
    "run": "enumerate, label, split, train and evaluate; -m sweeps",
    "enumerate": "list the positions",
    "label": "give each position its move probabilities",
    "split": "choose the training, validation and test classes",
    "train": "train the nets",
    "evaluate": "measure and certify the nets, and write the report",
    "teach": "teach a net until it is perfect, or unbeatable",
}
TOOLS = {
    "solve": "a game's value and counts",
    "certify": "prove a player unbeatable, or show the game that beats it",
    "grade": "judge many players, such as a folder of checkpoints or of bots",
    "analyze": "the exact value of every move on your boards",
    "score": "grade a file of boards and moves",
    "match": "play two players against each other",
    "tournament": "a round-robin with each player's certificate",
    "learn": "train a td, q or logistic learner and save it",
    "play": "play in the terminal",
    "serve": "play in the browser",
    "export": "write a net as ONNX and JavaScript",
    "ui": "show the runs in MLflow",
}

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EBADF)


class _TextOnly:
    """A stream on which users' names cannot carry escape codes, whichever command prints them."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return self.stream.write(escape_controls(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def usage() -> str:
    def listed(commands: dict[str, str]) -> str:
        return "".join(f"  {name:<12}{summary}\n" for name, summary in commands.items())

    return (
        "usage: ttt COMMAND ...\n\n"
        f"Pipeline commands, which take Hydra overrides (KEY=VALUE):\n{listed(STAGES)}\n"
        f"Tools, which take flags:\n{listed(TOOLS)}\n"
        "`ttt COMMAND --help` says more."
    )


def dispatch(arguments: Sequence[str]) -> int:
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "help", "--version"):
        print(f"ttt {__version__}" if command == "--version" else usage())
        return 0
    if command in STAGES:
        return int(import_module("pipeline.commands.stage").main(command, rest))
    if command in TOOLS:
        return int(import_module(f"pipeline.commands.{command}").main(rest))
    raise InputError(f"There is no command {command!r}. {suggestion(command, STAGES | TOOLS)}")


def run(arguments: Sequence[str]) -> int:
    """Run a command, and turn what a user can mend into a message and an exit status."""
    try:
        with redirect_stdout(_TextOnly(sys.stdout)):
            status = dispatch(arguments)
        sys.stdout.flush()
        return status
    except (InputError, RunError) as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 3)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _discard(sys.stdout)
        return 141
    except OSError as error:
        path = error.filename2 or error.filename
        if error.errno in _WRITE_ERRORS:
            return _fail(str(WriteError(path or "the output", os.strerror(error.errno))), 3)
        place = f" ({path})" if path else ""
        return _fail(f"{error.strerror or error}{place}. Check the path and its permissions.", 2)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        return _fail("Out of memory. Use a smaller game, model or batch.", 3)


def main() -> int:
    """Status 1 is kept for an unmet `--require`, so nothing may reach Python's own handler."""
    _open_closed_streams()
    is_a_session = sys.argv[1:2] in (["play"], ["serve"], ["ui"])
    interruption = Interruption("" if is_a_session else "ttt: Interrupted.")
    # The products here are too small to gain from threads, which spin when cores are shared.
    os.environ.update({"OPENBLAS_NUM_THREADS": "1", **NO_CALLS_HOME, **os.environ})
    collect_seldom()
    allow_forks()
    try:
        status = run(sys.argv[1:])
    except BaseException as error:
        # A library may have turned the interruption into an error of its own.
        if interruption.number or isinstance(error, KeyboardInterrupt):
            return interruption.finish()
        is_help = isinstance(error, SystemExit) and not error.code
        status = 0 if is_help else _unexpected(error)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it ends, and change the status
            _discard(stream)
    gc.freeze()  # saves the 0.4 s of a last search for garbage among all that was imported
    return 128 + interruption.number if interruption.number else status


def _fail(message: str, status: int) -> int:
    with suppress(OSError):
        note(f"ttt: {message}")
    return status


def _unexpected(error: BaseException) -> int:
    if os.environ.get("TTT_TRACEBACK"):
        traceback.print_exception(error)
    cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return _fail(f"Unexpected {type(error).__name__}: {cause}. TTT_TRACEBACK=1 shows where.", 3)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _open_closed_streams() -> None:
    """As after `>&-`. The next file to be opened would otherwise take the stream's place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
