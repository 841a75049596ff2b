"""Shows a quota that still counts a deleted pod. Usage: python THIS_FILE KUBE_CONTEXT"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kubernetes import client, config

NAMESPACES, CLIENTS_EACH, AT_ONCE = 200, 2, 8
settings = client.Configuration()
config.load_kube_config(context=sys.argv[1], client_configuration=settings)
settings.connection_pool_maxsize = AT_ONCE
core = client.CoreV1Api(client.ApiClient(settings))
QUOTA = {"metadata": {"name": "q"}, "spec": {"hard": {"count/pods": "99", "cpu": "99"}}}
CONTAINER = {"name": "app", "image": "pause", "resources": {"requests": {"cpu": "1"}}}
POD = {
    "metadata": {"generateName": "x-"},
    "spec": {"schedulerName": "nobody", "containers": [CONTAINER]},
}


def used(namespace):
    return core.read_namespaced_resource_quota("q", namespace).status.used


def create_and_delete_twice(namespace):
    for _ in range(2):
        with suppress(client.exceptions.ConflictException):  # admission lost to the controller
            pod = core.create_namespaced_pod(namespace, POD)
            core.delete_namespaced_pod(pod.metadata.name, namespace)


names = []
try:
    for _ in range(NAMESPACES):
        names.append(core.create_namespace({"metadata": {"generateName": "stale-"}}).metadata.name)
        core.create_namespaced_resource_quota(names[-1], QUOTA)
    for name in names:
        while not (used(name) and core.list_namespaced_service_account(name).items):
            time.sleep(0.05)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(create_and_delete_twice, sorted(names * CLIENTS_EACH)))
    time.sleep(30)  # far longer than the controller needs for a release
    empty = [name for name in names if not core.list_namespaced_pod(name).items]
    stale = [found for found in map(used, empty) if found["count/pods"] != "0"]
finally:
    for name in names:
        core.delete_namespace(name)
print(*stale, f"no pod exists and one is counted: {len(stale)} of {NAMESPACES} quotas", sep="\n")
sys.exit(bool(stale))
