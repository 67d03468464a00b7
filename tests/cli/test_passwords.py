import json

import pytest

from crawlbus_shared.passwords import mask_marked_text, mask_page_text, mask_passwords


@pytest.mark.parametrize("scheme", ["amqp", "https"])
@pytest.mark.parametrize("password", ["plain", "1234", "12ab", "12!", "a@b", "a/b", "a:b#c", "a b", "a://b"])
def test_passwords_are_masked_even_when_badly_encoded(scheme, password):
    assert mask_passwords(f"at {scheme}://ann:{password}@host/x now") == f"at {scheme}://ann:***@host/x now"


@pytest.mark.parametrize(
    "text",
    [
        "http://site.test:81/@ann",
        "http://wiki:8080/people/ann@example.org",
        "HTTPS://wiki:8443?owner=ann@example.org",
        "open http://example.org:8080, then write to admin@example.org",
        "see redis://cache:6379. Ask ann@example.org",
        '["http://wiki:8080","ann@example.org"]',
        "http://[::1]:8080/ann@example.org",
    ],
)
def test_a_port_is_not_a_password(text):
    assert mask_passwords(text) == mask_page_text(text) == text


def test_a_url_in_a_page_ends_at_a_space():
    text = "open http://localhost:PORT and write to ann@example.org"
    assert mask_page_text(text) == text


def test_highlights_follow_a_masked_password():
    text, marks = mask_marked_text("use amqp://me:hunter2@queue/ daily", [(0, 3), (14, 21), (29, 34)])
    assert text == "use amqp://me:***@queue/ daily" and [text[start:end] for start, end in marks] == ["use", "daily"]


def test_results_keep_ports_and_hide_passwords(machine):
    url, secret = "http://wiki:8080/people/ann@example.org", "amqp://me:hunter2@queue/"
    common = {"format": 1, "version": 1, "via": secret}
    reports = [
        {"kind": "page", "url": url, "title": secret, "text": f"numbat {secret}"},
        {"kind": "gone", "url": "http://wiki:8080/lost", "reason": "not-found", "detail": secret},
    ]
    machine.run("index", "--from", machine.save("in.jsonl", "\n".join(json.dumps(common | each) for each in reports)))
    for command in (["search", "numbat"], ["search", "numbat", "--json"], ["tree"], ["graph"], ["why", url]):
        shown = machine.run(*command).stdout
        assert url in shown and "hunter2" not in shown, command
    for command in (["status"], ["status", "--json"], ["why", "http://wiki:8080/lost"]):
        assert "hunter2" not in machine.run(*command).stdout, command


def test_config_keeps_a_seed_with_a_port_and_hides_a_password_like_one(machine):
    seed = "http://wiki:8080/people/ann@example.org"
    settings = f'[sources.a]\ntype = "urls"\nurls = ["{seed}"]\n[fetcher]\nsources = ["a"]\nstorages = ["index"]'
    engine = "indexer.engine=http://admin:12/hunter2@127.0.0.1:9200"
    assert seed in machine.run("config", "-c", machine.save("a.toml", settings)).stdout
    job = machine.run("config", "-c", "a.toml", "-D", engine, status=None)
    assert "hunter2" not in job.stdout + job.stderr
