"""Test results as JUnit XML."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from guardrails.authoring.testing.runner import ResultSet
from guardrails.terminal import printable


def junit_xml(report: ResultSet, shortfall: str | None = None) -> bytes:
    """`shortfall` is why the run as a whole failed, if no single test shows that."""
    root = Element("testsuites", name="guardrails")
    for file, results in groupby(report.results, lambda result: printable(result.file)):
        suite = SubElement(root, "testsuite", name=file)
        for result in results:
            case = SubElement(suite, "testcase", classname=file, name=printable(result.name), file=file)
            case.attrib |= {"line": str(result.line), "time": f"{result.seconds:.6f}"}
            if result.problems:
                _mark(case, "failure", result.problems[0].message, str(result))
    for file, error in report.broken.items():
        _mark(_single_case_suite(root, printable(file), "load"), "error", error.problems[0].message, str(error))
    if shortfall:
        _mark(_single_case_suite(root, "guardrails", "the run as a whole"), "failure", shortfall, shortfall)
    for group in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            group.set(key, str(sum(1 for _ in group.iter(tag))))
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _single_case_suite(root: Element, suite: str, name: str) -> Element:
    return SubElement(SubElement(root, "testsuite", name=suite), "testcase", classname=suite, name=name)


def _mark(case: Element, tag: str, message: str, details: str) -> None:
    SubElement(case, tag, message=printable(message)).text = "\n".join(map(printable, details.split("\n")))
