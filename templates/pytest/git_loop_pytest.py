"""The pytest plugin that a check gets on its PYTHONPATH: it orders and selects tests, and reports each outcome.

It runs in the project's own Python and pytest, which may be old. GIT_LOOP_PYTEST names a folder that holds
`wishes.json`, and that gets `report.jsonl`. A test is wished for as FILE or FILE::NAME, from the checkout's root.
"""

import json
import os

import pytest


def pytest_configure(config):
    folder = os.environ.get("GIT_LOOP_PYTEST", "")
    is_nested = "PYTEST_CURRENT_TEST" in os.environ
    if folder and os.access(folder, os.W_OK) and not is_nested:
        config.pluginmanager.register(Steering(config, folder))


class Steering:
    def __init__(self, config, folder):
        self.config = config
        self.report = os.path.join(folder, "report.jsonl")
        with open(os.path.join(folder, "wishes.json")) as file:
            wishes = json.load(file)
        self.root = os.path.realpath(wishes["root"])
        self.last, self.only, self.unwanted = (set(wishes[key]) for key in ("last", "only", "unwanted"))
        self.late = set()
        self.has_run_a_late_one = False
        self.paths = {}

    def tell(self, **facts):
        with open(self.report, "a") as file:
            file.write(json.dumps(facts) + "\n")

    def relative(self, path):
        if path not in self.paths:
            self.paths[path] = os.path.relpath(os.path.realpath(str(path)), self.root).replace(os.sep, "/")
        return self.paths[path]

    def is_among(self, item, wished):
        file = self.relative(item.fspath)
        names = item.nodeid.partition("[")[0].split("::")[1:]
        return file in wished or any(file + "::" + name in wished for name in names)

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path):
            return True if self.unwanted and self.relative(collection_path) in self.unwanted else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        yield
        if any(self.relative(item.fspath).startswith("../") for item in items):
            self.tell(ordered=False)
            return
        if self.only:
            items[:] = [item for item in items if self.is_among(item, self.only)]
        self.late = {item.nodeid for item in items if self.is_among(item, self.last)}
        items.sort(key=lambda item: item.nodeid in self.late)
        self.tell(ordered=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if item.nodeid in self.late:
            self.has_run_a_late_one = True
        elif self.has_run_a_late_one:
            self.tell(ordered=False)

    def pytest_runtest_logreport(self, report):
        is_worker = hasattr(self.config, "workerinput")
        if is_worker or (report.passed and report.when != "call") or report.outcome == "rerun":
            return
        if hasattr(report, "context") and not report.failed:
            return  # A subtest.
        outcome = "xfailed" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        self.tell(test=self.config.cwd_relative_nodeid(report.nodeid), outcome=outcome)
