"""The one table of what differs by release or feature gate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from .defects import Defect
from .release import NEWEST_RUN, Release, Span


class Stages(NamedTuple):
    """The minor releases in which a gate appeared, became the default and became mandatory."""

    flag: str
    alpha: int
    default: int
    locked: int | None = None


class Gate(Enum):
    SIDECARS = Stages("SidecarContainers", 28, 29, 33)
    RESIZE = Stages("InPlacePodVerticalScaling", 27, 33, 35)
    INIT_RESIZE = Stages("InPlacePodVerticalScalingInitContainers", 36, 36)
    POD_LEVEL = Stages("PodLevelResources", 32, 34)
    POD_LEVEL_RESIZE = Stages("InPlacePodLevelResourcesVerticalScaling", 35, 36)
    EXPANSION_RECOVERY = Stages("RecoverVolumeExpansionFailure", 23, 32, 34)
    ATTRIBUTES_CLASS = Stages("VolumeAttributesClass", 29, 34)
    DEVICES = Stages("DynamicResourceAllocation", 26, 34, 35)
    DEVICE_ALTERNATIVES = Stages("DRAPrioritizedList", 33, 34)
    EXTENDED_DEVICES = Stages("DRAExtendedResource", 34, 36)


class When(NamedTuple):
    what: str
    releases: Span = Span()
    gate: Gate | None = None


class Feature(Enum):
    """A behaviour that only some clusters have. Rows that start after 1.34 have not been run."""

    SIDECARS = When("init containers can be sidecars", gate=Gate.SIDECARS)
    OVERHEAD_ON_EVERY_LIMIT = When("overhead is added to absent limits too", Span(last=25))

    POD_LEVEL_FIELD = When("a pod's `resources` are parsed, if only to be dropped", Span(first=32))
    POD_LEVEL_RESOURCES = When("pods can have resources of their own", gate=Gate.POD_LEVEL)
    POD_LEVEL_HUGEPAGES = When("those include hugepages", Span(first=33), Gate.POD_LEVEL)
    POD_LEVEL_HUGEPAGE_TOTALS = When(
        "whose limit covers the containers' total", Span(first=34), Gate.POD_LEVEL
    )
    POD_LEVEL_ABSENT_IS_ZERO = When(
        "a pod-level request left out is taken for zero", Span(32, 33), Gate.POD_LEVEL
    )
    POD_LEVEL_RESIZE = When("and can be resized", gate=Gate.POD_LEVEL_RESIZE)

    UPDATE_CHECKS_QOS = When("any update is checked for a change of QoS class", Span(last=31))
    RESIZE = When("containers can be resized in place", gate=Gate.RESIZE)
    RESIZE_SUBRESOURCE = When("through `pods/resize`", Span(first=32), Gate.RESIZE)
    SIDECAR_RESIZE = When("sidecars too", Span(first=33), Gate.RESIZE)
    INIT_RESIZE = When("and other init containers", gate=Gate.INIT_RESIZE)
    MEMORY_SHRINKS_ONLY_BY_RESTART = When(
        "a memory limit is added or lowered only with a restart", Span(33, 33), Gate.RESIZE
    )
    CHARGES_ALLOCATED = When("a resize costs the allocated requests", Span(last=31), Gate.RESIZE)
    CHARGES_ACTUAL = When("a resize costs the actual resources", Span(32, 32), Gate.RESIZE)
    CHARGES_BOTH = When("a resize costs the larger of the two", Span(first=33), Gate.RESIZE)
    RESIZE_TOTALS_FIRST = When("compared as pod totals", Span(first=37), Gate.RESIZE)

    EXPANSION_RECOVERY = When("a claim costs its allocation", gate=Gate.EXPANSION_RECOVERY)
    ATTRIBUTES_CLASSES = When("claims can name an attributes class", gate=Gate.ATTRIBUTES_CLASS)
    ATTRIBUTES_UNDO = When("and drop one not yet applied", Span(first=34), Gate.ATTRIBUTES_CLASS)
    ATTRIBUTES_SCOPE_VALID = When("the VolumeAttributesClass scope is accepted", Span(first=33))
    ATTRIBUTES_SCOPE = When("and selects claims", Span(first=33), Gate.ATTRIBUTES_CLASS)

    DEVICE_CLAIMS = When("devices are counted by class", Span(first=31), Gate.DEVICES)
    DEVICE_ALTERNATIVES = When("with their alternatives", gate=Gate.DEVICE_ALTERNATIVES)
    EXTENDED_DEVICES = When("and as extended resources", Span(first=35), Gate.EXTENDED_DEVICES)

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Rules:
    """What one cluster goes by. `Feature.X in rules` and `Defect.Y in rules` both ask it."""

    release: Release
    gates: frozenset[Gate]
    defects: frozenset[Defect] = frozenset()

    @staticmethod
    def of(release: Release = NEWEST_RUN) -> Rules:
        """A release with its default gates and none of its defects."""
        return Rules(release, frozenset(g for g in Gate if g.value.default <= release.minor))

    @cached_property
    def features(self) -> frozenset[Feature]:
        return frozenset(
            feature
            for feature in Feature
            if feature.value.releases.covers(self.release)
            and feature.value.gate in {None, *self.gates}
        )

    @cached_property
    def known_defects(self) -> tuple[Defect, ...]:
        return tuple(defect for defect in Defect if defect.value.releases.covers(self.release))

    def with_defects(self, *defects: Defect) -> Rules:
        return replace(self, defects=frozenset(defects))

    def __contains__(self, rule: Feature | Defect) -> bool:
        return rule in self.features or rule in self.defects
