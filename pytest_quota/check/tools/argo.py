"""An Argo CD sync: phases, then waves, each healthy before the next begins."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...model.manifest import name_of
from ...simulation.cluster import SimulatedCluster
from . import helm
from .stages import Intent, Stage, Tool, ToolWrite, listed, number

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
    def stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        return list(self._sync(self.actions))

    def upgrade_stages(self, sent: list[ToolWrite], cluster: SimulatedCluster) -> Sequence[Stage]:
        return list(self._sync(sent))

    def is_hook(self, action: ToolWrite) -> bool:
        return _is_hook(action)

    def _sync(self, actions: Sequence[ToolWrite]) -> Iterator[Stage]:
        """Hooks that succeed are deleted only once the whole sync has."""
        hooks: list[ToolWrite] = []
        for phase, events in _PHASES.items():
            due = [each for each in actions if _is_due(each, phase, events)]
            due.sort(key=lambda each: (_wave(each), helm.by_kind(each), name_of(each.manifest)))
            for wave, together in groupby(due, key=_wave):
                sent = list(together)
                new = list(filter(_is_hook, sent))
                hooks += new
                if earlier := _deleted(new, "BeforeHookCreation"):
                    yield Stage(earlier)
                ended = [each.to(Intent.FINISH) for each in new]
                title = f"in wave {wave} of {phase}"
                yield Stage(sent + ended, title, waits=True, on_failure=_deleted(new, "HookFailed"))
        if succeeded := _deleted(hooks, "HookSucceeded"):
            yield Stage(succeeded)


def _is_hook(action: ToolWrite) -> bool:
    return bool(listed(action, HOOK) or set(listed(action, helm.HOOK)) - {"crd-install"})


def _is_due(action: ToolWrite, phase: str, events: Sequence[str]) -> bool:
    if own := listed(action, HOOK):
        return phase in own
    if _is_hook(action):
        return not set(events).isdisjoint(listed(action, helm.HOOK))
    return phase == "Sync"


def _wave(action: ToolWrite) -> int:
    wave = number(action, WAVE)
    return number(action, helm.WEIGHT) or 0 if wave is None else wave


def _deleted(hooks: Sequence[ToolWrite], policy: str) -> list[ToolWrite]:
    """Unlike Helm, Argo CD ignores a policy that is written in another case."""

    def policies(hook: ToolWrite) -> set[str]:
        own = {*listed(hook, DELETE_POLICY)} & {*_POLICIES.values()}
        of_helm = {_POLICIES[p] for p in listed(hook, helm.DELETE_POLICY) if p in _POLICIES}
        return own | of_helm or {"BeforeHookCreation"}

    return [each.to(Intent.DELETE) for each in hooks if policy in policies(each)]
