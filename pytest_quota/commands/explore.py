"""`pytest-quota explore`"""

import secrets
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..config.settings import Settings
from ..errors import BadInput, ClusterError, KnownDefect, Lacking
from ..explorer.case import MOST_CLIENTS, Case, is_concurrent
from ..explorer.case_file import DEFECTS, as_yaml, read_case
from ..explorer.coverage import RULES, Coverage
from ..explorer.exploration import Counterexample, Exploration
from ..explorer.runner import run_case
from ..harness.session.context import TestContext
from ..harness.session.run import open_run
from ..harness.session.worker import Worker
from ..kube.connection import Connection
from ..model.defects import Defect
from ..model.errors import NotModelled
from ..text import counted, paragraphs
from .common import CONTEXT, EMBEDDED, NAMESPACE_METADATA, add_options, settings_in

_STEPS = 1000


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=_from(0), metavar="N", help="which steps to draw (default: a random seed)")
    add("--steps", type=_from(1), metavar="N", help=f"how many to do (default: {_STEPS})")
    what = f"how many send requests at the same time, up to {MOST_CLIENTS} (default: 1)"
    add("--clients", type=_from(1), metavar="N", help=what)
    what = "count this known defect as a disagreement; may be repeated"
    add("--without-defect", action="append", choices=DEFECTS, default=[], metavar="ID", help=what)
    add("--save-in", type=Path, metavar="DIR", help="where a disagreement is saved (default: here)")
    add("--replay", type=Path, metavar="FILE", help="do the steps of this case file instead")
    add_options(parser, *CONTEXT, "cluster", *EMBEDDED, "timeout", *NAMESPACE_METADATA)
    add("--kind-image", metavar="IMAGE", help="the node image, with --quota-cluster kind")


def _from(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def run(arguments: Namespace) -> int:
    settings = settings_in(arguments)
    without = tuple(DEFECTS[each] for each in dict.fromkeys(arguments.without_defect))
    if arguments.replay:
        if arguments.seed is not None or arguments.steps or arguments.clients or arguments.save_in:
            raise BadInput(
                "--replay draws nothing: it takes no --seed, --steps, --clients or --save-in"
            )
        case = read_case(arguments.replay)
        return _replay(replace(case, without_defects=(*case.without_defects, *without)), settings)
    if (clients := arguments.clients or 1) > MOST_CLIENTS:
        raise BadInput(f"--clients: there can be {MOST_CLIENTS} at most")
    folder = arguments.save_in or Path()
    if not folder.is_dir():
        raise BadInput(f"--save-in: {folder} is not a folder")
    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    if not (found := _explore(seed, arguments.steps or _STEPS, clients, without, settings)):
        return 0
    case, comment = found
    print(text := as_yaml(case, comment))
    replay = ["pytest-quota", "explore", "--replay", str(_save(text, folder, f"seed-{seed}"))]
    if settings.kube_context:
        connection = Connection.of_user(settings.kube_context, settings.kubeconfig)
        replay += connection.options("--kube-context")
    print(f"Saved {counted(len(case.steps), 'step')}: {shlex.join(replay)}")
    return 1


@contextmanager
def _worker(settings: Settings, needs: Sequence[str] = ()) -> Iterator[Worker]:
    with open_run(settings, needs) as target:
        print(*target.header(), sep="\n", flush=True)
        with closing(Worker(target, settings)) as worker:
            yield worker


def _explore(
    seed: int, steps: int, clients: int, without: tuple[Defect, ...], settings: Settings
) -> tuple[Case, str] | None:
    """The smallest case that disagrees, and what is known about it."""
    how = f"--seed {seed}" + (f" --clients {clients}" if clients > 1 else "")
    with _worker(settings) as worker:
        print(f"exploring {counted(steps, 'step')} with {how}", flush=True)
        with _progress(steps) as show:
            exploration, coverage = Exploration(worker, without), Coverage(show)
            found = exploration.search(seed, steps, clients, coverage)
        done = counted(coverage.steps, "step")
        done += f" in {counted(coverage.histories, 'concurrent case')}" * (clients > 1)
        print(f"\n{coverage}\n")
        if not found:
            print(f"Model and cluster agree on {done}.")
            return None
        headline = str(found.disagreement).partition("\n")[0]
        print(f"Model and cluster disagree after {done}: {headline}")
        print("Shrinking the case. Ctrl-C saves it as it is by then.\n", flush=True)
        found = exploration.shrink(found)
        origin = f"Found on Kubernetes {worker.target.version} with {how}."
    case = Case(found.steps, tries=found.tries_to_replay, without_defects=without)
    return case, paragraphs(origin, _frequency(found), str(found.disagreement))


def _frequency(found: Counterexample) -> str:
    if not found.tried:
        return "Shrinking was interrupted."
    if not found.shown:
        return "It did not show again, so the case has not been shrunk."
    return f"It showed in {found.shown} of {found.tried} tries." * is_concurrent(found.steps)


@contextmanager
def _progress(steps: int) -> Iterator[Callable[[Coverage], None]]:
    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as progress:
        task = progress.add_task("", total=steps)

        def show(coverage: Coverage) -> None:
            rules = f"steps, {len(coverage.exercised)} of {len(RULES)} rules"
            progress.update(task, completed=coverage.steps, description=rules)

        yield show


def _save(text: str, folder: Path, stem: str) -> Path:
    names = (f"{stem}{f'-{number}' * (number > 1)}.quota.yaml" for number in count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise BadInput(f"cannot save the case above as {path}: {error.strerror}") from None
    return path


def _replay(case: Case, settings: Settings) -> int:
    code, verdict = 0, f"Model and cluster agree on {counted(len(case.steps), 'step')}."
    try:
        with (
            _worker(settings, case.all_needs) as worker,
            TestContext.open(worker, case.all_needs) as test,
        ):
            try:
                run_case(test, case)
                test.finish()
            except KnownDefect as known:
                verdict = f"Known defect {known}"
            except AssertionError as difference:
                code, verdict = 1, str(difference)
            print(f"\n{test.record.story()}\n\n{verdict}")
    except (Lacking, NotModelled) as error:
        raise ClusterError(f"could not find out: {error}") from None
    return code
