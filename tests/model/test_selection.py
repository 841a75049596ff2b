from functools import reduce
from random import Random

from pytest_quota.model.cluster_quota import ClusterQuotaIndex, selects
from pytest_quota.model.manifest import name_of
from pytest_quota.model.scopes import OPERATORS

from .builders import cluster_quota, thing


def test_the_index_finds_what_trying_every_quota_finds():
    random = Random(1)

    def pairs(most):
        return {key: random.choice("xy") for key in random.sample("abc", random.randint(0, most))}

    namespaces = [
        thing("Namespace", metadata={"name": f"n{n}", "labels": pairs(3), "annotations": pairs(3)})
        for n in range(40)
    ]
    quotas = []
    for n in range(300):
        expressions = [
            {"key": key, "operator": random.choice(list(OPERATORS)), "values": [value, "z"]}
            for key, value in pairs(2).items()
        ]
        labels = {"matchLabels": pairs(1), "matchExpressions": expressions}
        quotas.append(cluster_quota("pods=1", f"q{n}", labels=labels, annotations=pairs(1)))
    index = reduce(ClusterQuotaIndex.with_quota, quotas, ClusterQuotaIndex())
    for namespace in namespaces:
        expected = sorted(name_of(each) for each in quotas if selects(each, namespace))
        assert expected and index.selecting(namespace) == expected
