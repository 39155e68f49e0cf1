import pytest

from guardrails.functions.links import find_urls
from guardrails.functions.url import Domains, parse_link, parse_url


def test_a_url_is_split_into_its_parts():
    url = parse_url(" HTTPS://user:pw@Bücher.Example.:443/a b/../c d?x=1&x=2&y#top\n")
    assert (url.scheme, url.host, url.port) == ("https", "xn--bcher-kva.example:443", "443")
    assert (url.hostname, url.escaped_path) == ("xn--bcher-kva.example", "/c%20d")
    assert url.query == {"x": ["1", "2"], "y": [""]}
    assert parse_url("http://[0::1]")[1:4] == ("[::1]", "::1", "")


@pytest.mark.parametrize(
    "host",
    [
        *["127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "%31%32%37.0.0.1", "0"],
        *["\u2460\u2461\u2466.0.0.1", "127\u30020\u30020\u30021", "example.com@127.0.0.1", "10.0.0.1", "100.64.0.1"],
        *["169.254.169.254", "192.0.0.192", "224.0.0.1", "255.255.255.255", "[::1]", "[::]", "[fe80::1]", "[fd00::1]"],
        *["[::ffff:127.0.0.1]", "[::127.0.0.1]", "[64:ff9b::a00:1]", "[64:ff9b:1::1]", "[2002:7f00:1::]", "[ff0e::1]"],
        *["[fec0::1]", "[2001::1]", "LOCALHOST", "localhost.", "a.localhost", "intranet", "db.internal", "nas.local"],
    ],
)
def test_no_spelling_of_a_local_host_is_public(host):
    assert not parse_url(f"http://{host}/").is_public()


def test_only_the_web_is_public():
    for host in ("example.com", "8.8.8.8", "[2606:4700::1111]", "[64:ff9b::808:808]", "localhost.example.com"):
        assert parse_url(f"https://{host}").is_public()
    for text in ("ftp://example.com", "file:///etc/passwd", "javascript:a()", "mailto:a@example.com"):
        assert not parse_url(text).is_public()


def test_a_domain_covers_its_subdomains_and_no_lookalike():
    for host in ("example.com", "API.example.com.", "a.b.example.com:8443", "\uff45xample.com"):
        assert Domains(["other.org", "Example.com"]).hold(parse_url(f"https://{host}"))
    for host in ("badexample.com", "example.com.a.org", "example.com@a.org", "a.org/example.com", "\u0435xample.com"):
        assert not Domains("example.com").hold(parse_url(f"https://{host}"))
    assert Domains("*.example.com").hold(parse_url("https://a.example.com"))
    assert not Domains("*.example.com").hold(parse_url("https://example.com"))
    assert Domains("10.0.0.1").hold(parse_url("http://[::ffff:10.0.0.1]"))
    assert Domains("127.0.0.1").hold(parse_url("gopher://0x7f.1"))


@pytest.mark.parametrize("domain", ["", "https://example.com", "example.com/a", "example.com:80", "a.com,b.com", [1]])
def test_a_mistaken_domain_is_an_error(domain):
    with pytest.raises(ValueError, match="a domain must be"):
        Domains(domain).hold(parse_url("https://example.com"))


@pytest.mark.parametrize(
    "text",
    [
        *["http://a.example\\@b.example/", "http:a.example", "http:///a.example", "http://", "https://faß.example"],
        *["a.example", "a.example:80", "/a", "", "http://a.example:99999", "http://a b.example", "http://a..example"],
        *["http://[::1", "http://a.example/\ud800", "http://1.2.3.4.5", "http://127.0.0.1..", "http://a\0.example"],
        pytest.param("http://" + "é" * 2000, id="long host"),
    ],
)
def test_an_unclear_url_is_an_error_that_does_not_quote_it(text):
    with pytest.raises(ValueError, match=r"^the (URL|host)") as error:
        parse_url(text)
    assert "example" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "scheme", "host"),
    [
        ("www.example.com/x", "http", "www.example.com"),
        ("example.com:8080", "http", "example.com:8080"),
        ("localhost:3000/a", "http", "localhost:3000"),
        ("//example.com", "http", "example.com"),
        ("example.com/?next=https://a.org", "http", "example.com"),
        ("a.org:80@example.com", "http", "example.com"),
        ("[::1]:80", "http", "[::1]:80"),
        ("ftp://example.com", "ftp", "example.com"),
        ("mailto:a@example.com", "mailto", ""),
    ],
)
def test_a_link_needs_no_scheme(text, scheme, host):
    assert parse_link(text)[:2] == (scheme, host)


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.com/x?y=1, or www.b.org.", ["https://a.com/x?y=1", "www.b.org"]),
        ("(https://a.com/x_(y)) and 'b.io/z'!", ["https://a.com/x_(y)", "b.io/z"]),
        ("[https://a.com](https://b.com/x) ![](//c.sh)", ["https://a.com", "https://b.com/x", "//c.sh"]),
        ('<a href="https://a.com/x">b.net</a><img src=//c.org>', ["https://a.com/x", "b.net", "//c.org"]),
        ("**a.dev** _b.dev_ `c.dev:8080/x` a.dev", ["a.dev", "b.dev", "c.dev:8080/x"]),
        ("https://a.com,https://b.com", ["https://a.com", "https://b.com"]),
        ("Look.https://a.sh 1.http://2130706433", ["https://a.sh", "http://2130706433"]),
        ("At https://a.com)x@b.com a.com:80@c.com", ["https://a.com)x@b.com", "a.com:80@c.com"]),
        ("10.0.0.1:80/x localhost:3000 http://[::1]/", ["10.0.0.1:80/x", "localhost:3000", "http://[::1]/"]),
        ("https&#58;//a&#x2e;com and b\\.org", ["https://a.com", "b.org"]),
        ("get.sh/x www.a.zip data.b.sh", ["get.sh/x", "www.a.zip", "data.b.sh"]),
        ("bücher.de пример.рф xn--e1afmkfd.xn--p1ai", ["bücher.de", "пример.рф", "xn--e1afmkfd.xn--p1ai"]),
        ("a\u3002com/x \uff42\uff0e\uff4f\uff52\uff47 c.n\u00adet", ["a.com/x", "b.org", "c.net"]),
        ("\u7d42\u3002app https://a.com\u2014see", ["https://a.com"]),
        ("https://a.com\u2014x.b.com", ["https://a.com\u2014x.b.com"]),
        ("https://a.com x@b.com/c", ["https://a.com", "b.com/c", "https://a.com x@b.com/c"]),
        ("https://a.com\n.b.sh", ["https://a.com", "https://a.com\n.b.sh"]),
        ("https://a.com is ours; mail ann@b.com about it", ["https://a.com"]),
        ("https://a.com\nThanks.", ["https://a.com"]),
        ("ann.info@a.com <b.me+c@d.co.uk> mailto:e@f.org", []),
        ("report.docx main.py:12 src/a.test.py README.md a.tar.gz e.g. 3.14 v1.2.3 os.path https:// ...", []),
    ],
)
def test_links_are_found_as_written(text, links):
    assert find_urls(text) == links
