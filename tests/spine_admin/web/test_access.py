"""Who gets in: hosts, origins, logins, tokens and roles."""

import json
import re

import pytest

from spine_admin.web import api, login, monitoring, pages, review_page, study_page
from spine_db.tables import AuditEntry, Run, Token, User
from tests.support import stand_in
from tests.support.dashboard import client, spinenode

PASSWORD = "a test's pässword"
OPEN_TO_ALL = {"/healthz", "/livez", "/login", "/logout"}


def token_of(bench, role):
    spinenode(bench.node, "users", "add", role, "--role", role, "--no-password")
    secret = spinenode(bench.node, "users", "token", role).stdout.strip()
    return {"Authorization": f"Bearer {secret}"}


def add_user(bench, name="Test Reader"):
    options = "--role", "reader", "--password-stdin"
    spinenode(bench.node, "users", "add", name, *options, typed=f"{PASSWORD}\n")
    return {"name": name, "password": PASSWORD}


def routes():
    for module in (api, login, monitoring, pages, review_page, study_page):
        for route in module.router.routes:
            path = route.path.replace("{action}", "delete").replace("{form}", "dcm")
            yield from ((method, re.sub(r"{\w+}", "1", path)) for method in route.methods)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        *(({"Host": host}, 200) for host in ("localhost:8080", "127.0.0.1", "[::1]:9000")),
        *(
            ({"Host": h}, 400)
            for h in ("other.test", "localhost.other.test", "192.0.2.1", "a@localhost")
        ),
        ({"Origin": "http://127.0.0.1:8080", "Sec-Fetch-Site": "same-origin"}, 200),
        *(({"Origin": o}, 403) for o in ("http://other.test", "http://127.0.0.1:81", "null")),
        *(({"Sec-Fetch-Site": site}, 403) for site in ("cross-site", "same-site")),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
    ],
)
def test_loopback_refuses_foreign_hosts_other_sites_and_unknown_proxies(bench, headers, status):
    assert client(bench.node).get("/api/studies", headers=headers).status_code == status


