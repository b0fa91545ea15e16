from decimal import Decimal

import pytest

from gitloop.research.run_ledger import Budget, budgets, overruns, read

CLEAN = 'run,command,seconds,status\na,"go 1,2",1234.5,ok\nb,go,0.25,failed\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Scan of May,,,\n,,,\n" + CLEAN + ",,,\nTotal,,1234.75,\n",
        "sep=;\nRun ID;Command;Wall time (s);STATUS\na;go 1,2;1.234,5;ok\n\nb;go;0,25;failed\n",
        "status\tseconds\tcommand\trun\t\nok\t1 234.5\tgo\ta\t\nfailed\t2.5E-01\tgo\tb\t\n",
        'run, command, seconds, status\na, go, "1,234.50", ok\nrun,command,seconds,status\nb, go, 0.25 s, failed',
        "run,command,seconds,status\n# by hand\na,go,0:20:34.5,ok\nb,go,.25,failed\n",
    ],
)
def test_a_ledger_reads_the_same_however_it_was_saved(text):
    assert read(text) == [("a", Decimal("1234.5")), ("b", Decimal("0.25"))]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("run;command;seconds;status\na;go;1.234;ok\n", "line 2, seconds: 1.234 may be 1.234 or 1234"),
        ('run,command,seconds,status\na,go,"1,234",ok\n', "line 2, seconds: 1,234 may be 1234 or 1.234"),
        (CLEAN + "c,go,-5,ok\n", "line 4, seconds: '-5' is not a number"),
        (CLEAN + "c,go,nan,ok\n", "'nan' is not a number"),
        (CLEAN + "c,go,,ok\n", "line 4 has no seconds"),
        (CLEAN + "a,go,1,ok\n", "line 4 repeats the run a"),
        (CLEAN + "c,go,1,5,ok\n", "line 4 has more cells"),
        (CLEAN + 'c,go,1,"ok\nd,go,1,ok\n', "never closed"),
        ("run,command,seconds,status\n", "lists no run"),
        ("I ran it twice.", "no line is a header"),
        (CLEAN.encode("utf-16").decode(errors="replace"), "save it as CSV UTF-8"),
    ],
)
def test_a_ledger_that_cannot_be_added_up_says_where(text, why):
    with pytest.raises(ValueError, match=why):
        read(text)


def test_the_tightest_budget_holds_and_one_that_is_unclear_is_refused():
    stated = budgets("- **Run budget:** 1,000 runs and 0.5 hours (set on 3 May)\rrun budget: 2 runs")
    assert stated == [Budget(runs=1000), Budget(seconds=1800), Budget(runs=2)]
    assert list(overruns(read(CLEAN), stated)) == []
    assert len(list(overruns(read(CLEAN + "c,go,566,ok\n"), stated))) == 2
    for unclear in ("plenty", "20", "20 runs, 2 days", "1 h 30 min", "-5 runs"):
        with pytest.raises(ValueError, match="is not written as"):
            budgets(f"Run budget: {unclear}")
