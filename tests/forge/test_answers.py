"""GitHub and GitLab, with answers in the shapes that their API descriptions give. Neither is run."""

import json
from types import SimpleNamespace

import pytest

from gitloop.base.errors import Refused
from gitloop.core.approvals import Review
from gitloop.forge.choose import page_of
from gitloop.forge.github import GitHub
from gitloop.forge.gitlab import GitLab
from gitloop.forge.interface import Comment, Run
from tests.support.team import URL, request

OLD, NEW = "1" * 40, "2" * 40


def at(second):
    return f"1970-01-01T00:00:{second:02}Z"


def answering(kind, answers):
    """A forge whose client prints the answer that is listed under the end of its path, or of its command."""
    forge, calls = kind(None), []

    def client(*args, stdin=""):
        calls.append((args, stdin))
        path, _, query = args[1].partition("?")
        pages = answers[path.rpartition("/")[2]]
        if query:
            page = int(dict(pair.split("=") for pair in query.split("&"))["page"])
            pages = pages[page - 1 : page]
        return pages if isinstance(pages, str) else json.dumps(pages)

    forge.client = client
    return forge, calls


def test_github():
    def review(number, state, **more):
        about = {"id": number, "user": {"login": "ann"}, "state": state, "body": state, "commit_id": NEW}
        return about | {"submitted_at": at(number)} | more

    unit = {"workflowName": "CI", "name": "unit"}
    rollup = [
        unit | {"conclusion": "SUCCESS", "startedAt": at(2)},
        unit | {"conclusion": "FAILURE", "startedAt": at(1)},
        unit | {"workflowName": "Nightly", "conclusion": "FAILURE", "detailsUrl": f"{URL}/actions/runs/3/job/4"},
    ]
    line = {"user": {"login": "ann"}, "body": "Here", "path": "a"}
    commit = {"author": {"email": "Ann@home.example"}, "committer": None}
    answers = {
        "view": request(author={"login": "app/renovate"}, statusCheckRollup=rollup),
        "reviews": [review(1, "COMMENTED"), review(2, "APPROVED"), review(3, "DISMISSED", user=None, commit_id=None)],
        "comments": [line | {"id": 8, "pull_request_review_id": 1}, line | {"id": 9, "pull_request_review_id": 2}],
        "commits": [{"commit": commit, "author": {"login": "ann"}, "committer": {}}],
        "events": [{"event": "labeled", "created_at": at(1)}, {"event": "base_ref_changed", "created_at": at(7)}],
    }
    forge, calls = answering(GitHub, answers)
    found = forge.request(7)
    assert found.author == "renovate[bot]"
    assert forge.reviews(found) == [Review("ann", True, NEW, 2), Review("", None, "", 3)]
    assert forge.comments(found) == [Comment("review-1", "ann", "COMMENTED"), Comment("comment-8", "ann", "Here", "a")]
    assert (forge.accounts(found), forge.retargeted(found)) == ({"ann@home.example": "ann"}, [7])
    runs = {run.name: run for run in forge.runs(found)}
    assert {name: run.result for name, run in runs.items()} == {"CI / unit": "passing", "Nightly / unit": "failing"}
    forge.log(runs["Nightly / unit"])
    assert calls[-1][0] == ("run", "view", "--job", "4", "--log-failed")
    answers["reviews"] = [review(number % 60, "APPROVED") for number in range(101)]
    with pytest.raises(Refused, match="more than 100 pages"):
        forge.reviews(found)


def test_gitlab():
    ann, bo = {"username": "ann"}, {"username": "bo"}
    note = {"author": ann, "created_at": at(8), "system": False, "resolvable": True}
    status = {"name": "unit", "allow_failure": False, "description": None, "target_url": None}
    about = {"web_url": URL, "iid": 7, "title": "Draft: Fix", "state": "opened", "author": ann, "sha": NEW}
    branches = {"source_branch": "fix", "target_branch": "main", "source_project_id": 2, "target_project_id": 1}
    answers = {
        "7": about | branches | {"draft": True, "has_conflicts": False},
        "versions": [{"head_commit_sha": NEW, "created_at": at(5)}, {"head_commit_sha": OLD, "created_at": at(1)}],
        "approvals": {"approved_by": [{"user": ann, "approved_at": at(4)}, {"user": bo}]},
        "reviewers": [{"user": ann, "state": "reviewed"}, {"user": bo, "state": "requested_changes"}],
        "notes": [
            note | {"id": 1, "body": "Here", "position": {"new_path": "a", "new_line": 3}},
            note | {"id": 2, "body": "Done", "resolved": True},
            note | {"id": 3, "body": "changed target branch from `a` to `b`"},
            note | {"id": 4, "body": "deleted the `a` branch. This merge request now targets", "system": True},
        ],
        "statuses": [status | {"id": 6, "status": "failed"}, status | {"id": 5, "status": "success"}],
        "trace": "It failed",
    }
    forge, calls = answering(GitLab, answers)
    found = forge.request(URL)
    assert (found.state, found.is_from_fork, forge.head_ref(found)) == ("open", True, "refs/merge-requests/7/head")
    assert [review[:3] for review in forge.reviews(found)] == [("ann", True, OLD), ("bo", False, NEW)]
    assert [comment.id for comment in forge.comments(found)] == ["note-1", "note-3"]
    assert forge.retargeted(found) == [8]
    assert forge.runs(found) == [Run("unit", "failing", "", "job 6")]
    assert forge.log(forge.runs(found)[0]) == "It failed"
    forge.edit(found, "Body", ready=True)
    assert json.loads(calls[-1][1]) == {"description": "Body", "title": "Fix"}


@pytest.mark.parametrize(
    "url", ["git@git.example:team/shop.git", "ssh://git@git.example:22/team/shop", "https://git.example/team/shop.git/"]
)
def test_a_remotes_page_is_found_from_any_form_of_its_address(url):
    project = SimpleNamespace(git=SimpleNamespace(run=lambda *args: url))
    assert page_of(project, "origin") == "https://git.example/team/shop"
