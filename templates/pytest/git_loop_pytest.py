"""The pytest plugin that a check gets on its PYTHONPATH: it orders and selects tests, and reports each outcome.

It runs in the project's own Python and pytest, which may be old. GIT_LOOP_PYTEST names a folder that holds
`wishes.json`, and that gets `report.jsonl`. A test is wished for as FILE or FILE::NAME, from the checkout's root.
"""

import json
import os
import sys
from itertools import islice
from types import FunctionType, MappingProxyType, ModuleType

import pytest

# How far into a module's values to look for what a test has left changed.
DEPTH, WIDTH = 2, 200


def pytest_configure(config):
    folder = os.environ.get("GIT_LOOP_PYTEST", "")
    is_nested = "PYTEST_CURRENT_TEST" in os.environ
    if folder and os.access(folder, os.W_OK) and not is_nested:
        config.pluginmanager.register(Steering(config, folder))


def attributes(value):
    """Return an object's own attributes, without calling any code of its class."""
    try:
        found = (type if issubclass(type(value), type) else object).__getattribute__(value, "__dict__")
    except Exception:
        return {}
    return found if type(found) in (dict, MappingProxyType) else {}


def outline(value, depth):
    """Return something that differs once `value`, or what it holds, has been changed or replaced."""
    kind = type(value)
    if kind in (int, bool, str, bytes):
        return value
    if depth == 0 or kind in (ModuleType, FunctionType):
        return id(value)
    for container in (dict, list, set):
        if issubclass(kind, container):
            parts = dict.values(value) if container is dict else container.__iter__(value)
            return container.__len__(value), [outline(part, depth - 1) for part in islice(parts, WIDTH)]
    own = (part for name, part in list(attributes(value).items()) if not str(name).startswith("__"))
    return id(value), [outline(part, depth - 1) for part in islice(own, WIDTH)]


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
        self.is_reordered = False
        self.state = None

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
        usual = list(items)
        items.sort(key=lambda item: item.nodeid in self.late)
        self.is_reordered = items != usual
        self.tell(ordered=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item, nextitem):
        is_late = item.nodeid in self.late
        if self.has_run_a_late_one and not is_late:
            self.tell(ordered=False)
        self.has_run_a_late_one |= is_late
        is_watched = is_late and self.is_reordered
        if is_watched and self.state is None:
            self.state = self.shared_state()
        yield
        if is_watched and (nextitem is None or nextitem.fspath != item.fspath):
            now = self.shared_state()
            if any(now.get(name) != before for name, before in self.state.items()):
                self.tell(left_state=True)

    def shared_state(self):
        """Return what a test could leave changed for those that usually follow it."""
        variables = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        state = {"process": (variables, os.path.realpath("."), list(sys.path))}
        for module_name, module in list(sys.modules.items()):
            names = attributes(module)
            file = names.get("__file__")
            if isinstance(file, str) and "-packages" not in file and not self.relative(file).startswith("../"):
                for name, value in list(names.items()):
                    if not name.startswith("__"):
                        state[module_name, name] = outline(value, DEPTH)
        return state

    def pytest_runtest_logreport(self, report):
        is_worker = hasattr(self.config, "workerinput")
        if is_worker or (report.passed and report.when != "call") or report.outcome == "rerun":
            return
        if hasattr(report, "context") and not report.failed:
            return  # A subtest.
        outcome = "xfailed" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        self.tell(test=self.config.cwd_relative_nodeid(report.nodeid), outcome=outcome)
