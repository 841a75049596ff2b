"""JUnit XML: a failed case for each finding, and a passed one for each other object."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...text import lines, printable
from ..finding import Report, message_of, path_of

_SUITE = "pytest-quota check"


def as_junit(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_SUITE, errors="0", skipped="0")
    for finding in report.findings:
        name = printable(f"{finding.subject}: {finding.rule}".removeprefix(": "))
        case = SubElement(suite, "testcase", classname=_SUITE, name=name)
        if finding.file:
            case.attrib |= {"file": printable(path_of(finding)), "line": str(finding.line)}
        message = message_of(finding)
        headline = message.partition("\n")[0]
        SubElement(case, "failure", type=finding.rule, message=headline).text = message
    failed = {finding.subject for finding in report.findings}
    for title in dict.fromkeys(each for each in report.checked if each not in failed):
        SubElement(suite, "testcase", classname=_SUITE, name=printable(title))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(len(report.findings))}
    SubElement(suite, "system-out").text = lines(f"note: {note}" for note in report.notes)
    indent(root)
    return str(tostring(root, "us-ascii", xml_declaration=True), "ascii")
