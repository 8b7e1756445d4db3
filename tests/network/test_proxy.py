"""The host's side alone, with a resolver that knows only what each test tells it."""

import asyncio
import os
import random
import socket
from urllib.parse import quote

import pytest

from lcode_box.box.gate import dialer, proxy
from lcode_box.box.gate.upstream import upstream_for
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Action, parse_rule
from lcode_box.store import audit
from tests.network.servers import PASSWORD, TOKEN, CompanyProxy, serving, unanswering


class Client:
    def __init__(self, request, ends):
        self.request, self.ends, self.reply = request, ends, b""

    async def read(self, most=1 << 20):
        if not (self.request or self.ends):
            await asyncio.Future()
        data, self.request = self.request[:most], self.request[most:]
        return data

    async def write(self, data):
        self.reply += data

    def write_eof(self):
        self.ends = True


class Host:
    def __init__(self, folder):
        self.folder, self.audit, self.policy = folder, audit.Audit(folder, "s"), Policy([], "/w")
        self.names, self.lookups = {"site.example.org": ["127.0.0.1"]}, []

    def allow(self, pattern, own=True):
        self.policy.add(parse_rule(f"web:{pattern}", "allow", "a test", own))

    async def judge(self, endpoint):
        verdict = self.policy.judge(Action("web", endpoint), Mode.YOLO, "/w")
        return None if verdict.effect == "allow" else verdict.reason

    async def resolve(self, name):
        self.lookups.append(name)
        if name not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return self.names[name]

    def send(self, request, ends=True):
        client = Client(request.encode("latin-1"), ends)
        way_out = dialer.Dialer(self.policy, self.judge, self.audit, self.resolve)
        self.whole = asyncio.run(proxy.serve(client, way_out, lambda *_: None))
        return client.reply.decode("latin-1")

    def status(self, *request):
        return int(self.send(*request)[9:12])

    def last(self, *fields):
        *_, record = audit.read(self.folder, "s")
        return tuple(record[name] for name in fields)


