"""What CI's check of pull requests must not do, on a real Gitea."""

from tests.support.office import Office

# All that a request's own script can find of its machine.
LOOK = 'cd "$STORY_HOME"; cat .gitconfig .config/git-loop/keys/machine .git-credentials work/project/.git/config; env'


def test_ci_hides_its_key_and_witnesses_only_what_still_stands(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol", "bob"])
    owner = office.owner
    gitea.account("stranger")
    owner.loop("policy", "set", "checks.own", "test ! -e look || sh look")
    office.allow("forge_approvals")
    assert "not one for CI" in owner.loop("pr", "check", status=1).stderr

    # The log would hide a secret that was read, so the script says whether it read one.
    wanted = f"-e 'PRIVATE KEY' -e {gitea.account('ci')[:9]} -e defaultBranch"
    office.people["carol"].write({"look": f'test "$( ({LOOK}) | grep -o {wanted})" = defaultBranch\n'})
    looking = office.propose("carol", "looking", "true")
    blocked = office.propose("carol", "blocked", "touch src/blocked")
    # The approved commit is later given another target, behind more comments than fit on a page.
    office.propose("carol", "under", "touch src/unread")
    moved = office.propose("carol", "moved", "touch src/read", start="under")
    remarks = [{"path": "src/read", "new_position": 1, "body": f"Remark {count}"} for count in range(110)]
    office.review("owner", moved, "COMMENT", comments=remarks)
    office.api("owner", "PUT", "collaborators/stranger", {"permission": "read"})
    office.api("stranger", "POST", "forks", {})
    office.clone("stranger").git("remote", "add", "fork", f"{gitea.url}/stranger/{office.name}.git")
    unknown = office.propose("stranger", "unknown", "touch src/unknown", remote="fork")
    owner.loop("adopt", "held", "--pr", blocked)
    owner.loop("block", "held", "Not this")
    owner.loop("sync")
    approvals = {number: office.review("bob", number) for number in (looking, blocked, moved)}
    office.api("carol", "PATCH", f"pulls/{moved}", {"base": "main"})
    assert f"pr-{unknown}: checking" not in office.check() and "unknown account" in office.status(unknown)
    assert [office.status(number).partition(":")[0] for number in approvals] == ["success", "failure", "pending"]
    assert office.status(looking).endswith("it changes what judges it")
    office.api("owner", "POST", f"pulls/{looking}/reviews/{approvals[looking]}/dismissals", {"message": "A slip"})
    office.api("carol", "PATCH", f"pulls/{moved}", {"state": "closed"})
    office.check()
    assert office.status(looking).startswith("pending")
    office.gate(f"refs/pull/{looking}/head", target="main", status=1)
    owner.loop("sync")
    assert (owner.state(f"pr-{looking}"), owner.state(f"pr-{moved}")) == ("needs-review", "cancelled")


def test_an_owners_override_gets_their_own_failing_request_through_and_shows(gitea, tmp_path):
    office = Office(gitea, tmp_path)
    office.protect()
    office.allow("require_ci")
    number = office.propose("owner", "hotfix", "echo bug > src/hotfix")
    office.owner.loop("accept", "--pr", number, "--override", "The shop is down")
    office.check(number)
    assert office.status(number).startswith("success: override") and "The shop is down" in office.status(number)
    office.merge("owner", number)
    assert "The shop is down" in office.gate("main", pushed="main")


def test_an_approval_counts_after_the_merge_but_not_after_a_revocation(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol", "bob"])
    owner = office.owner
    office.allow("forge_approvals")
    early, unread = (office.propose("carol", name, f"touch src/{name}") for name in ("early", "unread"))
    office.review("bob", unread, "REQUEST_CHANGES", "Not yet")
    office.check()
    assert office.status(unread).endswith("changes are asked for by bob")
    office.review("bob", early)
    office.merge("carol", early, "merge")
    office.merge("carol", unread)
    assert f"#{early} passing: already merged; accepted by bob" in office.check()
    assert owner.loop("accept", "--pr", unread).output.count("landed on main as") == 1

    assert owner.json("key", "revoke", "bob@example.com")["accounts"] == ["bob"]
    owner.loop("sync")
    owner.git("pull", "-q", "origin", "main")
    assert "now checked" in owner.loop("land").stdout
    report = owner.loop("gate").stdout
    assert "bob (approved on the forge" in report and report.rstrip().endswith("is checked")
    late = office.propose("carol", "late", "touch src/late")
    office.review("bob", late)
    assert f"#{late} pending" in office.check()
