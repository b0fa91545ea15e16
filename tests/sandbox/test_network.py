"""A job reaches what is listed, and nothing else. Every server here is the test's own, on loopback."""

import socket
import sys

import pytest

from gitloop.base import hosts
from gitloop.sandbox import causes, seatbelt
from gitloop.sandbox.jobs import Confinement
from tests.sandbox.machine import BARE, SANDBOXES, Machine, python
from tests.support.servers import company_proxy, greet, reaches, serving

FETCH = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1], timeout=9).read().decode())"


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("kind", SANDBOXES)
def test_a_listed_port_is_open_and_its_neighbours_are_not(root, kind, user):
    machine = Machine(root, kind, user)
    with serving(greet) as listed, serving(greet) as other, socket.create_server(("127.0.0.2", listed)):
        same_port = f"python3 -c 'import socket; socket.create_connection((\"127.0.0.2\", {listed}), 2)'"
        line = f"{reaches(listed)} && {reaches(listed, 'localhost')} && ! {reaches(other)} && ! {same_port}"
        outcome = machine.run(machine.job(line, hosts=(f"localhost:{listed}",)))
    assert outcome.ok, machine.log.read_text()
    assert f"localhost:{listed}" in outcome.enforced


def test_no_other_kind_of_socket_leads_out(confined):
    script = """
import ctypes, socket, sys
tcp, udp = (("127.0.0.1", int(port)) for port in sys.argv[1:3])
def again():
    used = socket.create_connection(("127.0.0.1", int(sys.argv[3])))
    ctypes.CDLL(None).connect(used.fileno(), bytes(16), 16)
    used.connect(tcp)
for attempt in (
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", udp),
    lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, tcp),
    lambda: socket.socket(proto=262).connect(tcp),
    lambda: socket.socket(socket.AF_INET6).connect(("::ffff:127.0.0.1", tcp[1])),
    again,
):
    try: attempt()
    except OSError: pass
"""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        with serving(greet) as listed:
            ports = [str(port) for port in (tcp.getsockname()[1], udp.getsockname()[1], listed)]
            confined.output((sys.executable, "-c", script, *ports), hosts=(f"localhost:{listed}",))
        for server, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_a_jobs_own_server_works_even_on_a_port_that_the_host_uses(confined):
    script = """
import asyncio, socket, sys
async def main(port):
    server = await asyncio.start_server(lambda reader, writer: writer.write(b"own\\n"), "0.0.0.0", port)
    reader, _ = await asyncio.open_connection("localhost", port or server.sockets[0].getsockname()[1])
    print((await reader.readline()).decode(), end="")
for port in 0, int(sys.argv[1]):
    asyncio.run(main(port))
"""
    with serving(greet) as taken:
        assert confined.output((sys.executable, "-W", "ignore", "-c", script, str(taken))) == "own\nown\n"


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("kind", SANDBOXES)
def test_hosts_are_reached_through_the_users_proxy_with_a_login_that_the_job_never_sees(root, kind, user):
    machine, asked = Machine(root, kind, user), []
    fetch = f"{python(machine.demoted)} -c '{FETCH}'"
    with serving(company_proxy("me:s3cret", asked)) as port:
        machine.env |= dict.fromkeys(("HTTPS_PROXY", "http_proxy"), f"http://me:s3cret@127.0.0.1:{port}")
        line = f"env; {fetch} http://listed.test/a && {fetch} http://a.wild.test/ && ! {fetch} http://other.test/"
        line += f" && ! {fetch} http://listed.test:8080/ && ! {fetch} https://other.test/"
        if kind != BARE:  # A program that knows nothing of proxies.
            line += (
                f" && {reaches(443, 'listed.test')} && {reaches(443, 'b.wild.test')} && ! {reaches(443, 'raw.test')}"
            )
        outcome = machine.run(machine.job(line, hosts=("listed.test", "*.wild.test")))
    said = machine.log.read_text()
    assert outcome.ok and "s3cret" not in said, said
    assert asked[:2] == ["GET http://listed.test/a", "GET http://a.wild.test/"]
    assert asked[2:] == ([] if kind == BARE else ["CONNECT listed.test:443", "CONNECT b.wild.test:443"])
    assert outcome.refused[:2] == ("other.test", "listed.test:8080")


def test_a_job_with_the_whole_network_gets_past_the_proxys_login_too(confined):
    with serving(company_proxy("me:s3cret", asked := [])) as port:
        confined.env["http_proxy"] = f"http://me:s3cret@127.0.0.1:{port}"
        said = confined.output(f"env; {sys.executable} -c '{FETCH}' http://any.test/", network=True)
    assert asked == ["GET http://any.test/"] and "s3cret" not in said


def test_a_refused_host_is_named_with_its_setting(confined):
    job = confined.job((sys.executable, "-c", FETCH, "https://unlisted.test/"), hosts=("listed.test",))
    outcome = confined.run(job)
    cause = causes.likely(confined.log.read_text(), job.confinement, outcome.refused)
    assert "git loop policy set network --add unlisted.test`" in cause
    assert causes.likely("AssertionError: 1 != 2", job.confinement, outcome.refused) is None


@pytest.mark.parametrize(
    ("entry", "host", "port", "is_allowed"),
    [
        ("pypi.org", "PyPI.org.", 443, True),
        ("pypi.org", "pypi.org", 22, False),
        ("pypi.org", "pypi.org.example.com", 443, False),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com:5432", "db.example.com", 5432, True),
        ("127.0.0.1:8000", "::1", 8000, True),
        ("localhost:8000", "127.0.0.2", 8000, False),
    ],
)
def test_what_an_entry_allows(entry, host, port, is_allowed):
    assert bool(hosts.matching(hosts.addresses([entry]), host, port)) is is_allowed


def test_the_macos_profile_closes_the_ports_of_the_hosts_other_servers(tmp_path, monkeypatch):
    rows = ("tcp4 0 0 127.0.0.1.5432 *.* LISTEN", "tcp46 0 0 *.6379 *.* LISTEN", "tcp4 0 0 127.0.0.1.9 1.1 ESTABLISHED")
    (tmp_path / "netstat").write_text("#!/bin/sh\n" + "".join(f"echo '{row}'\n" for row in rows))
    (tmp_path / "netstat").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    closed = seatbelt.closed_ports(Confinement((), network=False, hosts=("localhost:5432",)))
    assert closed == [6379]
    assert '(deny network-outbound (remote ip "localhost:6379"))' in seatbelt.command([], False, closed)[2]
