import time
from datetime import UTC, datetime, timedelta

import pytest

from gitloop.base import clock
from gitloop.base.errors import BadInput

# 23:00 in Berlin, on the night that its clocks go forward.
NOW = datetime(2030, 3, 30, 22, tzinfo=UTC)


@pytest.fixture(autouse=True)
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "ahead", "utc"),
    [
        ("1h30m", True, "03-30 23:30"),
        (" 2 D", False, "03-28 22:00"),
        ("6:30", True, "03-31 04:30"),
        ("23:30", True, "03-30 22:30"),
        ("23:30", False, "03-29 22:30"),
        ("2030-03-01", False, "02-28 23:00"),
    ],
)
def test_a_typed_time_is_local_and_lies_on_the_right_side_of_now(text, ahead, utc):
    assert f"{clock.typed(text, NOW, ahead=ahead, hint='').astimezone(UTC):%m-%d %H:%M}" == utc


@pytest.mark.parametrize("text", ["", "6", "25:00", "-1h", "99999d", "01/02/2030", "0001-01-01"])
def test_a_time_that_could_mean_anything_is_refused(text):
    with pytest.raises(BadInput):
        clock.typed(text, NOW, ahead=False, hint="")


def test_a_length_shows_its_two_largest_units():
    assert [clock.length(each) for each in (0, 59.6, 3601, 7500, 90061)] == ["0s", "1m", "1h", "2h 5m", "1d 1h"]


def test_an_age_is_given_in_its_largest_unit():
    ages = (-500, 5, 150, 7000, 90000)
    times = [(datetime.now(UTC) - timedelta(seconds=seconds)).isoformat() for seconds in ages]
    assert [clock.ago(time) for time in (*times, "soon")] == ["now", "now", "2m", "1h", "1d", ""]
