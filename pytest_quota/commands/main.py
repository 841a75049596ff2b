"""`pytest-quota`: picks the subcommand, and turns our errors into one line and an exit code."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from ..errors import BadInput, ClusterError
from .common import TROUBLE

# Only the chosen one is imported, so that `check` never loads a Kubernetes client.
COMMANDS = {
    "run": "run the conformance suites",
    "doctor": "say what a cluster will let a run do, and which tests it will skip",
    "up": "keep an embedded control plane running",
    "fetch": "fill the cache with the embedded control plane's programs",
    "report": "turn the last run's results into one HTML page",
    "compare": "set the summaries of two runs side by side",
    "judge": "judge the saved history of a failed test again",
    "explore": "drive random actions through the model and a cluster",
    "check": "say what quota would do to manifests, without a cluster",
    "audit": "say what fills a cluster's quotas, and whether their status is right",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = ArgumentParser(
        "pytest-quota",
        usage="%(prog)s [--version] COMMAND [--help] ...",
        description="Does this cluster account for quota correctly?",
        epilog="commands:\n" + "\n".join(f"  {name:9}{what}" for name, what in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=SUPPRESS)
    chosen = parser.parse_args(argv[:1])
    if chosen.version:
        from importlib.metadata import version  # slow to load

        print(parser.prog, version(parser.prog))
        return 0
    if not (name := chosen.command):
        parser.print_help(sys.stderr)
        return TROUBLE
    if isinstance(sys.stdout, TextIOWrapper):  # names need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    command = import_module(f"{__package__}.{name}")
    try:
        if name == "run" and {"-h", "--help"}.isdisjoint(argv):  # pytest reads these arguments
            return int(command.run(argv[1:]))
        subparser = ArgumentParser(f"pytest-quota {name}", description=COMMANDS[name])
        command.configure(subparser)
        return int(command.run(subparser.parse_args(argv[1:])))
    except (BadInput, ClusterError) as error:
        print(f"pytest-quota: {error}", file=sys.stderr)
        return TROUBLE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
