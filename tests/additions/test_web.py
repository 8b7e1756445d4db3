import json

from tests.network.servers import Answering, serving
from tests.scripted import call

ARTICLE = "<p>The caf\xe9 opens at nine, and serves its coffee until the last guest has gone home.</p>" * 3
PAGE = (
    f"<html><meta charset=latin-1><nav><a href=/>Menu</a></nav><article>{ARTICLE}</article><script>x()</script></html>"
)


class Site(Answering):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.seen.append(self.path)
        kind, body = {
            "/page": ("text/html", PAGE.encode("latin-1")),
            "/long": ("text/plain", b"word " * 1_000_000),
            "/image": ("image/png", b"\x89PNG"),
            "/search": (
                "application/json",
                json.dumps({"results": [{"title": "T", "url": "u", "content": "c"}]}).encode(),
            ),
        }.get(path, ("text/plain", b""))
        self.send(302 if path == "/go" else 200, kind, body, Location=query)


def test_a_fetch_gives_the_main_text_and_is_judged_again_at_each_redirect(project):
    with serving(Site) as near, serving(Site) as other:
        paths = ("page", "go?/page", f"go?http://{other.endpoint}/page", "go?http://example.org/", "long", "image")
        urls = [
            *(f"http://{near.endpoint}/{path}" for path in paths),
            f"http://{other.endpoint}/",
            "file:///etc/passwd",
        ]
        page, followed, elsewhere, outside, long, image, unasked, local = project.run(
            *(call("web_fetch", url=url) for url in urls), flags=("--yolo", "--allow", f"web:{near.endpoint}")
        ).results
    assert page.startswith("The café opens at nine")
    assert ("Menu" in page, "x()" in page) == (False, False)
    assert followed == f"{page}\n[Redirected to http://{near.endpoint}/page]"
    assert (elsewhere.startswith("Error: Cannot get the page"), other.seen) == (True, [])
    assert "--allow web:example.org" in outside
    assert long.endswith("more characters cut]\n[Only the first 3,145,728 bytes were read]")
    assert "image/png, and not text" in image
    assert f"--allow web:{other.endpoint}" in unasked
    assert "http:// or https://" in local


def test_search_exists_only_with_a_provider_and_has_its_own_rule(project, model):
    assert "no tool 'web_search'" in project.run(call("web_search", query="a")).results[0]
    with serving(Site) as searxng:
        project.configure(f'search_url = "http://{searxng.endpoint}/"')
        assert "--allow web:search" in project.run(call("web_search", query="a")).results[0]
        assert project.run(call("web_search", query="a&b"), flags=("--allow", "web:search")).results == ["T\nu\nc"]
    assert searxng.seen == ["/search?q=a%26b&format=json"]
