"""Makes a report and reads it back."""

import base64
import json
import re
import tempfile

import numpy as np

import crosscast
from crosscast.report.sections import build_sections
from support import Echo

NAMES = ("</script><script>window.injected=1</script>", "北京 $a_1$", "<img src=x onerror=window.injected=2>")


def run(frame, settings=None, out=None):
    """Unlike the shared helper, this lets the run write its report."""
    roles = {"target": "sales", "time": "date", "series": list(frame.columns.intersection(["item"]))}
    out = out or tempfile.mkdtemp(dir=".")
    return crosscast.run(
        {"data": roles, "model": Echo, "executor": "inline"}, frame, settings=settings, out=out
    )


def page(result):
    """The report without its scripts."""
    return (result.folder / "report.html").read_text(encoding="utf-8").partition("<script")[0]


def content(path):
    """The figures and arrays that the page draws from."""
    found = json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])
    return found["slots"], [np.frombuffer(base64.b64decode(each)) for each in found["arrays"]]


def charts(result):
    """By name, for the first view."""
    return {each.name: each for section in build_sections(result.study) for each in section.charts[::-1]}


def trace(chart, name):
    return next(each for each in chart.traces if each.name == name)
