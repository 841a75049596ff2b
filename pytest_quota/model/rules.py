"""The one table of what differs by release or feature gate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from .defects import Defect
from .release import NEWEST_KNOWN, NEWEST_RUN, OLDEST_RUN, Release, Span


class Stages(NamedTuple):
    """The minor releases in which a gate appeared, became the default and became mandatory."""

    flag: str
    alpha: int
    default: int
    locked: int | None = None

    @property
    def optional(self) -> Span:
        """The releases in which a cluster's owner can switch it."""
        return Span(self.alpha, self.locked and self.locked - 1)


class Gate(Enum):
    SIDECARS = Stages("SidecarContainers", 28, 29, 33)
    RESIZE = Stages("InPlacePodVerticalScaling", 27, 33, 35)
    INIT_RESIZE = Stages("InPlacePodVerticalScalingInitContainers", 36, 36, 37)
    POD_LEVEL = Stages("PodLevelResources", 32, 34)
    POD_LEVEL_RESIZE = Stages("InPlacePodLevelResourcesVerticalScaling", 35, 36)
    POD_LEVEL_DEFAULTING = Stages("PodLevelResourcesFixDefaulting", 37, 37)
    POD_LEVEL_QOS = Stages("PodLevelResourcesFixKubeletQOSClass", 37, 37)
    EXPANSION_RECOVERY = Stages("RecoverVolumeExpansionFailure", 23, 32, 34)
    ATTRIBUTES_CLASS = Stages("VolumeAttributesClass", 29, 34, 36)
    DEVICES = Stages("DynamicResourceAllocation", 26, 34, 35)
    DEVICE_ALTERNATIVES = Stages("DRAPrioritizedList", 33, 34)
    EXTENDED_DEVICES = Stages("DRAExtendedResource", 34, 36)


class When(NamedTuple):
    what: str
    releases: Span = Span()
    gate: Gate | None = None


