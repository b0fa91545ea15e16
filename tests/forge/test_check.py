"""What CI's check of pull requests must not do, on a real Gitea."""

from tests.support.office import Office

# It fails unless the request's own script runs, and then prints all that it can find.
LOOK = 'cat "$STORY_HOME"/.config/git-loop/keys/machine "$STORY_HOME"/.git-credentials; git config -l; env; echo looked'


def test_ci_hides_its_key_and_witnesses_only_what_still_stands(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol", "bob"])
    owner = office.owner
    owner.loop("policy", "set", "checks.own", "test ! -e look || sh look")
    office.allow("forge_approvals")
    assert "not one for CI" in owner.loop("pr", "check", status=1).stderr

    # The log would hide a secret that was read, so the script says whether it read one.
    found = f"({LOOK}) 2>&1 | grep -e 'PRIVATE KEY' -e {gitea.account('ci')[:9]} -e looked | cut -c1-6 | sort | xargs"
    office.people["carol"].write({"look": f'test "$({found})" = looked\n'})
    looking = office.propose("carol", "looking", "true")
    blocked = office.propose("carol", "blocked", "touch src/blocked")
    # The approved commit is later given another target, behind more comments than fit on a page.
    office.propose("carol", "under", "touch src/unread")
    moved = office.propose("carol", "moved", "touch src/read", start="under")
    remarks = [{"path": "src/read", "new_position": 1, "body": f"Remark {count}"} for count in range(110)]
    office.review("owner", moved, "COMMENT", comments=remarks)
    owner.loop("adopt", "held", "--pr", blocked)
    owner.loop("block", "held", "Not this")
    owner.loop("sync")
    approvals = {number: office.review("bob", number) for number in (looking, blocked, moved)}
    office.api("carol", "PATCH", f"pulls/{moved}", {"base": "main"})
    office.check()
    assert [office.status(number).partition(":")[0] for number in approvals] == ["success", "failure", "pending"]

    office.api("owner", "POST", f"pulls/{looking}/reviews/{approvals[looking]}/dismissals", {"message": "A slip"})
    office.api("carol", "PATCH", f"pulls/{moved}", {"state": "closed"})
    office.check()
    assert office.status(looking).startswith("pending")
    office.gate(f"refs/pull/{looking}/head", target="main", status=1)
    owner.loop("sync")
    assert (owner.state(f"pr-{looking}"), owner.state(f"pr-{moved}")) == ("verified", "cancelled")
