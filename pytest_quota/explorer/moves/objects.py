"""Services, device claims and plain counted objects, and what can be done to any object."""

from ...labels import HOLD
from ...manifests import manifest, ports
from ...model.kinds import CONFIG_MAP, DEVICE_CLAIM, POD, SECRET, SERVICE, SERVICE_ACCOUNT
from ...model.manifest import GroupKind, Manifest, dig
from ...model.rules import Feature
from ..case import WIDGET, Action, create, delete, patch, subject_of
from ..completion import EXPLICIT_DEVICE
from ..generator_state import GeneratorState

DEVICE_CLASSES = ("gpu", "nic")
COUNTED = (
    CONFIG_MAP,
    SECRET,
    SERVICE_ACCOUNT,
    GroupKind("coordination.k8s.io", "Lease"),
    GroupKind("rbac.authorization.k8s.io", "Role"),
)
_SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer")


def create_service(state: GeneratorState) -> Action:
    spec = {"type": state.pick(_SERVICE_TYPES), "ports": ports(state.pick((1, 2, 3)))}
    return create(state.new(SERVICE, spec=spec | _balancing(state, spec["type"])))


def edit_service(state: GeneratorState) -> Action:
    service = state.any_of(SERVICE)
    spec: Manifest = {"type": state.pick((service["spec"]["type"], *_SERVICE_TYPES))}
    if state.one_in(2):
        spec["ports"] = ports(state.pick((1, 2, 3, 4)))
    return patch(service, {"spec": spec | _balancing(state, spec["type"])})


def _balancing(state: GeneratorState, service_type: object) -> Manifest:
    if service_type != "LoadBalancer":
        return {}
    allocation = {"allocateLoadBalancerNodePorts": state.pick((False, False, True))}
    return state.pick(({}, allocation, allocation, {"externalTrafficPolicy": "Local"}))


def create_device_claim(state: GeneratorState) -> Action:
    def devices() -> Manifest:
        amount: Manifest = state.pick(({}, {"count": 2}, {"count": 3}, {"allocationMode": "All"}))
        return {"deviceClassName": state.pick(DEVICE_CLASSES), **amount}

    def request() -> Manifest:
        if Feature.DEVICE_ALTERNATIVES in state.rules and state.one_in(3):
            choices = range(state.pick((1, 2, 3)))
            return {"firstAvailable": [{"name": f"choice-{n}", **devices()} for n in choices]}
        return {"exactly": devices()}

    requests = [{"name": f"request-{n}", **request()} for n in range(state.pick((1, 2, 3)))]
    return create(state.new(DEVICE_CLAIM, spec={"devices": {"requests": requests}}))


def create_counted(state: GeneratorState) -> Action:
    return create(state.new(state.pick(COUNTED)))


def create_widget(state: GeneratorState) -> Action:
    return create(state.new(WIDGET.group_kind, spec={"size": state.pick((1, 2, 3))}))


def device_class(name: str) -> Manifest:
    """It selects no device, and answers to an extended resource as well as to its own name."""
    spec = {
        "extendedResourceName": EXPLICIT_DEVICE + name,
        "selectors": [{"cel": {"expression": "false"}}],
    }
    return manifest("resource.k8s.io/v1", "DeviceClass", name, spec=spec)


def create_again(state: GeneratorState) -> Action:
    subject = subject_of(state.any_of())
    return next(s for s in state.steps if (s.verb, s.subject) == ("create", subject))


def relabel(state: GeneratorState) -> Action:
    return patch(
        state.any_of(), {"metadata": {"labels": {"edited": f"in-step-{len(state.steps)}"}}}
    )


def hold_or_release(state: GeneratorState) -> Action:
    """A finalizer keeps a deleted object, which then still counts."""
    found = state.any_of(state.pick((POD, POD, CONFIG_MAP, WIDGET.group_kind)))
    held = dig(found, "metadata", "finalizers")
    return patch(found, {"metadata": {"finalizers": None if held else [HOLD]}})


def delete_object(state: GeneratorState) -> Action:
    return delete(state.any_of())
