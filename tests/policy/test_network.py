import pytest

from lcode_box.policy.network import parse_endpoint

NOT_PUBLIC = """
    127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255
    192.0.0.192 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b:1::1 2002:a00:1:: 2001::1 junk
"""


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        ("Example.ORG.", ("example.org", 443)),
        ("example.org:8080", ("example.org", 8080)),
        ("bücher.example.org", ("xn--bcher-kva.example.org", 443)),
        ("[2001:DB8:0::1]:80", ("2001:db8::1", 80)),
        *(
            (text, ("127.0.0.1", 443))
            for text in ("127.1", "0x7f.0.0.1", "0177.0.0.1", "2130706433", "[::ffff:7f00:1]")
        ),
    ],
)
def test_a_host_has_one_spelling(text, endpoint):
    assert parse_endpoint(text, 443) == endpoint


@pytest.mark.parametrize(
    "text", ["", "a b", "a/b", "u@example.org", "a..b", "a:0", "a:x", "a\n", "::1", "[a]", "1.2.3.256", "09", "a.1"]
)
def test_junk_is_no_endpoint(rules, text):
    with pytest.raises(ValueError):  # noqa: PT011
        parse_endpoint(text, 443)
    assert rules(allow=["web:*"]).effect(f"web:{text}:443") == "deny"


@pytest.mark.parametrize(
    ("pattern", "allowed", "asked"),
    [
        ("example.org", "example.org EXAMPLE.org.:80", "example.org:22 www.example.org badexample.org search"),
        ("*.example.org", "a.example.org a.b.example.org:80", "example.org a.example.org:22"),
        ("example.org:22", "example.org:22", "example.org"),
        ("example.org:*", "example.org:22 example.org", "a.example.org"),
        ("*", "example.org search", "example.org:22"),
        ("search", "search", "search:443 example.org"),
    ],
)
def test_an_allow_opens_only_what_it_names(rules, pattern, allowed, asked):
    given = rules(allow=[f"web:{pattern}"])
    assert {given.effect(f"web:{target}") for target in allowed.split()} == {"allow"}
    assert all(given.verdict(f"web:{target}", "yolo").binding for target in asked.split())


def test_a_deny_covers_every_port_and_subdomain(rules):
    given = rules(allow=["web:*:*"], deny=["web:a.example.org", "web:192.0.2.1"])
    for target in ("a.example.org:22", "www.A.example.org.", "0xc0000201"):
        assert given.effect(f"web:{target}") == "deny"
    assert given.effect("web:aa.example.org:22") == "allow"


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_needs_the_users_own_exact_rule(rules, address):
    def verdict(text, own=True):
        return rules(allow=[text], own=own).policy.judge_address("pkg.example.org", 8443, address)

    assert verdict("web:pkg.example.org:8443") is None
    assert verdict("web:pkg.example.org:8443", own=False).effect == "deny"
    for text in ("web:*:*", "web:*.example.org:8443", "web:pkg.example.org"):
        assert "web:pkg.example.org:8443" in verdict(text).reason


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14", "64:ff9b::93.184.215.14"])
def test_a_public_address_is_fine(rules, address):
    assert rules().policy.judge_address("example.org", 443, address) is None


def test_a_denied_address_stays_denied_under_an_allowed_name(rules):
    policy = rules(allow=["web:example.org"], deny=["web:93.184.216.34"]).policy
    assert policy.judge_address("example.org", 443, "93.184.216.34").effect == "deny"
    assert policy.judge_address("example.org", 443, "93.184.216.35") is None
