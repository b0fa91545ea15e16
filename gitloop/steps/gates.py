"""loop-agent's gates, which judge the output of an earlier step: `verdictGate` and `repairArtifactGate`."""

import re
from typing import Literal

from pydantic import Field, ValidationError

from gitloop.base.text import listing, one_line
from gitloop.core.records.steps import Gate, Step
from gitloop.core.steps import Steps
from gitloop.core.stored import explain
from gitloop.ledger.tasks import TaskLedger
from gitloop.parsing.documents import Form
from gitloop.steps.verdicts import Verdict, json_objects


class RepairOrder(Form):
    verdict: Literal["pass", "request-revision"]
    root_cause: str = ""
    invariant: str = Field(min_length=1)
    fix_scope: tuple[str, ...] = ()
    disposition: Literal["repairable", "blocked-boundary", "no-op-pass"] = "repairable"
    required_scope: tuple[str, ...] = ()


def judge(ledger: TaskLedger, steps: Steps, step: Step) -> tuple[Verdict, str]:
    """Return the verdict of a step's gates, and the output that one of them stopped at, if one did."""
    for gate in step.gates:
        source = steps.done[gate.source]
        output = ledger.evidence.text(source.evidence, source.output)
        verdict = of_repair(steps.graph[gate.repairer], output) if gate.repairer else of_words(gate, output)
        if verdict.decision != "ACCEPTED":
            return verdict._replace(reason=f"{gate.source} {verdict.reason}"), output
    return Verdict("ACCEPTED"), "The gate is open."


def of_words(gate: Gate, output: str) -> Verdict:
    stated = _stated(gate.place, output)
    if stated in gate.accept:
        return Verdict("ACCEPTED")
    if stated.removeprefix("VERDICT:").strip() == "request-revision":
        return Verdict("REWORK", f"says {output}")
    said = f"says {one_line(stated)!r}" if stated else "gave no verdict"
    return Verdict("BLOCKED", f"{said}, and the gate takes only {listing(map(repr, gate.accept))}")


def _stated(place: str, output: str) -> str:
    if place == "json":
        found = [fields for _, fields in json_objects(output)]
        return str(found[0].get("verdict") or "") if len(found) == 1 else ""
    lines = (re.sub(r"^\*{1,3}\s*(VERDICT:[^*]+)\*{1,3}$", r"\1", line.strip()).strip() for line in output.splitlines())
    return next((line for line in lines if line and (place == "first-line" or line.startswith("VERDICT:"))), "")


def of_repair(repairer: Step, output: str) -> Verdict:
    """Accept a repair order that agrees with its verdict line, and that `repairer` may carry out."""
    why = "it has no REPAIR_ARTIFACT_JSON block"
    for _, fields in json_objects(output):
        try:
            why = _fault(RepairOrder.model_validate(fields), repairer, _stated("verdict-line", output))
        except ValidationError as error:
            why = explain(error)
        else:
            break
    return Verdict("BLOCKED", f"gave no repair order that can be followed: {why}") if why else Verdict("ACCEPTED")


def _fault(order: RepairOrder, repairer: Step, stated: str) -> str:
    if stated and stated.removeprefix("VERDICT:").strip() != order.verdict:
        return f"it says {order.verdict}, under the line {one_line(stated)!r}"
    if order.disposition == "blocked-boundary":
        return f"{order.root_cause}; it needs {listing(order.required_scope)}, which is beyond {repairer.id}"
    if order.verdict == "pass":
        return "it passes the work, and yet names paths to fix" if order.fix_scope else ""
    if not (order.fix_scope and order.root_cause.strip()) or order.disposition == "no-op-pass":
        return "it asks for a revision, and lacks the cause or the paths to fix"
    paths = (path.replace("\\", "/").removeprefix("./") for path in order.fix_scope)
    beyond = [path for path in paths if ".." in path.split("/") or not repairer.may_write(path)]
    return f"{repairer.id} may not write {listing(beyond)}" if beyond else ""
