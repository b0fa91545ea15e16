import json
import os

import pytest

from gitloop.agents.home import Home

LOGIN = {"tokens": {"refresh_token": "old", "expires_at": 1}, "key": "mine"}


@pytest.fixture
def home(tmp_path):
    users = tmp_path / "users"
    (users / "skills").mkdir(parents=True)
    (users / "skills/one.md").write_text("A skill.")
    (users / "settings.json").write_text("{}")
    save(users / "auth.json", LOGIN, at=100)
    home = Home(users, tmp_path / "ours", ("settings.json", "skills"), ("sessions",), ("auth.json",))
    home.open({})
    return home


def save(path, login, at):
    path.write_text(json.dumps(login))
    os.utime(path, (at, at))


def login_in(folder):
    return json.loads((folder / "auth.json").read_text())


def refreshed(token):
    return {**LOGIN, "tokens": {"refresh_token": token, "expires_at": 2}}


def test_only_the_conversation_lasts(home):
    (home.ours / "sessions").mkdir()
    (home.ours / "hooks/locked").mkdir(parents=True, mode=0)
    (home.ours / "settings.json").write_text("planted")
    home.close()
    assert os.listdir(home.ours) == ["sessions"]
    home.open({})
    assert (home.ours / "settings.json").read_text() == "{}"
    assert (home.ours / "skills/one.md").read_text() == "A skill."


def test_token_refreshed_in_one_task_reaches_the_user_and_another_task(home, tmp_path):
    other = home._replace(ours=tmp_path / "other")
    other.open({})
    save(home.ours / "auth.json", refreshed("new"), at=200)
    home.share_logins()
    other.share_logins()
    assert login_in(home.users) == login_in(other.ours) == refreshed("new")
    assert (home.users / "auth.json").stat().st_mode & 0o777 == 0o600


def test_token_left_by_a_killed_turn_is_saved_by_the_next(home):
    save(home.ours / "auth.json", refreshed("new"), at=200)
    home.open({})
    assert login_in(home.users) == refreshed("new")


def test_users_later_login_is_not_overwritten(home):
    save(home.ours / "auth.json", refreshed("stale"), at=200)
    save(home.users / "auth.json", refreshed("latest"), at=300)
    home.close()
    assert login_in(home.users) == refreshed("latest")


@pytest.mark.parametrize(
    "left", [{**LOGIN, "key": "!command", "more": 1}, {"tokens": {"refresh_token": "", "expires_at": "x"}}, [], {}]
)
def test_nothing_but_a_token_goes_back(home, left):
    save(home.ours / "auth.json", left, at=200)
    home.close()
    assert login_in(home.users) == LOGIN


@pytest.mark.parametrize("kind", ["link", "pipe", "folder"])
def test_what_stands_in_the_logins_place_is_not_followed(home, tmp_path, kind):
    target, ours = tmp_path / "target", home.ours / "auth.json"
    save(target, refreshed("elsewhere"), at=200)
    ours.unlink()
    {"link": lambda: ours.symlink_to(target), "pipe": lambda: os.mkfifo(ours), "folder": ours.mkdir}[kind]()
    home.share_logins()
    save(home.users / "auth.json", LOGIN, at=2**32)
    home.share_logins()
    home.close()
    assert login_in(home.users) == LOGIN
    assert json.loads(target.read_text()) == refreshed("elsewhere")
