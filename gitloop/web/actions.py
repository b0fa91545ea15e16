"""What the reviewer can do. Each calls the function behind the command of the same name."""

from pydantic import ValidationError

from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, required
from gitloop.core.stored import Oid, Stored, explain
from gitloop.landing import land
from gitloop.ledger.project import Project
from gitloop.review import auditors, decide
from gitloop.review.audit_file import Audit, AuditFinding, Decision
from gitloop.tasks import run, steer
from gitloop.tasks.preflight import Permission
from gitloop.unattended import background


class Comment(Stored):
    path: str
    line: int
    # On a line that the change removes, which is counted in the old file.
    removed: bool = False
    code: str = ""
    text: str

    @property
    def finding(self) -> AuditFinding:
        quoted = f"{'the removed line' if self.removed else 'the line'} reads: {one_line(self.code, 200)}"
        evidence = quoted if self.code.strip() else ""
        return AuditFinding(self.text, evidence=evidence, files=(f"{self.path}:{self.line}",))


class ReviewForm(Stored):
    # The checkpoint that was on screen.
    commit: Oid
    reason: str = ""
    comments: tuple[Comment, ...] = ()
    allow_test_changes: bool = False

    def words(self, decision: Decision) -> str:
        findings = tuple(comment.finding for comment in self.comments)
        return auditors.words(Audit(decision, findings, commit=self.commit, reason=self.reason.strip()))


def parse(body: bytes) -> ReviewForm:
    try:
        return ReviewForm.model_validate_json(body)
    except ValidationError as error:
        raise BadInput(f"the page sent a form that cannot be read: {explain(error)}", "reload the page") from error


def _accept(project: Project, name: str, form: ReviewForm) -> None:
    words = form.words("ACCEPTED")
    reason = words and required(words, "note", f"git loop audit {name}")
    decide.accept(project, name, commit=form.commit, allow_test_changes=form.allow_test_changes, reason=reason)


def _rework(project: Project, name: str, form: ReviewForm) -> None:
    decide.object_to(project, name, "REWORK", form.words("REWORK"), form.commit)


def _land(project: Project, name: str, form: ReviewForm) -> None:
    land.land_one(project, name)


def _run(project: Project, name: str, form: ReviewForm) -> None:
    """Start a detached run.

    The page gives no permission to call an outside service: a task has it already, or is refused.
    """
    run.prepare(project, [name], Permission(external=False, ask=None))
    background.begin(project, [name], run.JOBS, allow_external=False, auditor=None)


def _stop(project: Project, name: str, form: ReviewForm) -> None:
    steer.stop(project, name)


VERBS = {"accept": _accept, "rework": _rework, "land": _land, "run": _run, "stop": _stop}
