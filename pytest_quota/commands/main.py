"""`pytest-quota`: picks the subcommand, and turns our errors into one line and an exit code."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from ..errors import BadInput, ClusterError

# Only the chosen one is imported, so that `check` never loads a Kubernetes client.
COMMANDS = {
    "run": "run the conformance suites; takes pytest's arguments",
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
TROUBLE = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = ArgumentParser(
        "pytest-quota",
        description="Does this cluster account for quota correctly?",
        epilog="commands:\n" + "\n".join(f"  {name:9}{what}" for name, what in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("arguments", nargs=REMAINDER, help="see `pytest-quota COMMAND --help`")
    name = parser.parse_args(argv[:1]).command
    command = import_module(f"{__package__}.{name}")
    try:
        if name == "run":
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
