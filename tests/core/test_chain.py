"""Which policies and records are believed."""

import json

import pytest

from gitloop.base.errors import NewerFormat
from gitloop.core import chain
from gitloop.core.chain import Link
from gitloop.core.policy import Key
from gitloop.core.records import task as r
from gitloop.core.trust import approvals_path, honoured_path, lost_roles
from tests.support.records import ALICE, BOB, CAROL, OTHER, ROOT, TIP, WORK, Trust, decided, policy, started

SECOND = f"{1:040}"
AUDITOR = BOB.model_copy(update={"roles": ("auditor",)})
MACHINE = BOB.model_copy(update={"roles": ("supervisor", "verifier")})
NOTE = r.Feedback(text="A note")


def unread():
    raise AssertionError("a stranger's bytes were parsed")


def test_only_an_owner_of_every_parent_signs_the_next_policy():
    trust = Trust(policy(), policy(keys=(ALICE, AUDITOR)))
    for parents, fault in (
        ([SECOND], "not signed by an owner"),
        ([ROOT, SECOND], "not signed by an owner"),
        ([], "a second root"),
    ):
        with pytest.raises(ValueError, match=f"^it is {fault}$"):
            trust.admit("next", parents, BOB.key, unread)
    trust.admit("fork", [ROOT], BOB.key, lambda: policy(keys=(ALICE,)))
    trust.admit("join", [SECOND, "fork"], ALICE.key, policy)
    order = [ROOT, SECOND, "fork", "join"]
    followed = [[earlier for earlier in order if trust.follows(each, earlier)] for each in order]
    assert followed == [[ROOT], [ROOT, SECOND], [ROOT, "fork"], order]
    with pytest.raises(ValueError, match=r"^it is not signed by an owner$"):
        Trust(policy(keys=(ALICE.model_copy(update={"roles": ("auditor",)}), BOB)))


def test_what_a_trust_says():
    old, new = policy(), policy(keys=(ALICE, AUDITOR))
    trust = Trust(old, new, baseline=[WORK], acknowledged=[TIP], pinned=[])
    assert (trust.root, trust.policy, trust.keys) == (ROOT, new, [ALICE, AUDITOR, CAROL])
    assert (trust.baseline, trust.acknowledged, trust.migrated, Trust().migrated) == ({WORK}, {TIP}, True, False)
    assert trust.knows(CAROL.key) and not trust.knows("ssh-ed25519 NOBODY")
    lost = [(BOB.key, role) for role in ("owner", "supervisor", "verifier")]
    assert lost_roles(old, new) == [*lost, *((CAROL.key, role) for role in CAROL.roles)]
    assert honoured_path("key", "owner") == "honoured/owner-2c70e12b7a0646f92279f427c7b38e73"


def stored(event, /, **fields):
    known = {"format": 2, "tool": "", "root": ROOT, "policy": ROOT, "task": "id", "time": "", "kind": event.kind}
    return json.dumps(known | {"event": event.model_dump(mode="json")} | fields).encode()


@pytest.mark.parametrize(
    ("key", "event", "fields", "fault"),
    [
        (AUDITOR, decided(), {}, None),
        (AUDITOR, NOTE, {}, None),
        (MACHINE, decided(agent="claude"), {}, None),
        (MACHINE, decided(), {}, "its signer does not have the role auditor"),
        (MACHINE, r.MergeAccepted(commit=WORK, commits=()), {}, "its signer does not have the role auditor"),
        (AUDITOR, decided(waives=("test",)), {}, "its signer does not have the role owner"),
        (AUDITOR, decided(), {"policy": SECOND}, "its signer does not have the role auditor"),
        (AUDITOR, NOTE, {"root": OTHER}, "it belongs to another repository"),
        (AUDITOR, NOTE, {"policy": OTHER}, "it names policy 3333333, which this clone does not have"),
        (AUDITOR, NOTE, {"format": 3}, "format 3 is newer than this git loop understands"),
        (AUDITOR, NOTE, {"format": 0}, "format: expected 2"),
        (AUDITOR, NOTE, {"format": True}, "format: expected 2"),
        (AUDITOR, NOTE, {"kind": "plan-x-y"}, "the record kind 'plan-x-y' is newer than this git loop understands"),
        (AUDITOR, NOTE, {"kind": "new"}, "the record kind 'new' is newer than this git loop understands"),
        (
            AUDITOR,
            NOTE,
            {"event": {"text": "", "evidence": [1]}},
            "evidence.0: Input should be a valid dictionary or instance of File",
        ),
    ],
)
def test_a_record_needs_its_signers_role_in_the_policy_that_it_names(key, event, fields, fault):
    trust = Trust(policy(keys=(ALICE, key)), policy(keys=(ALICE,)))
    try:
        entry = chain.entry_of("id", ("parent",), key.key, lambda: stored(event, **fields), trust)
    except ValueError as error:
        assert str(error) == fault
    else:
        assert (fault, entry.oid, entry.parents, entry.signer, entry.event) == (None, "id", ("parent",), key, event)


def test_a_strangers_record_is_not_even_parsed():
    with pytest.raises(ValueError, match=r"^it is signed by a key that no policy lists$"):
        chain.entry_of("id", (), "ssh-ed25519 NOBODY", unread, Trust())