def test_another_site_may_link_to_a_page_and_change_nothing(bench):
    bench.process(*stand_in.films())
    web = client(bench.node, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    page = web.get("/studies/1")
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["Cache-Control"] == "no-store"
    assert web.get("/api/export").status_code == 403
    assert web.post("/studies/1/actions/delete").status_code == 403
    assert bench.study


def test_every_route_needs_a_login_and_every_change_more_than_a_viewer(any_bench):
    bench = any_bench
    bench.process(*stand_in.films())
    bench.restart(web={"login": True})
    web, viewer = client(bench.node), token_of(bench, "viewer")
    guarded = [(method, path) for method, path in routes() if path not in OPEN_TO_ALL]
    assert len(guarded) > 20
    for method, path in guarded:
        assert web.request(method, path, json={}).status_code == 401, path
        status = web.request(method, path, json={}, headers=viewer).status_code
        assert (status == 403) == (method != "GET" or "/review" in path), path


def test_a_reader_reviews_under_their_own_name_and_only_an_admin_deletes(bench):
    bench.process(*stand_in.films())
    web, reader, admin = client(bench.node), token_of(bench, "reader"), token_of(bench, "admin")
    verdict = {"run_id": 1, "verdict": "accepted", "reader": "Someone Else"}
    assert web.post("/api/studies/1/review", json=verdict, headers=reader).status_code == 201
    assert bench.rows(Run)[-1].reader == "reader"
    assert web.delete("/api/studies/1", headers=reader).status_code == 403
    assert web.delete("/api/studies/1", headers=admin).status_code == 204


def test_tokens_end_when_revoked_or_expired_or_their_user_goes(any_bench):
    bench = any_bench
    web, first, second = client(bench.node), token_of(bench, "viewer"), token_of(bench, "admin")
    brief = spinenode(bench.node, "users", "token", "viewer", "--label", "brief", "--days", 1)
    tokens = first, second, {"Authorization": f"Bearer {brief.stdout.strip()}"}

    def valid():
        return [web.get("/api/studies", headers=token).is_success for token in tokens]

    assert valid() == [True, True, True]
    spinenode(bench.node, "users", "role", "admin", "viewer")
    assert web.delete("/api/studies/1", headers=second).status_code == 403
    spinenode(bench.node, "users", "revoke", "viewer")
    assert valid() == [False, True, True]
    spinenode(bench.node, "users", "remove", "admin")
    bench.wait(86_401)
    assert valid() == [False, False, False]


def test_a_login_leads_back_to_the_page_and_ends_with_a_new_password(bench):
    bench.restart(web={"login": True})
    web, user = client(bench.node, headers={"Accept": "text/html"}), add_user(bench)
    assert web.get("/studies?kind=x").headers["Location"] == "/login?then=%2Fstudies%3Fkind%3Dx"
    answer = web.post("/login", data=user | {"then": "/studies?kind=x"})
    assert answer.headers["Location"] == "/studies?kind=x"
    assert re.search("HttpOnly.*SameSite=lax", answer.headers["Set-Cookie"])
    assert web.get("/studies").status_code == 200

    (stored,), (login,) = bench.rows(User), bench.rows(Token)
    assert stored.password_hash.startswith("$argon2id$")
    assert login.digest not in answer.headers["Set-Cookie"]
    typed = "another long password\n"
    spinenode(bench.node, "users", "password", user["name"], "--password-stdin", typed=typed)
    assert web.get("/studies").status_code == 303
    elsewhere = {"password": typed.strip(), "then": "//other.test"}
    assert web.post("/login", data=user | elsewhere).headers["Location"] == "/"
    cookies = dict(web.cookies)
    web.post("/logout")
    assert client(bench.node, cookies=cookies).get("/api/studies").status_code == 401


def test_guessing_is_stopped_at_one_address_without_locking_the_user_out(bench):
    bench.restart(web={"login": True})
    web, user = client(bench.node), add_user(bench)
    statuses = [
        web.post("/login", data=user | {"password": "a guess"}).status_code for _ in range(6)
    ]
    assert statuses == [401] * 5 + [429]
    assert web.post("/login", data=user).status_code == 429
    elsewhere = type(web)(web.app, base_url=str(web.base_url), client=("192.0.2.7", 1))
    assert elsewhere.post("/login", data=user, follow_redirects=False).status_code == 303
    assert len(bench.rows(AuditEntry, AuditEntry.action == "failed to log in")) == 5


def test_beyond_loopback_there_is_a_login_and_nothing_in_the_clear(bench):
    bench.restart(web={"bind": "0.0.0.0", "proxies": ["192.0.2.9"], "hosts": ["spine.test"]})
    assert client(bench.node, "https://spine.test").get("/metrics").status_code == 401
    assert client(bench.node, "https://other.test").get("/login").status_code == 400
    in_the_clear = client(bench.node, "http://spine.test")
    assert in_the_clear.get("/login").status_code == 403
    assert in_the_clear.get("/livez").status_code == 200


def test_weak_passwords_odd_names_and_namesakes_are_refused(bench):
    def refusal(*arguments, **options):
        return spinenode(bench.node, "users", *arguments, **options).stderr

    assert "12 to" in refusal("add", "a", "--password-stdin", typed="short\n", status=2)
    assert "A name has" in refusal("add", "a^b\x1b", "--no-password", status=1)
    token_of(bench, "viewer")
    assert "already" in refusal("add", "Viewer", "--no-password", status=1)
    assert "no user" in refusal("token", "nobody", status=1)
    (account,) = json.loads(spinenode(bench.node, "users", "list", "--json").stdout)
    assert (account["has_password"], account["tokens"][0]["name"]) == (False, "default")