class Feature(Enum):
    """A behaviour that only some clusters have. Rows that start after 1.36 have not been run."""

    SIDECARS = When("init containers can be sidecars", gate=Gate.SIDECARS)
    OVERHEAD_ON_EVERY_LIMIT = When("overhead is added to absent limits too", Span(last=25))

    POD_LEVEL_FIELD = When("a pod's `resources` are parsed, if only to be dropped", Span(first=32))
    POD_LEVEL_RESOURCES = When("pods can have resources of their own", gate=Gate.POD_LEVEL)
    POD_LEVEL_HUGEPAGES = When(
        "a pod's resources include hugepages", Span(first=33), Gate.POD_LEVEL
    )
    POD_LEVEL_HUGEPAGE_TOTALS = When(
        "a pod's hugepages limit covers its containers' total", Span(first=34), Gate.POD_LEVEL
    )
    POD_LEVEL_ABSENT_IS_ZERO = When(
        "a pod-level request left out is taken for zero", Span(32, 33), Gate.POD_LEVEL
    )
    POD_LEVEL_RESIZE = When(
        "a pod's resources can be resized", Span(first=35), Gate.POD_LEVEL_RESIZE
    )
    POD_LEVEL_RESIZE_VALIDATED = When(
        "a resize of a pod's resources is validated even without its gate", Span(first=35)
    )
    POD_LEVEL_DEFAULTS_LAST = When(
        "a pod's resources are completed once, after LimitRanges", gate=Gate.POD_LEVEL_DEFAULTING
    )
    EMPTY_POD_LEVEL_IGNORED = When("`resources: {}` does not decide QoS", gate=Gate.POD_LEVEL_QOS)

    UPDATE_CHECKS_QOS = When("any update is checked for a change of QoS class", Span(last=31))
    RESIZE = When("containers can be resized in place", gate=Gate.RESIZE)
    RESIZE_SUBRESOURCE = When("a resize goes through `pods/resize`", Span(first=32), Gate.RESIZE)
    SIDECAR_RESIZE = When("sidecars can be resized", Span(first=33), Gate.RESIZE)
    INIT_RESIZE = When("any init container can be resized", gate=Gate.INIT_RESIZE)
    INIT_RESIZE_NAMES_CONTAINER = When(
        "a forbidden change to an init container is reported at that container", Span(first=36)
    )
    MEMORY_SHRINKS_ONLY_BY_RESTART = When(
        "a memory limit is added or lowered only with a restart", Span(33, 33), Gate.RESIZE
    )
    CHARGES_ALLOCATED = When("a resize costs the allocated requests", Span(last=31), Gate.RESIZE)
    CHARGES_ACTUAL = When("a resize costs the actual resources", Span(32, 32), Gate.RESIZE)
    CHARGES_BOTH = When("a resize costs allocated or actual, if more", Span(first=33), Gate.RESIZE)
    RESIZE_TOTALS_FIRST = When(
        "a resize is compared by the pod's totals", Span(first=37), Gate.RESIZE
    )

    RANGES_SKIP_UNCHANGED = When("LimitRanges judge only what a resize changes", Span(first=38))
    RANGES_COMPARE_EXACTLY = When("LimitRanges round nothing, however large", Span(first=38))
    QUOTA_KEEPS_HELD_VALUES = When("an edit does not revalidate unchanged limits", Span(first=38))
    EMPTY_RUNTIME_CLASS = When('`runtimeClassName: ""` names no class', Span(first=38))

    EXPANSION_RECOVERY = When("a claim costs its allocation", gate=Gate.EXPANSION_RECOVERY)
    ATTRIBUTES_CLASSES = When("claims can name an attributes class", gate=Gate.ATTRIBUTES_CLASS)
    ATTRIBUTES_UNDO = When(
        "an unapplied class can be dropped", Span(first=34), Gate.ATTRIBUTES_CLASS
    )
    ATTRIBUTES_SCOPE_VALID = When("the VolumeAttributesClass scope is accepted", Span(first=33))
    ATTRIBUTES_SCOPE = When(
        "claims are scoped by their class", Span(first=33), Gate.ATTRIBUTES_CLASS
    )

    DEVICE_CLAIMS = When("devices are counted by class", Span(first=31), Gate.DEVICES)
    DEVICE_ALTERNATIVES = When("device alternatives are counted", gate=Gate.DEVICE_ALTERNATIVES)
    IMPLICIT_DEVICE_KEYS = When("a pod's request for a device class is tracked", Span(first=35))
    EXTENDED_DEVICES = When(
        "claims count as extended resources too", Span(first=35), Gate.EXTENDED_DEVICES
    )
    ONE_GENERATED_CLAIM = When(
        "a pod pays for only one of its generated claims", Span(first=36), Gate.EXTENDED_DEVICES
    )

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Rules:
    """What one cluster goes by. `Feature.X in rules` and `Defect.Y in rules` both ask it."""

    release: Release
    gates: frozenset[Gate]
    defects: frozenset[Defect] = frozenset()
    emulated: Release | None = None
    """The older release whose gates and APIs the server emulates. Ungated code is still its own."""
    unmet_gates: frozenset[str] = frozenset()
    """On a release that is newer than the model, the gates that are on and that it has not met."""

    @staticmethod
    def of(release: Release = NEWEST_RUN, emulated: Release | None = None) -> Rules:
        """A release with its default gates and none of its defects."""
        minor = (emulated or release).modelled.minor
        gates = frozenset(gate for gate in Gate if gate.value.default <= minor)
        return Rules(release, gates, emulated=emulated)

    @staticmethod
    def of_server(version: str, emulation_minor: str = "") -> Rules:
        """From `gitVersion` and `emulationMinor` of its `/version`."""
        release = Release.parse(version)
        emulated = Release.parse(f"{release.major}.{emulation_minor or release.minor}")
        return Rules.of(release, emulated if emulated < release else None)

    @property
    def is_newer_than_the_model(self) -> bool:
        return self.release > NEWEST_KNOWN

    @property
    def caveat(self) -> str:
        """Why the model may be wrong about this release, if it was never compared with it."""
        release = self.release
        if self.is_newer_than_the_model:
            alphas = "'s alphas" if release.modelled > NEWEST_KNOWN else ""
            used = f"the rules of {release.modelled}{alphas} are used"
            return f"{release} is newer than the model, so {used}"
        if OLDEST_RUN <= release <= NEWEST_RUN:
            return ""
        run = f"any release that the suites were run on ({OLDEST_RUN} to {NEWEST_RUN})"
        if release < OLDEST_RUN:
            return f"{release} is older than {run}"
        return f"{release} is newer than {run}, so its rules were only read"

    @cached_property
    def features(self) -> frozenset[Feature]:
        return frozenset(
            feature
            for feature in Feature
            if feature.value.releases.covers(self.release.modelled)
            and feature.value.gate in {None, *self.gates}
        )

    @cached_property
    def optional_gates(self) -> tuple[Gate, ...]:
        """Those that make a difference in this release and that its owner can switch."""
        used = {f.value.gate for f in Feature if f.value.releases.covers(self.release.modelled)}
        release = (self.emulated or self.release).modelled
        return tuple(gate for gate in Gate if gate in used and gate.value.optional.covers(release))

    @cached_property
    def known_defects(self) -> tuple[Defect, ...]:
        release = self.release.modelled
        return tuple(defect for defect in Defect if defect.value.releases.covers(release))

    def with_defects(self, *defects: Defect) -> Rules:
        return replace(self, defects=frozenset(defects))

    def __contains__(self, rule: Feature | Defect) -> bool:
        return rule in self.features or rule in self.defects
