"""Differential DNA methylation across whole genomes, with calibrated error rates.

`run` analyses a study and `open` reads a finished run. The `methwave` command does the work, and its
options are keyword arguments: `min_loci=3` is `--min-loci 3`.
"""

from methwave._command import MethwaveError, MethwaveWarning, command, executable
from methwave._result import Result, open
from methwave._run import run

__all__ = ["MethwaveError", "MethwaveWarning", "Result", "command", "executable", "open", "run"]
