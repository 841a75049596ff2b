"""The status timeline draws only what the record holds."""

import re
from xml.etree import ElementTree

from pytest_quota.harness.record import Record, Step, TimedStatus
from pytest_quota.judge.figures import Difference
from pytest_quota.model.quantity import quantity
from pytest_quota.model.quota import Status
from pytest_quota.reporting.chart import Symptom, timeline

BLUE, RED = "#1f6fb2", "#c62828"


def revisions(source, figures):
    """`figures` are the pods in use, by time."""
    return [
        TimedStatus(at, source, "q", Status({}, {"pods": quantity(pods)}))
        for at, pods in figures.items()
    ]


def record(model, live, steps, recounts=()):
    spans = [Step("a step", started=started, ended=ended) for started, ended in steps]
    return Record(spans, revisions("model", model) + revisions("live", live), list(recounts))


def difference(at, expected, live):
    return Symptom(at, [Difference("q", "used", "pods", quantity(expected), quantity(live))])


class Chart:
    def __init__(self, *arguments):
        self.panel = ElementTree.fromstring(timeline(*arguments)).find("{*}g")
        self.caption = self.panel.findall("{*}text")[1].text

    def labels(self, colour):
        found = self.panel.findall(f"{{*}}text[@fill='{colour}']")
        return [each.text for each in sorted(found, key=lambda each: int(each.get("x")))]

    def marks(self, name):
        paths = self.panel.findall(f"{{*}}path[@class='{name}']")
        return [int(re.match(r"M(\d+)", each.get("d"))[1]) for each in paths]

    @property
    def expected_stretches(self):
        return self.panel.find("{*}path[@stroke-width='7']").get("d").count("M")


def test_a_recount_that_mends_the_figure_comes_after_the_failure():
    seen = record({1: 3, 3: 1}, {1: 3, 6: 1}, [(0, 1), (2, 7)], recounts=[5])
    chart = Chart(seen, difference(4, 1, 3))
    assert chart.caption == "at the failure: expected 1, live 3"
    assert (chart.labels(BLUE), chart.labels(RED)) == (["3", "1"], ["3", "1"])
    assert chart.marks("failure")[0] < chart.marks("recount")[0]


def test_a_race_that_goes_on_after_the_failure_is_not_held_against_an_old_figure():
    seen = record({1: 8, 8: 18}, {1: 8, 3: 9, 5: 12, 6: 17}, [(0, 1), (2, 9)])
    chart = Chart(seen, difference(4, 10, 9))
    assert chart.caption == "at the failure: expected 10, live 9"
    assert (chart.labels(BLUE), chart.labels(RED)) == (["8", "10"], ["8", "9"])
    assert chart.expected_stretches == 2


def test_an_overcharge_that_has_gone_is_marked_where_it_showed():
    chart = Chart(record({1: 0, 4: 1}, {1: 0, 3: 2, 4: 1}, [(0, 1), (2, 6)]), difference(5, 1, 2))
    assert (chart.labels(BLUE), chart.labels(RED)) == (["0", "1"], ["0", "2"])


def test_a_failure_that_compared_no_figure_shows_no_difference():
    chart = Chart(record({1: 8}, {1: 8, 3: 6}, [(0, 1), (2, 5)]), Symptom(5))
    assert chart.caption == "at the failure: live 6"
    assert chart.labels(BLUE) == ["8"]


def test_without_figures_there_is_no_chart():
    assert timeline(record({1: 0}, {1: 0}, [(0, 1)]), Symptom(2)) == ""
