"""A team around one repository on a real Gitea. Its CI runs the steps of our templates, on a new machine each time."""

import re
from itertools import count

from ruamel.yaml import YAML

from gitloop.base.places import shipped
from tests.support.repo import Home, Repo, eventually

# It fails on a line that says "bug", and on a file `needs/NAME` whose NAME is missing.
CHECK = '! grep -rq bug src && for file in needs/*; do test -e "src/${file#needs/}" || exit 1; done'
FILES = {f"src/{name}": "".join(f"{name} {line}\n" for line in range(30)) for name in "abcd"} | {"needs/d": ""}
_names = count()


class Office:
    """`owner` and `members` have the tool. `others` have only git and an account."""

    def __init__(self, gitea, folder, members=(), others=(), files=FILES):
        self.gitea, self.folder, self.name = gitea, folder, f"shop{next(_names)}"
        self.url = f"{gitea.url}/owner/{self.name}.git"
        self.bare = gitea.folder / "repositories" / "owner" / f"{self.name}.git"
        self.people = {}
        for account in ("owner", "ci", *members, *others):
            gitea.account(account)
        gitea.api("owner", "POST", "user/repos", {"name": self.name, "default_branch": "main", "private": True})
        for account in ("ci", *members, *others):
            self.api("owner", "PUT", f"collaborators/{account}", {"permission": "write"})
        owner = self.owner = self.clone("owner")
        owner.commit("Begin", files)
        owner.git("push", "-q", "origin", "HEAD:main", "HEAD:refs/heads/release/1")
        self.root = owner.json("init", "--check", CHECK, "--protect", "main", "--protect", "release/*")["root"]
        self.key = folder / "ci-key"
        owner.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "ci", "-f", self.key)
        owner.loop("key", "add", f"{self.key}.pub", "--role=ci", "--role=supervisor", "--role=verifier")
        for account in ("owner", *members, *others):
            owner.loop("policy", "set", f"accounts.{account}", f"{account}@example.com")
        self.allow("independent_auditor")
        for account in members:
            repo = self.clone(account)
            repo.loop("init", "--trust", self.root)
            for key in repo.json("key", "show").items():
                if key[0] in ("personal", "machine"):
                    owner.loop("key", "add", key[1])
        owner.loop("sync")
        for account in others:
            self.clone(account)

    def allow(self, *settings):
        for setting in settings:
            self.owner.loop("policy", "set", setting, "true")
        self.owner.loop("sync")

    def clone(self, account):
        home = Home(self.folder / account, account)
        self.gitea.log_in(home, account)
        self.people[account] = home.clone(self.url)
        return self.people[account]

    def api(self, account, method, path, body=None, **how):
        return self.gitea.api(account, method, f"repos/owner/{self.name}/{path}".rstrip("/"), body, **how)

    def protect(self):
        """Let nobody push to a protected branch, and nothing be merged without our status."""
        for rule in ("main", "release/*"):
            about = {"rule_name": rule, "enable_status_check": True, "status_check_contexts": ["git loop"]}
            self.api("owner", "POST", "branch_protections", about | {"block_admin_merge_override": True})

    def propose(self, account, branch, *edits, start="main", target=None, remote="origin"):
        """Make a commit of each shell line, push them, and return the number of their new request."""
        repo = self.people[account]
        repo.git("fetch", "-q", "origin")
        repo.git("switch", "-qc", branch, "--no-track", f"origin/{start}")
        self._commit_and_push(repo, branch, edits, remote)
        head = branch if remote == "origin" else f"{account}:{branch}"
        return self.api(account, "POST", "pulls", {"head": head, "base": target or start, "title": branch})["number"]

    def push(self, account, number, *edits, message=None):
        repo, branch = self.people[account], self.request(number)["head"]["label"]
        repo.git("fetch", "-q", "origin")
        repo.git("switch", "-q", "--detach", f"origin/{branch}")
        self._commit_and_push(repo, branch, edits, "origin", message)
        self.settled(number)

    def _commit_and_push(self, repo, branch, edits, remote, message=None):
        for edit in edits:
            repo.run("sh", "-c", edit)
            repo.git("add", "-A")
            repo.git("commit", "-qm", message or edit)
        repo.git("push", "-q", remote, f"HEAD:refs/heads/{branch}")

    def request(self, number):
        return self.api("owner", "GET", f"pulls/{number}")

    def settled(self, number):
        """Wait until Gitea has moved the request to its branch's tip, which it does after the push has ended."""

        def is_settled():
            head = self.request(number)["head"]
            branch = self.gitea.api("root", "GET", f"repos/{head['repo']['full_name']}/git/refs/heads/{head['label']}")
            pulled = self.owner.git("ls-remote", "origin", f"refs/pull/{number}/head")[:40]
            return pulled == head["sha"] == (branch[0] if isinstance(branch, list) else branch)["object"]["sha"]

        eventually(is_settled)

    def review(self, account, number, event="APPROVED", body="", **more):
        about = {"event": event, "body": body, "commit_id": self.request(number)["head"]["sha"], **more}
        return self.api(account, "POST", f"pulls/{number}/reviews", about)["id"]

    def update(self, account, number, style="merge"):
        self.api(account, "POST", f"pulls/{number}/update?style={style}")
        self.settled(number)

    def status(self, number):
        statuses = self.api("owner", "GET", f"commits/{self.request(number)['head']['sha']}/status")["statuses"] or ()
        return next(
            (f"{each['status']}: {each['description']}" for each in statuses if each["context"] == "git loop"), ""
        )

    def wait_until_mergeable(self, number):
        eventually(lambda: self.request(number)["mergeable"])

    def merge(self, account, number, style="squash", ok=(200,)):
        self.wait_until_mergeable(number)
        self.api(account, "POST", f"pulls/{number}/merge", {"Do": style}, ok=ok)

    def check(self, number=""):
        """Run the job of gitea-check."""
        machine = self._machine()
        secrets = {"KEY": self.key.read_text(), "TOKEN": self.gitea.account("ci")}
        env = {"PROJECT": self.url, "ROOT": self.root}
        _run_step(machine, "gitea-check", "Join the ledger", env | secrets)
        return _run_step(machine, "gitea-check", "Check the requests", env | {"REQUEST": str(number)}).output

    def gate(self, revision, *, target="", pushed="", template="gitea-gate", status=0):
        """Run the job of a gate's template on a checkout of `revision`."""
        home = self._machine().home
        self.gitea.log_in(home, "ci")
        checkout = home.clone(self.url)
        checkout.git("fetch", "-q", "origin", revision)
        checkout.git("checkout", "-q", "--detach", "FETCH_HEAD")
        env = {"ROOT": self.root, "POLICY": "", "TARGET": target, "PUSHED": pushed}
        return _run_step(checkout, template, "Gate", env, status).output

    def _machine(self):
        home = Home(self.folder / f"runner{next(_names)}")
        (home.path / "work").mkdir()
        return Repo(home, home.path / "work")


def _run_step(place, template, name, env, status=0):
    """Run a template's step. `env` holds what the forge would put for each of its expressions."""
    (job,) = YAML().load(shipped(f"templates/ci/{template}.yml"))["jobs"].values()
    step = next(step for step in job["steps"] if step.get("name") == name)
    assert set(re.findall(r"\$\{?([A-Z]{3,})", step["run"])) - {"BRANCH"} <= {*job["env"], *step.get("env", ())}
    return place.run("bash", "-eo", "pipefail", "-c", step["run"], env=env, status=status)
