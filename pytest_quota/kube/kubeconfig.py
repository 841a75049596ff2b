"""What a kubeconfig says about one context, read as kubectl reads it."""

from __future__ import annotations

import os
from base64 import b64decode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo
from pydantic.alias_generators import to_camel

from ..documents import read_documents
from ..errors import BadInput

IN_CLUSTER = "in-cluster"
"""The context that stands for a pod's service account, unless a kubeconfig has one of that name."""
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def _beside_its_kubeconfig(path: str, info: ValidationInfo) -> str:
    return str(info.context.parent / path) if info.context else path


def _command(command: str, info: ValidationInfo) -> str:
    return _beside_its_kubeconfig(command, info) if os.sep in command else command


File = Annotated[str, AfterValidator(_beside_its_kubeconfig)]
Data = Annotated[bytes, BeforeValidator(lambda text: b64decode(str(text)))]


class _Entry(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, alias_generator=lambda name: name.replace("_", "-"), hide_input_in_errors=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {key: value for key, value in written.items() if value not in (None, "")}

    def __repr_args__(self) -> Iterator[Any]:
        return iter(())  # pytest prints the arguments of every frame


_E = TypeVar("_E", bound=_Entry)


class Server(_Entry):
    """An entry of `clusters`."""

    server: str
    certificate_authority: File = ""
    certificate_authority_data: Data = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] = []

    @property
    def url(self) -> str:
        return (self.server if "://" in self.server else f"http://{self.server}").rstrip("/")

    def authority(self) -> bytes:
        return self.certificate_authority_data or contents(self.certificate_authority)


class Variable(_Entry):
    name: str
    value: str = ""


class Exec(_Entry):
    model_config = pydantic.ConfigDict(alias_generator=to_camel)

    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: Annotated[str, AfterValidator(_command)]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(_Entry):
    name: str
    config: dict[str, str] = {}


class User(_Entry):
    token: str = ""
    token_file: File = Field(default="", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: File = ""
    client_certificate_data: Data = b""
    client_key: File = ""
    client_key_data: Data = b""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @pydantic.model_validator(mode="after")
    def _impersonates_someone(self) -> User:
        if not self.as_user and (self.as_uid or self.as_groups or self.as_user_extra):
            raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
        return self


class _Context(_Entry):
    cluster: str
    user: str = ""
    namespace: str = "default"


class Access(NamedTuple):
    """A context with the entries that it names, and where to read it again."""

    server: Server
    user: User
    namespace: str
    files: Sequence[Path] = ()
    context: str = IN_CLUSTER


def read_context(files: Sequence[Path], name: str) -> Access:
    """Missing and empty files are passed over, and the first file to define a name wins."""
    configs = {file: _read_kubeconfig(file) for file in files if file.exists()}
    where = os.pathsep.join(map(str, files))
    tables: dict[str, dict[str, tuple[Path, Any]]] = {"context": {}, "cluster": {}, "user": {}}
    for file, config in configs.items():
        for sort, table in tables.items():
            for entry in config.get(f"{sort}s") or ():
                table.setdefault(str(entry.get("name")), (file, entry.get(sort) or {}))

    if name not in tables["context"]:
        if name == IN_CLUSTER:
            return _of_this_pod()
        hint = f". In a pod, the context {IN_CLUSTER} is its service account" * bool(_pods_server())
        if not configs:
            raise BadInput(f"no context {name!r}: there is no kubeconfig at {where}{hint}")
        known = ", ".join(sorted(tables["context"])) or "none"
        raise BadInput(f"no context {name!r} in {where}; it has: {known}{hint}")

    def entry_of(model: type[_E], sort: str, wanted: str) -> _E:
        if wanted not in tables[sort]:
            raise BadInput(f"the context {name!r} names a {sort} {wanted!r} that {where} lacks")
        file, written = tables[sort][wanted]
        try:
            return model.model_validate(written, context=file.absolute())
        except pydantic.ValidationError as error:
            raise BadInput(f"the {sort} {wanted!r} in {file}: {problems_of(error)}") from None

    context = entry_of(_Context, "context", name)
    server = entry_of(Server, "cluster", context.cluster)
    user = entry_of(User, "user", context.user) if context.user else User()
    return Access(server, user, context.namespace, files, name)


def _read_kubeconfig(file: Path) -> dict[str, Any]:
    config: object = next(iter(read_documents(file)), {})
    if not isinstance(config, dict):
        raise BadInput(f"{file} is not a kubeconfig: it holds no mapping")
    for key in ("contexts", "clusters", "users"):
        entries = config.get(key) or []
        if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
            raise BadInput(f"{file} is not a kubeconfig: `{key}` is not a list of mappings")
    return config


def contents(path: str) -> bytes:
    """Of a file that a kubeconfig names, if it names one."""
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        why = error.strerror
        raise BadInput(f"cannot read {path}, which the kubeconfig names: {why}") from None


def problems_of(error: pydantic.ValidationError) -> str:
    """Without the values, which may be secret."""
    return "; ".join(
        ": ".join(filter(None, (".".join(map(str, each["loc"])), each["msg"])))
        for each in error.errors()
    )


def _pods_server() -> str:
    """The API server's URL, if this is a pod with a service account."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (SERVICE_ACCOUNT / "token").is_file()):
        return ""
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def _of_this_pod() -> Access:
    if not (url := _pods_server()):
        raise BadInput(
            f"the context {IN_CLUSTER} needs a pod with a service account: "
            f"KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT and {SERVICE_ACCOUNT / 'token'}"
        )
    authority, token = (str(SERVICE_ACCOUNT / name) for name in ("ca.crt", "token"))
    return Access(
        Server.model_validate({"server": url, "certificate-authority": authority}),
        User.model_validate({"tokenFile": token}),
        os.environ.get("POD_NAMESPACE")
        or contents(str(SERVICE_ACCOUNT / "namespace")).decode().strip(),
    )
