"""The `turnwise` command."""

import argparse
import gc
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from turnwise._cli import binary
from turnwise._errors import TurnwiseError
from turnwise._version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return _run(arguments)
    except TurnwiseError as error:
        print(f"turnwise: {error}", file=sys.stderr)
        return 1


def _run(arguments: list[str]) -> int:
    match arguments:  # these two take arguments that are not ours to parse
        case ["kernel", *rest]:
            gc.disable()  # starting makes next to no garbage. The kernel turns it on again before any code runs
            from turnwise._jupyter import kernel

            kernel.main(rest)
            return 0
        case ["cli", *rest]:
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the CLI's
            return subprocess.call([binary.find(os.environ.get("TURNWISE_CLI") or None), *rest])
    from turnwise._setup import demo, doctor, kernelspec

    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if options.command == "demo":
        return demo.run(options.folder, [argument for argument in rest if argument != "--"], offline=options.offline)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.command == "install":
        place = kernelspec.install(sys.prefix if options.sys_prefix else options.prefix)
        print(f"Installed the kernel in {place}")
        print(f"Installed the JupyterLab extension in {kernelspec.install_extension_beside(Path(place))}")
        return 0
    return doctor.run(live=options.live)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="turnwise", description="Work with Claude in a notebook.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser(
        "demo", help="open JupyterLab on the bundled notebooks", epilog="Other options are passed to JupyterLab."
    )
    demo.add_argument("--offline", action="store_true", help="use a scripted model, and no account")
    demo.add_argument("--folder", help="where to copy the notebooks (default: turnwise-demo, or turnwise-demo-offline)")
    install = commands.add_parser("install", help="register this interpreter's kernel, and the JupyterLab extension")
    where = install.add_mutually_exclusive_group()
    where.add_argument("--user", action="store_true", help="for this user (the default)")
    where.add_argument("--sys-prefix", action="store_true", help="in this Python environment")
    where.add_argument("--prefix", help="in another environment, such as JupyterHub's")
    doctor = commands.add_parser("doctor", help="say what is found, what is missing, and how to fix it")
    doctor.add_argument("--live", action="store_true", help="also call the model, to check the login and the tools")
    commands.add_parser("cli", help="run the bundled CLI as it is, as in: turnwise cli auth login")
    return parser
