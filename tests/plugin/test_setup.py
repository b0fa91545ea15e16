import os
import shutil

from gitloop.base.places import shipped

MINE = "\ufeff# Ours\r\n\r\nUse tabs.".encode()


def test_setup_keeps_the_users_text_passes_the_gate_and_updates_only_what_is_safe(bare_project):
    repo, agents = bare_project, bare_project.path / "AGENTS.md"
    repo.commit("Guide", {"AGENTS.md": MINE})
    assert "git loop init" in repo.loop("setup", status=2).stderr
    repo.loop("init", "--check", "true")
    assert {"path": "AGENTS.md", "state": "missing"} in repo.json("setup", "--check", status=1)["pending"]
    assert not repo.git("status", "--porcelain", "--ignored")

    repo.run("sh", "-c", repo.json("setup")["next_command"])
    repo.git("push")
    assert not repo.git("status", "--porcelain")
    assert repo.git("ls-files").split() == ["AGENTS.md", "CLAUDE.md", "README.md", "src/app.txt"]
    assert agents.read_bytes().startswith(MINE) and b"\n" not in agents.read_bytes().replace(b"\r\n", b"")
    assert "\n@AGENTS.md\n" in (repo.path / "CLAUDE.md").read_text()
    assert (repo.path / ".agents/skills/loop-supervisor/../loop-roles/auditor.md").is_file()
    assert repo.json("setup", "--check") == {"written": [], "pending": [], "next_command": None}
    shutil.copytree(shipped("templates/plugin"), repo.path / "skills")
    assert repo.json("setup", "--audit") == {"problems": []}, "our own skills and their links are sound"
    shutil.rmtree(repo.path / "skills")

    agents.chmod(0o666)
    repo.loop("policy", "set", "checks.lint", "make lint")
    assert "outdated" in repo.loop("setup", "--audit", status=1).stdout
    assert repo.json("setup")["written"] == ["AGENTS.md"] and agents.stat().st_mode & 0o777 == 0o666
    agents.write_bytes(edited := agents.read_bytes().replace(b"make lint", b"make lint # slow"))
    assert "--force" in repo.loop("setup", status=1).stderr
    assert agents.read_bytes() == edited
    repo.loop("setup", "--force")
    assert b"# slow" not in agents.read_bytes()


def test_links_are_followed_only_inside_the_project(repo):
    outside, claude = repo.home.path / "private.md", repo.path / "CLAUDE.md"
    claude.symlink_to(outside)
    assert "leads out of the project" in repo.loop("setup", status=2).stderr
    assert not outside.exists() and not (repo.path / "AGENTS.md").exists()

    claude.unlink()
    claude.symlink_to("AGENTS.md")
    repo.write({"skills/deploy/SKILL.md": "---\nname: deploy\n---\n", ".agents/skills/loop-forge/SKILL.md": "Mine"})
    (repo.path / ".agents/skills/loop-roles").symlink_to("/an/old/install/templates/plugin/loop-roles")
    repo.loop("setup")
    assert claude.is_symlink() and "@AGENTS.md" not in claude.read_text()
    assert os.readlink(repo.path / ".agents/skills/deploy") == "../../skills/deploy"
    assert (repo.path / ".agents/skills/loop-roles/SKILL.md").is_file()
    assert (repo.path / ".agents/skills/loop-forge/SKILL.md").read_text() == "Mine"


def test_inspect_and_audit_need_no_set_up(bare_project):
    repo = bare_project
    links = "[ok](../README.md#top) [web](https://example.com/x) `[code](no)` [a](<a b.md>)\r\n![gone](shot.png)\r\n"
    skill = "\ufeff---\r\nname: half\r\n---\r\n"
    repo.write(
        {"docs/guide.md": links, "docs/a b.md": "", "skills/half/SKILL.md": skill, "Makefile": "test:\n\ttrue\n"}
    )
    assert repo.json("setup", "--audit", status=1)["problems"] == [
        {"where": "docs/guide.md:2", "what": "dead link to shot.png"},
        {"where": "skills/half", "what": "its SKILL.md has no description in its front matter"},
    ]
    found = repo.json("setup", "--inspect")
    assert (found["initialised"], found["build_files"], found["skills"]) == (False, ["Makefile"], ["half"])
