"""Runs the command, and turns what it reports into progress, warnings and exceptions."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from methwave._options import words


class MethwaveError(RuntimeError):
    """The command refused its input or failed. The message gives the remedy."""


class MethwaveWarning(UserWarning):
    """A doubt about the data or the result. `Result.warnings` has the same ones."""


@cache
def _bundled() -> str | None:
    try:
        files = metadata.files("methwave") or []
    except metadata.PackageNotFoundError:
        return None
    return next((str(file.locate()) for file in files if file.name in ("methwave", "methwave.exe")), None)


def executable() -> str:
    """The command: the one that METHWAVE_BIN names, or else this package's own, or else that on the PATH."""
    names = [named] if (named := os.environ.get("METHWAVE_BIN")) else [_bundled(), "methwave"]
    for name in names:
        if name and (found := shutil.which(name)):
            return found
    raise MethwaveError(
        f"the command {names[-1]!r} is not found; install this package again, or set METHWAVE_BIN to its path"
    )


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder for the files of one command."""
    with tempfile.TemporaryDirectory(prefix="methwave-") as folder:
        yield Path(folder)


def _relay(lines: IO[str], quiet: bool) -> str:
    """Shows the command's messages and progress, and returns the rest, which is its error."""
    error, status = "", ""
    # A log would keep every step of the progress line.
    shows_progress = not quiet and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def show(text: str) -> None:
        nonlocal status
        if status or text:
            print(f"\r{' ' * len(status)}\r{text}", end="", file=sys.stderr, flush=True)
        status = text

    try:
        for line in lines:
            match json.loads(line) if not error and line.startswith("{") and line.endswith("}\n") else None:
                case None:
                    error += line
                case {"stage": stage, "percent": percent} if shows_progress:
                    show(f"{stage} {percent}%")
                case {"note": note} if not quiet:
                    show("")
                    print(note, file=sys.stderr)
                case {"warning": {"text": text}}:
                    show("")
                    warnings.warn(text, MethwaveWarning, stacklevel=4)
    finally:
        show("")
    return error


def execute(name: str, arguments: list[str], options: Mapping[str, Any], folder: Path) -> Path:
    """Runs a subcommand with `folder` for its files, and returns the file of what it printed."""
    options = dict(options)
    quiet, printed = bool(options.pop("quiet", False)), folder / "printed.tsv"
    line = [executable(), name, "--json", *words(options, folder), "--", *arguments]
    with (
        printed.open("wb") as stdout,
        subprocess.Popen(
            line,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        assert process.stderr
        try:
            error = _relay(process.stderr, quiet)
        except BaseException:
            # A killed run is resumed by the same call.
            process.kill()
            process.wait()
            raise
    if process.returncode:
        message = error.removeprefix("error: ").partition("\n\nUsage:")[0].replace(f"{folder}{os.sep}", "")
        raise MethwaveError(message.strip() or f"the command ended with status {process.returncode}")
    return printed


def command(name: str, /, *arguments: str | os.PathLike[str], **options: Any) -> str:
    """Runs any subcommand and returns what it prints, as in `command("export", "results", tracks=True)`."""
    with scratch() as folder:
        printed = execute(name, [os.fspath(argument) for argument in arguments], options, folder)
        return printed.read_text(encoding="utf-8")
