"""Taking off the finalizers that a test put on its objects. No controller would."""

from tenacity import retry, retry_if_exception, stop_after_attempt

from ...errors import ApiError
from ...kube.client import Client, accept, path
from ...model.manifest import Manifest, dig, items, name_of

_OURS = "pytest-quota.io/"
_MANAGER = "pytest-quota"
# Kubernetes takes these off once it has done what they stand for, also if a test has sent them.
_PASSING = (
    "foregroundDeletion",
    "kubernetes.io/",
    "batch.kubernetes.io/",
    "service.kubernetes.io/",
)


@retry(
    retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.code == 409),
    stop=stop_after_attempt(10),
    reraise=True,
)
def release(client: Client, known: Manifest) -> None:
    """A controller's finalizer stays: it may stand for a volume or a balancer that costs money."""
    if all(each.startswith(_PASSING) for each in items(known, "metadata", "finalizers")):
        return
    kind = client.kinds.of(known)
    where = path(kind, dig(known, "metadata", "namespace") or "", name_of(known))
    try:
        # Through the transport, since the client drops the managed fields.
        metadata = client.transport.request("GET", where, headers=accept(kind, True))["metadata"]
        finalizers = items(metadata, "finalizers")
        kept = [each for each in finalizers if not _is_a_tests(each, metadata)]
        if kept != finalizers:
            unchanged = {"resourceVersion": metadata["resourceVersion"]}
            client.patch(known, {"metadata": {"finalizers": kept, **unchanged}})
    except ApiError as error:
        if error.code != 404:
            raise


def _is_a_tests(finalizer: str, metadata: Manifest) -> bool:
    sent = (
        dig(entry, "fieldsV1", "f:metadata", "f:finalizers") or ()
        for entry in items(metadata, "managedFields")
        if entry.get("manager") == _MANAGER
    )
    was_sent = any(f'v:"{finalizer}"' in each for each in sent)
    return finalizer.startswith(_OURS) or (was_sent and not finalizer.startswith(_PASSING))
