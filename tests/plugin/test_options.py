"""A mistake in the options is one message that names it."""

import json
import socket
from importlib.metadata import version

import pytest

from pytest_quota.commands.main import main
from pytest_quota.config.settings import OPTIONS
from pytest_quota.errors import BadInput
from pytest_quota.kube.connection import Connection
from pytest_quota.manifests import pod
from pytest_quota.plugin.configuration import settings_of
from tests.rigs.proxy import Response, proxy, write_kubeconfig
from tests.rigs.runs import finish, run, start


def said(pytester, code, *arguments):
    pytester.makepyfile("def test_one(quota_namespace): ...\ndef test_two(quota_namespace): ...")
    result = pytester.runpytest_subprocess(*arguments)
    output = "\n".join([*result.outlines, *result.errlines])
    assert (result.ret, "Traceback" in output, "test_one" in output) == (code, False, False), output
    return output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--quota-timeout=nan", "'nan' is not a number of seconds"),
        ("--quota-kube-version=latest", "'latest' is not a version"),
        ("--quota-binaries=.", "has no executable etcd, kube-apiserver"),
        ("--kube-context=x --quota-cluster=kind", "each choose a cluster"),
        ("--quota-cleanup", "needs --kube-context"),
        ("-o quota_cluster=minikube", "quota_cluster in the ini file: 'minikube' is not one of"),
        ("--quota-cluster=kind --kind-bin=nowhere", "nowhere is not an executable"),
    ],
)
def test_bad_options(pytester, arguments, message):
    assert message in said(pytester, 4, *arguments.split())


@pytest.mark.parametrize("workers", ["0", "2"])
def test_an_unknown_context_lists_the_known_ones(pytester, context, workers):
    assert f"it has: {context}" in said(pytester, 4, "--kube-context=typo", "-n", workers)


@pytest.mark.parametrize("text", ["users: [{token: hunter2", "- hunter2", "hunter2", ""])
def test_a_damaged_kubeconfig_is_named_but_not_quoted(pytester, monkeypatch, text):
    monkeypatch.setenv("KUBECONFIG", str(pytester.makefile(".yaml", damaged=text)))
    output = said(pytester, 4, "--kube-context=any")
    assert ("damaged.yaml" in output, "hunter2" in output) == (True, False)


def test_an_unreachable_server(pytester, plane, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        connection = write_kubeconfig(pytester.path / "config", server, plane.folder / "ca.crt")
        monkeypatch.setenv("KUBECONFIG", connection.kubeconfig)
        assert f"cannot reach {server}" in said(pytester, 3, "--kube-context=rig")


def test_rejected_credentials(pytester, plane, admin, monkeypatch):
    connection = write_kubeconfig(
        pytester.path / "config", admin.transport.server, plane.folder / "ca.crt"
    )
    monkeypatch.setenv("KUBECONFIG", connection.kubeconfig)
    assert "401: Unauthorized" in said(pytester, 3, "--kube-context=rig")


def test_several_kubeconfigs_are_merged(plane, admin, tmp_path, monkeypatch):
    first = write_kubeconfig(tmp_path / "first", "https://127.0.0.1:1", plane.folder / "ca.crt")
    monkeypatch.setenv("KUBECONFIG", f"{first.kubeconfig}:{plane.cluster.connection.kubeconfig}")
    chosen = Connection.of_user(plane.cluster.connection.context)
    assert chosen.configuration().host == admin.transport.server


def test_the_command_line_overrides_the_ini_file(pytester):
    pytester.makeini(
        "[pytest]\nquota_timeout = 3\nquota_strict = true\nquota_kube_version = 1.30\n"
        "quota_require = core rollout\nquota_reports = out"
    )
    ini = settings_of(pytester.parseconfig())
    assert (ini.timeout, ini.strict, ini.kube_version) == (3, True, "1.30")
    assert (ini.require, ini.reports) == (("core", "rollout"), pytester.path / "out")

    given = settings_of(pytester.parseconfig("--quota-timeout=9", "--kube-context=mine"))
    assert (given.timeout, given.kube_context, given.kube_version) == (9, "mine", None)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("--kube-context theirs", ""),
        ("--kube-context=theirs", ""),
        ("--kubeconfig=theirs", "--kube-context=mine"),
        ("--quota-namespace=theirs", "--kube-context=mine"),
        ("--quota-allow-running-pods", "--kube-context=mine --quota-namespace=mine"),
        ("--quota-cleanup", "--kube-context=mine"),
    ],
)
def test_no_ini_file_points_a_run_at_a_cluster(pytester, monkeypatch, written, typed):
    pytester.makeini(f"[pytest]\naddopts = {written}")
    with pytest.raises(BadInput, match="comes from a file"):
        settings_of(pytester.parseconfig(*typed.split()))
    monkeypatch.setenv("PYTEST_ADDOPTS", written)
    assert settings_of(pytester.parseconfig(*typed.split())).kube_context


def test_a_path_that_would_move_pytests_root_needs_an_equals_sign(pytester, tmp_path):
    pytester.makeini("[pytest]\nquota_timeout = 3")
    assert f"write --quota-reports={tmp_path}," in said(pytester, 4, "--quota-reports", tmp_path)
    pytester.mkdir("inside")
    for arguments in ([f"--quota-reports={tmp_path}"], ["--quota-reports", "inside"]):
        assert settings_of(pytester.parseconfig(*arguments)).timeout == 3


def test_a_contexts_name_does_not_hide_the_projects_options(pytester):
    pytester.makeini("[pytest]\ntestpaths = e2e")
    conftest = "def pytest_addoption(parser): parser.addoption('--kube-context', dest='theirs')"
    pytester.makepyfile(**{"e2e/conftest": conftest})
    config = pytester.parseconfig("--kube-context", "mine")
    assert config.getoption("theirs") == settings_of(config).kube_context == "mine"


def test_the_help_of_run_has_our_options_and_not_pytests(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["run", "-k", "any", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert [option.flag for option in OPTIONS.values() if option.flag not in shown] == []
    assert ("passed on to pytest" in shown, "--maxfail" in shown) == (True, False)


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"pytest-quota {version('pytest-quota')}\n"


@pytest.mark.parametrize("command", ["run", "doctor", "explore", "check", "audit"])
def test_each_command_that_reads_a_cluster_takes_a_kubeconfig(command, plane, tmp_path):
    kubeconfig = plane.cluster.connection.kubeconfig
    (tmp_path / "pod.json").write_text(json.dumps(pod()))
    own = {"run": ["test_pods.py"], "check": ["pod.json"], "audit": ["-A"]}.get(command, [])
    there = ("--kube-context", "typo", "--kubeconfig", kubeconfig)
    result = finish(start(tmp_path, *own, *there, command=command), tmp_path)
    assert f"it has: {plane.cluster.connection.context}" in result.output


def test_the_header_flags_a_release_newer_than_any_that_was_run(plane, tmp_path):
    def intercept(request, forward):
        newer = Response(200, {"gitVersion": "v1.40.1"})
        return newer if request.path == "/version" else forward(request)

    with proxy(plane.cluster.connection, tmp_path, intercept) as connection:
        test = "test_known_defects.py::test_a_repeated_create_is_not_charged"
        result = run(tmp_path, test, connection=connection)
    assert "quota target: context rig, Kubernetes 1.40.1" in result.output
    assert "1.40 is newer than" in result.output
    assert list(result.outcomes.values()) == ["known defect"]