@pytest.fixture
def host(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    made = Host(tmp_path)
    yield made
    made.audit.close()


@pytest.fixture
def named(host, site):
    """The site's endpoint, under a name that is allowed."""
    host.allow(endpoint := f"site.example.org:{site.port}")
    return endpoint


def head(target, *headers, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: other.example.org", *headers, "", ""])


def test_a_name_is_looked_up_only_once_it_is_allowed_and_only_once(host, site, named):
    assert (host.status(head("http://secret.example.org/")), host.lookups) == (403, [])
    assert host.last("host", "port", "address", "decision") == ("secret.example.org", 80, None, "deny")
    assert (host.status(head(f"http://{named.upper()}/hello")), host.lookups) == (200, ["site.example.org"])
    assert host.last("address", "decision", "error") == ("127.0.0.1", "allow", None)


def test_a_private_address_needs_the_users_own_exact_rule(host, site):
    request = head(f"http://site.example.org:{site.port}/hello")
    host.allow("*.example.org:*")
    host.allow("site.example.org:*", own=False)
    assert f"--allow 'web:site.example.org:{site.port}'" in host.send(request)
    assert (host.last("address", "decision"), site.seen) == (("127.0.0.1", "deny"), [])
    host.allow("site.example.org:*")
    assert host.status(request) == 200


def test_the_next_address_is_tried_and_a_failure_is_recorded(host, site, named):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", site.port))
        host.names["site.example.org"] = ["127.0.0.2", "127.0.0.1"]
        assert (host.status(head(f"http://{named}/hello")), host.last("address")) == (200, ("127.0.0.1",))
        host.names["site.example.org"].pop()
        assert host.status(head(named, method="CONNECT")) == 502
    assert host.last("decision", "error") == ("allow", "It is allowed, but cannot be reached: Connection refused.")
    host.names.clear()
    assert "cannot be resolved" in host.send(head(f"http://{named}/"))


def test_an_address_that_never_answers_is_given_up_on(host, site, named, monkeypatch):
    monkeypatch.setattr(dialer, "_BEFORE_THE_NEXT_SECONDS", 0.01)
    with unanswering(("127.0.0.2", site.port)):
        host.names["site.example.org"] = ["127.0.0.2", "127.0.0.1"]
        assert host.status(head(f"http://{named}/hello")) == 200
        monkeypatch.setattr(dialer, "_CONNECT_SECONDS", 0.05)
        host.names["site.example.org"].pop()
        assert host.status(head(f"http://{named}/hello")) == 502
    assert "no answer in time" in host.last("error")[0]


def test_the_server_gets_one_request_for_the_judged_host_without_the_proxys_headers(host, site, named):
    hop = "Proxy-Authorization: x", "Proxy-Connection: keep-alive", "Connection: X-Hop, Content-Length", "X-Hop: 1"
    first = head(f"http://{named}?q#part", *hop, "Upgrade: h2c", "X-Kept: 1", "Content-Length: 2", method="PUT")
    reply = host.send(first + "ok" + head("http://other.example.org/hello"))
    assert site.seen == [("PUT", "/?q", {"Host": named, "X-Kept": "1", "Content-Length": "2", "Connection": "close"})]
    assert (reply.count("HTTP/1.1"), "Connection: close" in reply) == (1, True)


def test_a_tunnel_carries_what_came_with_its_head(host, named):
    assert host.send(head(named, method="CONNECT") + head("/hello")).endswith("\r\n\r\nhello\n")


def test_requests_that_name_no_one_target_are_refused(host, site, named, monkeypatch):
    url = f"http://{named}/hello"
    for status, request in [
        (400, head("/hello").replace("other.example.org", named)),
        (400, head(f"https://{named}/hello")),
        (400, head(f"http://user:word@{named}/hello")),
        (400, head(f"http://{named}\\.example.org/")),
        (400, head(url, method="TRACE")),
        (400, head(url, "Content-Length: 5", "Transfer-Encoding: chunked")),
        (400, head("site.example.org", method="CONNECT")),
        (400, head(named, "Content-Length: 1", method="CONNECT") + "x"),
        (400, "\x16\x03\x01"),
        (431, head(url, "X: " + "x" * 70_000)),
    ]:
        assert (host.status(request), host.last("host", "decision")) == (status, (None, "deny")), request[:80]
    assert not site.seen
    assert host.status(head(url, "X: " + "x" * 60_000)) == 200
    assert host.send(head("http://other.example.org/", method="HEAD")).endswith("\r\n\r\n")
    monkeypatch.setattr(proxy, "HEAD_SECONDS", 0.05)
    assert host.status(head(url)[:-1], False) == 408


@pytest.mark.parametrize(("length", "whole"), [(4, True), (9, False)])
def test_a_reply_that_is_cut_short_resets_the_client(host, length, whole):
    def answer(connection, *_):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\npart" % length)

    with serving(answer) as server:
        host.allow(server.endpoint)
        assert host.send(head(f"http://{server.endpoint}/")).endswith("part")
    assert (host.whole, not host.last("error")[0]) == (whole, whole)


def test_mangled_requests_raise_nothing_and_reach_only_the_allowed_host(host, named):
    def answer(connection, _, server):
        server.seen.append(connection.recv(1 << 16))
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    chance = random.Random(4)
    pieces = [
        *"\r\n \t:/@#?[]\\%.,0\0\xff",
        "\r\n",
        "\r\n\r\n",
        "HEAD ",
        "HTTP/1.0",
        "Host: a\r\n",
        "Upgrade: a\r\n",
        "",
    ]
    with serving(answer) as server:
        host.allow(endpoint := f"site.example.org:{server.port}")
        seeds = [
            head(f"http://{endpoint}/a?b", "Connection: keep-alive", "Proxy-Connection: a"),
            head(f"http://{endpoint}/", "Transfer-Encoding: chunked", method="POST") + "1\r\na\r\n0\r\n\r\n",
            head(f"http://{endpoint}/", "Content-Length: 1", "Expect: 100-continue", method="PUT") + "a",
            head("other.example.org:443", method="CONNECT"),
        ]
        statuses = set()
        for _ in range(800):
            request = chance.choice(seeds)
            for _ in range(chance.randrange(1, 4)):
                at = chance.randrange(len(request))
                request = request[:at] + chance.choice(pieces) + request[at + chance.randrange(3) :]
            statuses.add(host.send(request)[9:12])
    assert {"200", "400", "403"} <= statuses
    assert set(host.lookups) == {"site.example.org"}
    assert {each.split(b"\r\n")[1] for each in server.seen} == {f"Host: {endpoint}".encode()}


def behind(monkeypatch, server, password=PASSWORD, scheme="http"):
    for name in "http_proxy", "https_proxy":
        monkeypatch.setenv(name, f"{scheme}://ann:{quote(password, safe='')}@{server.endpoint}")


def test_behind_a_proxy_addresses_are_checked_as_far_as_the_host_knows_them(host, company_proxy, monkeypatch):
    behind(monkeypatch, company_proxy)
    host.allow("*")
    for name in "site.example.org", "intranet", "db.internal", "127.0.0.1":
        assert host.status(head(f"http://{name}/hello")) == 403
    assert not company_proxy.seen
    host.allow("intranet")
    for name in "unknown.example.org", "intranet":
        assert host.status(head(f"http://{name}/hello")) == 200
        assert company_proxy.seen[-1][1] == f"http://{name}/hello"


def test_a_proxys_failures_are_explained_without_its_password(host, company_proxy, monkeypatch):
    host.allow("example.org")
    behind(monkeypatch, company_proxy)
    assert "status 503" in (quoting := host.send(head("http://example.org/broken")))
    assert TOKEN not in quoting
    behind(monkeypatch, company_proxy, "wrong")
    for request in head("http://example.org/"), head("example.org:443", method="CONNECT"):
        assert host.send(request).endswith("wants a valid user and password. Put them in its URL.\n")
    for url in f"http://ann:{PASSWORD}@{company_proxy.endpoint}", f"socks5://ann:s3cret@{company_proxy.endpoint}":
        monkeypatch.setenv("http_proxy", url)
        assert "http_proxy is not of the form" in (reply := host.send(head("http://example.org/")))
        assert "s3cret" not in reply + str(host.last("error", "proxy"))


def test_a_proxy_that_speaks_tls_must_be_trusted(host, site, tls, trusted, monkeypatch):
    host.allow("example.org")
    for expected in "its certificate is not trusted.\n", "hello\n":
        with serving(CompanyProxy, tls, folder=site.folder) as server:
            behind(monkeypatch, server, scheme="https")
            assert host.send(head("http://example.org/hello")).endswith(expected)
        monkeypatch.setenv("SSL_CERT_FILE", trusted["SSL_CERT_FILE"])


def test_no_proxy_takes_names_ports_and_networks(host, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example.org:3128")
    monkeypatch.setenv("NO_PROXY", "a.example.org, *.b.example.org,c.example.org:8443,192.0.2.0/28,2001:db8::1")
    direct = ["a.example.org", "x.a.example.org", "x.b.example.org", "192.0.2.1", "2001:db8::1", "localhost"]
    proxied = ["xa.example.org", "c.example.org", "192.0.2.99"]
    assert [name for name in direct + proxied if upstream_for(name, 443, "https")] == proxied
    assert not upstream_for("c.example.org", 8443, "https")
    assert not upstream_for("example.org", 80, "http")
