"""A create or an update, and how it reaches the API server."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...errors import ApiError
from ...judge.answers import Answer
from ...judge.review import AdmissionReview
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...labels import WRITE
from ...model.manifest import Manifest, annotation, merged
from ...model.quota import QuotaUsage
from ...model.request import Create, Update

Route = Literal["", "apply", "put", "eviction"]
"""The usual routes have no name: POST, a merge patch and DELETE."""


@dataclass(frozen=True)
class ApiRequest:
    new: Manifest
    patch: Manifest | None = None
    """The merge patch of an update. `new` is then the object with that patch."""
    subresource: str = ""
    dry_run: bool = False
    via: Route = ""
    user: str = ""
    old: Manifest | None = None
    """What has the object's name before this request."""
    mutated: Manifest | None = None
    """A new object as the cluster's webhooks will leave it."""

    def review(self, cluster_quotas: Sequence[QuotaUsage] = ()) -> AdmissionReview:
        """The same request for the model, to which the route and the user make no difference."""
        new, dry_run = self.mutated or self.new, self.dry_run
        is_create = self.patch is None
        request = Create(new, dry_run) if is_create else Update(new, self.subresource, dry_run)
        return AdmissionReview(request, self.old, cluster_quotas)

    def send(self, client: Client, *, dry_run: bool = False) -> Answer:
        dry_run, client = dry_run or self.dry_run, client.as_user(self.user)
        try:
            if self.via:
                # Without a version, a controller's write in between is no conflict.
                whole = merged(self.new, {"metadata": {"resourceVersion": None}})
                send = client.put if self.via == "put" else client.apply
                return send(whole, self.subresource, dry_run=dry_run)
            if self.patch is None:
                return client.post(self.new, dry_run=dry_run)
            return client.patch(
                self.new, self.patch, self.subresource, dry_run=dry_run, once=not dry_run
            )
        except NotPermitted:
            raise
        except ApiError as error:
            return error

    def recovered(self, client: Client, answer: ApiError | None) -> Answer | None:
        """Once an answer has been lost, that attempt may have arrived after all."""
        if answer and answer.code == 404 and self._ends_a_deletion():
            return self.new
        found = client.read(self.new) if self.patch is None else None  # an edit is safe to repeat
        is_ours = found and annotation(found, WRITE) == annotation(self.new, WRITE)
        return found if is_ours else answer

    def _ends_a_deletion(self) -> bool:
        """An edit that takes off the last finalizer leaves nothing that a repeat could find."""
        metadata = self.new["metadata"]
        return bool(metadata.get("deletionTimestamp")) and not metadata.get("finalizers")
