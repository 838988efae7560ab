#!/usr/bin/env python3
"""Prints docs/reference.md, from the binary's own help.

make_reference.py BINARY > docs/reference.md
"""

import os
import re
import subprocess
import sys


def help_text(*command: str) -> str:
    environment = {**os.environ, "COLUMNS": "100"}
    text = subprocess.run(
        [*command, "-h"], check=True, capture_output=True, text=True, env=environment
    ).stdout
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


def main(binary: str) -> None:
    overview = help_text(binary)
    print("# Reference\n\n`scripts/make_reference.py` makes this page from `methwave -h`.")
    print(f"`--help` also explains each choice.\n\n```text\n{overview}\n```")
    commands = overview.split("Commands:\n")[1].split("\n\n")[0]
    for command in re.findall(r"^  (?!help )(\S+)", commands, re.MULTILINE):
        print(f"\n## {command}\n\n```text\n{help_text(binary, command)}\n```")


if __name__ == "__main__":
    main(sys.argv[1])
