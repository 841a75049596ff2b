"""Services, device claims and plain counted objects, and what can be done to any object."""

from ...labels import HOLD
from ...manifests import ports
from ...model.kinds import CONFIG_MAP, DEVICE_CLAIM, POD, SECRET, SERVICE, SERVICE_ACCOUNT
from ...model.manifest import GroupKind, Manifest, dig
from ...model.rules import Feature
from ..case import Step, create, delete, patch, subject_of
from ..scene import Scene

DEVICE_CLASSES = ("gpu", "nic")
COUNTED = (
    CONFIG_MAP,
    SECRET,
    SERVICE_ACCOUNT,
    GroupKind("coordination.k8s.io", "Lease"),
    GroupKind("rbac.authorization.k8s.io", "Role"),
)
_SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer")


def create_service(scene: Scene) -> Step:
    spec = {"type": scene.pick(_SERVICE_TYPES), "ports": ports(scene.pick((1, 2, 3)))}
    return create(scene.new(SERVICE, spec=spec | _balancing(scene, spec["type"])))


def edit_service(scene: Scene) -> Step | None:
    if not (service := scene.any_of(SERVICE)):
        return None
    spec: Manifest = {"type": scene.pick((service["spec"]["type"], *_SERVICE_TYPES))}
    if scene.one_in(2):
        spec["ports"] = ports(scene.pick((1, 2, 3, 4)))
    return patch(service, {"spec": spec | _balancing(scene, spec["type"])})


def _balancing(scene: Scene, service_type: object) -> Manifest:
    if service_type != "LoadBalancer":
        return {}
    allocation = {"allocateLoadBalancerNodePorts": scene.pick((False, False, True))}
    return scene.pick(({}, allocation, allocation, {"externalTrafficPolicy": "Local"}))


def create_device_claim(scene: Scene) -> Step:
    def devices() -> Manifest:
        amount: Manifest = scene.pick(({}, {"count": 2}, {"count": 3}, {"allocationMode": "All"}))
        return {"deviceClassName": scene.pick(DEVICE_CLASSES), **amount}

    def request() -> Manifest:
        if Feature.DEVICE_ALTERNATIVES in scene.rules and scene.one_in(3):
            choices = range(scene.pick((1, 2, 3)))
            return {"firstAvailable": [{"name": f"choice-{n}", **devices()} for n in choices]}
        return {"exactly": devices()}

    requests = [{"name": f"request-{n}", **request()} for n in range(scene.pick((1, 2, 3)))]
    return create(scene.new(DEVICE_CLAIM, spec={"devices": {"requests": requests}}))


def create_counted(scene: Scene) -> Step:
    return create(scene.new(scene.pick(COUNTED)))


def _any_object(scene: Scene) -> Manifest | None:
    found = list(scene.ledger)[-64:]
    return scene.pick(found) if found else None


def create_again(scene: Scene) -> Step | None:
    if not (found := _any_object(scene)):
        return None
    return next(s for s in scene.steps if (s.verb, s.subject) == ("create", subject_of(found)))


def relabel(scene: Scene) -> Step | None:
    found = _any_object(scene)
    labels = {"edited": f"in-step-{len(scene.steps)}"}
    return patch(found, {"metadata": {"labels": labels}}) if found else None


def hold_or_release(scene: Scene) -> Step | None:
    """A finalizer keeps a deleted object, which then still counts."""
    found = scene.any_of(scene.pick((POD, POD, CONFIG_MAP)))
    if not found:
        return None
    held = dig(found, "metadata", "finalizers")
    return patch(found, {"metadata": {"finalizers": None if held else [HOLD]}})


def delete_object(scene: Scene) -> Step | None:
    found = _any_object(scene)
    return delete(found) if found else None
