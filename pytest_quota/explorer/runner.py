"""Doing a case's steps to the model and the cluster."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ..errors import ClusterError, Disagreement, KnownDefect, Refused
from ..harness.session.context import TestContext
from ..harness.writes.driver import NamespaceDriver
from ..labels import CLUSTER_QUOTA as SELECTED
from ..manifests import manifest
from ..model.defects import Defect
from ..model.kinds import CLASSES, CLUSTER_QUOTA
from ..model.manifest import Manifest, Ref, group_kind_of, merged, name_of, ref_of
from ..model.state import NamespaceState
from ..scenarios.custom_resources import define
from ..scenarios.pods import wait_for_pods
from .case import WIDGET, Action, Case, Concurrently, Steps, needs_of
from .clients import ClientsResult, run_clients
from .completion import completed, completed_patch, renamed


class Absent(ClusterError):
    """A step names an object that was refused, or that is gone."""


class ActionResult(NamedTuple):
    """What model and cluster agreed on, or the known way in which they did not."""

    subject: Manifest
    """The object as it was stored, or else as it was asked for."""
    refusal: Refused | None = None
    known: KnownDefect | None = None


def run_case(test: TestContext, case: Case) -> None:
    """Each try has fresh namespaces. A known defect is raised last, so that it hides nothing."""
    __tracebackhide__ = True
    known = None
    for _ in range(case.tries):
        met = CaseRunner(test, case.steps, case.without_defects).run()
        known = known or met
    if known:
        raise known


class CaseRunner:
    def __init__(self, test: TestContext, steps: Steps, without: Collection[Defect] = ()) -> None:
        """The known defects `without` count as disagreements."""
        self._test, self._steps, self._without = test, steps, without
        self._namespaces: dict[str, NamespaceDriver] = {}
        self._refs: dict[str, Ref] = {}
        self._cluster_quotas: dict[str, Manifest] = {}
        self._names: dict[str, str] = {}
        """What is shared with the whole cluster gets a name that nobody else has."""
        needs = needs_of(steps)
        for need in needs:
            test.worker.target.require(need)
        self._cluster = test.cluster_quotas() if "cluster-quota" in needs else None
        if "custom-resources" in needs:
            api_version, _, key = define(self._namespace(), None)
            self._names |= {WIDGET.api_version: api_version, WIDGET.count_keys[0]: key}

    def state(self, namespace: str = "") -> NamespaceState:
        return self._namespace(namespace).state

    def run(self) -> KnownDefect | None:
        """Do every step, and return the first known defect that one met."""
        __tracebackhide__ = True
        known = None
        for number, step in enumerate(self._steps, 1):
            if isinstance(step, Concurrently):
                for each in self.do_concurrently(step).forgiven:
                    if isinstance(each.excuse.cause, Defect):
                        known = known or each.as_known_defect()
                continue
            result = self.do(step)
            # After a defect, the namespace may no longer hold what the author had in mind.
            if not (known := known or result.known):
                try:
                    self._hold_to(step, result.refusal)
                except AssertionError as error:
                    raise AssertionError(f"step {number}, {step}: {error}") from None
        return known

    def do_concurrently(self, step: Concurrently) -> ClientsResult:
        __tracebackhide__ = True
        groups = (replace(g, steps=tuple(map(self._renamed, g.steps))) for g in step.groups)
        result = run_clients(self._namespace(), Concurrently(tuple(groups)))
        for each in result.forgiven:
            if each.excuse.cause in self._without:
                known = each.as_known_defect()
                raise Disagreement(known.category, str(known))
        return result

    def do(self, action: Action) -> ActionResult:
        __tracebackhide__ = True
        action, driver = self._renamed(action), self._namespace(action.namespace)
        if action.subject.startswith(f"{CLUSTER_QUOTA.kind}/"):
            return ActionResult(self._write_cluster_quota(action))
        if action.verb == "create":
            old, asked = {}, self._named(completed(action.body))
            self._refs[action.subject] = ref_of(asked)
        else:
            old = self._stored(driver, action)
            action = replace(action, body=completed_patch(old, action.body))
            asked = merged(old, action.body)
        try:
            return ActionResult(self._write(driver, action, old, asked))
        except Refused as refusal:
            return ActionResult(asked, refusal)
        except KnownDefect as known:
            if known.defect in self._without:
                raise Disagreement(known.category, str(known)) from None
            return ActionResult(asked, known=known)

    def _write(
        self, driver: NamespaceDriver, action: Action, old: Manifest, asked: Manifest
    ) -> Manifest:
        __tracebackhide__ = True
        dry_run, waits = action.dry_run, action.wait_for_pods
        if action.verb == "delete":
            driver.delete(old)
            return asked
        if action.verb == "create":
            stored = driver.create(asked, dry_run=dry_run)
        else:
            part = action.subresource
            stored = driver.patch(
                old, action.body, subresource=part, dry_run=dry_run, settle=not waits
            )
        if waits:
            wait_for_pods(driver, stored)
        return stored

    def _write_cluster_quota(self, action: Action) -> Manifest:
        """It selects all of the case's namespaces, and no others."""
        __tracebackhide__ = True
        old = self._cluster_quotas.get(action.subject, {})
        if not self._cluster or not (old or action.verb == "create"):
            raise Absent(f"cannot {action}: it was never created, or it has been deleted")
        if action.verb == "create":
            selector = {"labels": {"matchLabels": {SELECTED: self._cluster.unique}}}
            stored = self._cluster.create(merged(action.body, {"spec": {"selector": selector}}))
            return self._cluster_quotas.setdefault(action.subject, stored)
        if action.verb == "patch":
            return self._cluster.patch(old, action.body)
        self._cluster.delete(self._cluster_quotas.pop(action.subject))
        return old

    def _namespace(self, name: str = "") -> NamespaceDriver:
        if name not in self._namespaces:
            self._namespaces[name] = (self._cluster or self._test).namespace()
        return self._namespaces[name]

    def _renamed(self, action: Action) -> Action:
        return replace(action, body=renamed(action.body, self._names))

    def _named(self, written: Manifest) -> Manifest:
        if group_kind_of(written) not in CLASSES:
            return written
        name = self._names[name_of(written)] = f"{self._namespace().name}-{name_of(written)}"
        return merged(renamed(written, self._names), {"metadata": {"name": name}})

    def _stored(self, driver: NamespaceDriver, action: Action) -> Manifest:
        ref = self._refs.get(action.subject)
        if ref and (found := driver.state.get(ref)):
            return found
        raise Absent(f"cannot {action}: its create was refused, or it has been deleted")

    def _hold_to(self, action: Action, refusal: Refused | None) -> None:
        __tracebackhide__ = True
        message = refusal.message if refusal else ""
        for written, unique in self._names.items():
            message = message.replace(unique, written)
        wanted = action.refused
        if not (wanted in message if isinstance(wanted, str) else wanted in (None, bool(refusal))):
            words = f", with the words {wanted!r}" if isinstance(wanted, str) else ""
            raise AssertionError(
                "model and cluster agree, but not with the case\n\n"
                f"expected: {'refused' if wanted else 'admitted'}{words}\n"
                f"    live: {f'refused: {message}' if refusal else 'admitted'}"
            )
        for name, used in action.used.items():
            figures = renamed(used, self._names)
            shared = self._cluster_quotas.get(f"{CLUSTER_QUOTA.kind}/{name}")
            if self._cluster and shared:
                self._cluster.assert_used(shared, figures)
            else:
                quota = manifest("v1", "ResourceQuota", name)
                self._namespace(action.namespace).assert_used(quota, figures)
