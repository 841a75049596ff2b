"""An Argo CD sync: phases, then waves, each healthy before the next begins."""

from collections.abc import Iterator
from itertools import groupby

from ...model.manifest import name_of
from ...simulation.cluster import SimulatedCluster
from ..stages import Intent, Stage, Tool, ToolWrite, Writes, listed, number
from . import helm

HOOK = "argocd.argoproj.io/hook"
WAVE = "argocd.argoproj.io/sync-wave"
DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
OPTIONS = "argocd.argoproj.io/sync-options"

# A sync knows no install from an upgrade, so it runs Helm's hooks for both.
_PHASES = {
    "PreSync": ("pre-install", "pre-upgrade"),
    "Sync": (),
    "PostSync": ("post-install", "post-upgrade"),
}
_POLICIES = {
    "before-hook-creation": "BeforeHookCreation",
    "hook-succeeded": "HookSucceeded",
    "hook-failed": "HookFailed",
}


class Argo(Tool):
    def is_hook(self, action: ToolWrite) -> bool:
        return bool(listed(action, HOOK) or set(listed(action, helm.HOOK)) - {"crd-install"})

    def stages(self, cluster: SimulatedCluster, again: Writes | None = None) -> Iterator[Stage]:
        """Hooks that succeed are deleted only once the whole sync has."""
        hooks: list[ToolWrite] = []
        for phase in _PHASES:
            due = [a for a in (self.actions if again is None else again) if self._is_due(a, phase)]
            due.sort(key=lambda each: (_wave(each), helm.by_kind(each), name_of(each.manifest)))
            for wave, together in groupby(due, key=_wave):
                sent = list(together)
                new = list(filter(self.is_hook, sent))
                hooks += new
                yield Stage(_deleted(new, "BeforeHookCreation"))
                ended = [each.to(Intent.FINISH) for each in new]
                title = f"in wave {wave} of {phase}"
                yield Stage(sent + ended, title, waits=True, on_failure=_deleted(new, "HookFailed"))
        yield Stage(_deleted(hooks, "HookSucceeded"))

    def _is_due(self, action: ToolWrite, phase: str) -> bool:
        if own := listed(action, HOOK):
            return phase in own
        if self.is_hook(action):
            return not set(_PHASES[phase]).isdisjoint(listed(action, helm.HOOK))
        return phase == "Sync"


def _wave(action: ToolWrite) -> int:
    wave = number(action, WAVE)
    return number(action, helm.WEIGHT) or 0 if wave is None else wave


def _deleted(hooks: Writes, policy: str) -> list[ToolWrite]:
    """Unlike Helm, Argo CD ignores a policy that is written in another case."""

    def policies(hook: ToolWrite) -> set[str]:
        own = {*listed(hook, DELETE_POLICY)} & {*_POLICIES.values()}
        of_helm = {_POLICIES[p] for p in listed(hook, helm.DELETE_POLICY) if p in _POLICIES}
        return own | of_helm or {"BeforeHookCreation"}

    return [each.to(Intent.DELETE) for each in hooks if policy in policies(each)]