def link(oid, *parents, event=None, by=ALICE, **fields):
    data = stored(event or (NOTE if parents else started()), **fields)
    return Link(oid, parents, chain.entry_of(oid, parents, by.key, lambda: data, Trust(policy(), policy())))


def read(*links, trust=None, is_memory=False):
    return chain.read(links, trust or Trust(policy(), policy()), is_memory=is_memory)


def faults(*links, **how):
    return {oid: str(error) for oid, error in read(*links, **how).bad.items()}


BEGINS_ONCE = "a ledger begins once, with its opening record"


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        (link("b", "a", policy=SECOND), None),
        (link("b", "a"), "it claims an older policy than the record before it"),
        (link("b", "a", policy=SECOND, task="another"), "it belongs to another task"),
        (link("b", "a", policy=SECOND, task=ROOT), "it belongs to another ledger"),
        (link("b", "a", "gone", policy=SECOND), "it follows a bad record"),
        (link("b", "a", event=started()), BEGINS_ONCE),
        (link("b", event=NOTE), BEGINS_ONCE),
        (link("b"), BEGINS_ONCE),
        (Link("b", ("a",), ValueError("it is not signed")), "it is not signed"),
    ],
)
def test_where_a_record_may_stand(second, fault):
    reading = read(link("a", policy=SECOND), second)
    assert (reading.tip, reading.fault, reading.newer) == ("b", fault and f"record b: {fault}", False)
    assert [entry.oid for entry in reading.good] == (["a"] if fault else ["a", "b"])


def test_only_the_memory_may_begin_twice():
    assert faults(link("a", task=ROOT), link("b", task=ROOT), is_memory=True) == {}
    assert faults(link("a"), is_memory=True) == {"a": "it belongs to another ledger"}
    assert read() == (None, [], {})


def test_a_repair_disowns_bad_records_but_never_a_newer_format():
    def repaired(error, *more):
        repair = link("d", "a", TIP, event=r.Repaired(set_aside=(TIP,)))
        return read(link("a"), Link("b", ("a",), error), link(TIP, "b"), repair, *more)

    assert repaired(ValueError()).bad == {} and repaired(ValueError()).good[-1].parents == ("a",)
    assert list(repaired(NewerFormat("it")).bad) == ["b"] and repaired(NewerFormat("it")).newer
    assert list(repaired(ValueError(), Link("e", ("d",), ValueError())).bad) == ["b", TIP, "e"]
    good_one = link("d", TIP, event=r.Repaired(set_aside=(TIP,)))
    assert read(link(TIP), good_one).good[-1].parents == (TIP,)


@pytest.mark.parametrize(
    ("left", "honoured", "bad"),
    [
        (("auditor",), {}, []),
        (("verifier",), {}, ["b", "c", "d"]),
        ((), {"auditor": ["c"]}, ["d"]),
        ((), {"auditor": ["d"]}, []),
        ((), {"owner": ["d"]}, ["b", "c", "d"]),
    ],
)
def test_a_revoked_key_keeps_only_the_records_that_its_revocation_honours(left, honoured, bad):
    later = policy(keys=(ALICE, Key(person=BOB.person, key=BOB.key, roles=left)))
    trust = Trust(policy(), later, **{honoured_path(BOB.key, role): tips for role, tips in honoured.items()})
    links = link("a"), link("b", "a", event=decided(), by=BOB), link("c", "b"), link("d", "c", event=decided(), by=BOB)
    found = faults(*links, trust=trust)
    assert list(found) == bad and (not bad or found[bad[0]].endswith(f"{BOB.person} was revoked"))


def test_a_revoked_account_keeps_only_the_approvals_that_its_revocation_honours():
    ci = CAROL.model_copy(update={"roles": ("ci",)})
    before = policy(keys=(ALICE, ci), accounts={"Bob": BOB.person})
    after = policy(keys=(ALICE, ci), former_accounts={"Bob": BOB.person})
    data = stored(decided(account="BOB"))
    links = [link("a")]
    for oid, parent in ("ba", "cb"):
        links.append(Link(oid, (parent,), chain.entry_of(oid, (parent,), ci.key, lambda: data, Trust(before))))
    lists = {approvals_path("Bob"): ["b"]}
    assert faults(*links, trust=Trust(before, after, **lists)) == {"c": "the account bob was revoked"}
    listed_again = after.model_copy(update={"accounts": before.accounts})
    assert faults(*links, trust=Trust(before, after, listed_again, **lists)) == {}


@pytest.mark.parametrize(("lists", "old"), [({}, "abd"), ({"pinned": []}, ""), ({"pinned": ["c"]}, "ab")])
def test_a_format_1_record_keeps_its_old_meaning_until_it_is_left_unpinned(lists, old):
    links = link("a", format=1), link("b", "a", format=1), link("c", "b"), link("d", "c", format=1)
    assert [entry.oid for entry in read(*links, trust=Trust(**lists)).good if entry.old_rules] == list(old)


def test_each_of_two_repairs_disowns_its_own_record():
    first = link("d", "a", TIP, event=r.Repaired(set_aside=(TIP,)))
    second = link("e", "d", WORK, event=r.Repaired(set_aside=(WORK,)))
    assert read(link("a"), Link(TIP, ("a",), ValueError()), first, Link(WORK, ("d",), ValueError()), second).bad == {}
