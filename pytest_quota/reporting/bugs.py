"""The bugs that a run can be asked about: five from reports, the known defects and users' own."""

import re
from typing import NamedTuple

from ..model.defects import Defect

REPLAY = "test_the_report"
"""The name of a test that replays a bug report with the report's own figures."""
_BUGZILLA = "https://bugzilla.redhat.com/show_bug.cgi?id="


class Bug(NamedTuple):
    id: str
    link: str
    title: str
    story: str = ""
    """What the report says, for a reader who has not opened it."""
    intermittent: bool = False

    @property
    def number(self) -> str:
        """The end of a link such as `.../issues/77` or `.../browse/OPS-77`."""
        found = re.fullmatch(r".*[/=]((?:[A-Z][A-Z0-9]*-)?[0-9]+)/?", self.link)
        return found[1] if found else ""

    @property
    def names(self) -> set[str]:
        """What `--quota-bug` takes for it."""
        ids = (defect.id for defect in Defect if defect.value.link == self.link)
        return {self.id, self.link, self.number, *ids} - {""}


REPORTED = (
    Bug(
        "1359699",
        f"{_BUGZILLA}1359699",
        "Init containers are not charged",
        "A pod whose init container needed more than its app containers together was charged only "
        "for the app containers. It could therefore use more than its quota allowed.",
    ),
    Bug(
        "status-lag",
        "",
        "A quota's status lags long after an edit",
        "After a quota's limits were edited, its status showed the old ones for up to five "
        "minutes. Admission goes by the status, so the edit had no effect until then.",
    ),
    Bug(
        "1260384",
        f"{_BUGZILLA}1260384",
        "A LimitRange may default a cpu request above its limit",
        "A LimitRange with a default cpu request of 120m and a default limit of 100m was accepted, "
        "because the comparison lost precision. The same mistake in memory was refused.",
    ),
    Bug(
        "1415196",
        f"{_BUGZILLA}1415196",
        "A rolling DeploymentConfig stalls at a full quota",
        "With eight pods nearly filling a quota, a rollout waited for two new pods that could "
        "never fit, although it was allowed to remove two old ones first. It timed out, and the "
        "report was closed without a fix.",
    ),
    Bug(
        "1400200",
        f"{_BUGZILLA}1400200",
        "A ClusterResourceQuota's total differs from the sum of its namespaces",
        "When projects were created in quick succession, the quota's total sometimes differed from "
        "the sum of its namespaces. The limit was then enforced against a wrong figure.",
    ),
)
_DEFECTS = (
    Bug(defect.id, link, symptom[0].upper() + symptom[1:], "", intermittent)
    for defect in Defect
    for link, symptom, _, intermittent in [defect.value]
    if link not in {bug.link for bug in REPORTED}
)
KNOWN = (*REPORTED, *_DEFECTS)


def bug_of(report: str, title: str = "") -> Bug:
    """From a URL, a Red Hat Bugzilla number or a name. A known bug keeps its own title."""
    link = _BUGZILLA + report if report.isdecimal() else report
    # GitHub numbers issues and pull requests together, and either address leads to both.
    spellings = {link, link.replace("/issues/", "/pull/")}
    known = next((bug for bug in KNOWN if spellings & {bug.id, bug.link} - {""}), None)
    own = Bug(report, link if link.startswith(("https://", "http://")) else "", title)
    return known or own._replace(id=own.number or report)
