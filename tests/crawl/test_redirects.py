from support.website import Answer, anchors, moved, text


def test_redirects_are_followed_without_adding_depth(fetcher, website):
    routes = {f"/{status}": moved(f"/to{status}", status) for status in (300, 301, 302, 303, 307, 308)}
    routes["/meta"] = '<meta http-equiv="refresh" content="0;url=/tometa">'
    site = website({"/": anchors(*routes), **routes}, "arrived")
    fetcher.run(site.url, "--depth", 1)
    assert sorted(fetcher.pages) == sorted(["/", *(f"/to{path[1:]}" for path in routes)])
    assert fetcher.reasons == dict.fromkeys(routes, "redirect")


def test_target_that_is_also_linked_is_fetched_once(fetcher, website):
    site = website({"/": anchors("/old", "/new"), "/old": moved("/new#top"), "/new": "here"})
    fetcher.run(site.url)
    assert sorted(site.fetched) == ["/", "/new", "/old"]


def test_scope_and_robots_are_checked_on_each_hop(fetcher, website):
    routes = {"/d/a": moved("/d/b"), "/d/b": moved("/outside"), "/d/c": moved("/d/shut", 302)}
    site = website({"/robots.txt": text("User-agent: *\nDisallow: /d/shut"), "/d/": anchors("a", "c"), **routes})
    fetcher.run(site.url + "/d/")
    assert sorted(site.fetched) == ["/d/", *routes]
    assert (fetcher.reasons["/outside"], fetcher.reasons["/d/shut"]) == ("scope", "robots")


def test_broken_redirects_fail_with_their_cause(fetcher, website):
    routes = {
        "/nowhere": Answer(status=302),
        "/odd": moved("http://[oops"),
        "/mail": moved("mailto:a@example.org"),
        "/self": moved("/self"),
        "/ping": moved("/pong"),
        "/pong": moved("/ping"),
    }
    home = anchors("/nowhere", "/odd", "/mail", "/self", "/ping", "/x")
    site = website({"/": home, **routes}, lambda visit: moved(visit.path + "x"))
    fetcher.run(site.url)
    failures = fetcher.failures
    assert all("Location" in failures[path] for path in ("/nowhere", "/odd", "/mail"))
    assert "loop" in failures["/self"] and "loop" in failures["/pong"]
    assert "more than 10" in failures["/" + "x" * 11]
    assert len(site.fetched) == 1 + len(routes) + 11


def test_redirect_to_self_that_sets_a_cookie(fetcher, website):
    def behind(cookie, detour):
        return lambda visit: "inside" if cookie in visit.headers.get("Cookie", "") else detour

    counter = iter(range(1000))
    site = website(
        {
            "/": anchors("/direct", "/indirect", "/never", "/meta", "/blank"),
            "/direct": behind("a=1", moved("/direct", 302, Set_Cookie="a=1")),
            "/indirect": behind("b=1", moved("/stamp", 302)),
            "/meta": behind("d=1", Answer('<meta http-equiv=refresh content="0">', headers={"Set-Cookie": "d=1"})),
            "/blank": lambda _: Answer("<title>App</title>", headers={"Set-Cookie": f"e={next(counter)}"}),
            "/stamp": moved("/indirect", 302, Set_Cookie="b=1"),
            "/never": lambda _: moved("/never", 302, Set_Cookie=f"c={next(counter)}"),
        }
    )
    for _ in range(2):
        fetcher.run(site.url)
        assert sorted(fetcher.pages) == ["/", "/blank", "/direct", "/indirect", "/meta"]
        assert fetcher.pages["/meta"] == "inside"
        assert "/never" in fetcher.failures


def test_redirect_to_a_default_view_is_no_dead_end(fetcher, website):
    views = {"/list": "/list?sort=name", "/events": "/calendar/2031/05"}
    links = anchors("/list?sort=name", "/list?sort=date", "/calendar/2031/06")
    routes = {path: moved(view, 302) for path, view in views.items()} | {view: view + links for view in views.values()}
    site = website({"/": anchors("/list?sort=name", *views), **routes})
    for _ in range(2):
        fetcher.run(site.url)
        assert sorted(fetcher.pages) == ["/", "/calendar/2031/05", "/list?sort=name"]


def test_seed_redirect_loop_fails_the_run(fetcher, website):
    site = website({"/a": moved("/b"), "/b": moved("/a")})
    assert "loop" in fetcher.run(site.url + "/a", status=1).stderr
