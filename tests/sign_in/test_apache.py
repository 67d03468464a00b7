"""Apache httpd with its own modules for forms, Digest, client certificates, Kerberos and NTLM."""

import re
from contextlib import closing

import pytest

from crawlbus_fetcher.downloader.auth.attempts import _NO_RETRY
from support import kerberos
from support.apache import PAGES, PASSWORD, REALM, USER, Apache
from support.waiting import unused_port

pytestmark = pytest.mark.extended

FORM = """<title>Welcome</title><form method=post action="{action}">Name <input name=httpd_username>
Password <input type=password name=httpd_password><input type=submit name=login value=Login></form>"""
SESSIONS = """
<LocationMatch ^/(docs|enter)>
AuthType form
AuthName docs
AuthUserFile users
Session On
SessionCookieName session path=/
</LocationMatch>
"""
FORMS = {
    "redirect": """
<Location /docs>
AuthFormLoginRequiredLocation /form.html
Require valid-user
</Location>
<Location /enter>
SetHandler form-login-handler
Require all granted
AuthFormLoginRequiredLocation /form.html
AuthFormLoginSuccessLocation /docs/
</Location>""",
    "inline": """
<Location /docs>
ErrorDocument 401 /form.html
Require valid-user
</Location>""",
}
DIGEST = f"""
<Location />
AuthType Digest
AuthName {REALM}
AuthUserFile digests
Require valid-user
</Location>"""
GSSAPI = """
<Location />
AuthType GSSAPI
AuthName docs
Require valid-user
{}
</Location>"""


@pytest.fixture
def apache(cleanup):
    return lambda *arguments, **options: cleanup.enter_context(closing(Apache(*arguments, **options)))


@pytest.fixture
def realm(cleanup, machine):
    made = cleanup.enter_context(closing(kerberos.Kerberos()))
    machine.env |= made.env
    return made


@pytest.fixture
def kerberos_site(apache, realm):
    directives = GSSAPI.format("GssapiCredStore keytab:${FOLDER}/keytab\nGssapiAllowedMech krb5")
    env = {"KRB5_CONFIG": "${FOLDER}/krb5.conf", "KRB5RCACHEDIR": "${FOLDER}"}
    return apache("auth_gssapi", directives, {"keytab": realm.keytab, "krb5.conf": realm.settings}, env=env)


def crawl_whole(machine, site, *flags):
    machine.crawl(f"{site.url}/docs/", *flags)
    assert len(machine.hits("common")) == PAGES


def crawl_refused(machine, site, *flags):
    job = machine.crawl(f"{site.url}/docs/", *flags, status=1)
    assert f"Cannot sign in to {site.host}" in job.stderr
    assert len(machine.hits("common")) == PAGES


@pytest.mark.parametrize(("kind", "login", "action"), [("redirect", "/form.html", "/enter"), ("inline", "/docs/", "")])
def test_form(apache, machine, account, kind, login, action):
    modules = "auth_form request session session_cookie"
    site = apache(modules, SESSIONS + FORMS[kind], {"site/form.html": FORM.format(action=action)})
    crawl_whole(machine, site, *account(site, login=site.url + login, username=USER, password=PASSWORD))
    crawl_refused(machine, site, *account(site, login=site.url + login, username=USER, password="wrong"))
    assert site.count("authentication failure") == 1


def test_digest(apache, machine, account):
    site = apache("auth_digest", DIGEST)
    crawl_whole(machine, site, *account(site, auth="digest", username=USER, password=PASSWORD))
    crawl_refused(machine, site, *account(site, auth="digest", username=USER, password="wrong"))
    assert site.count("password mismatch") == 1


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
@pytest.mark.parametrize(
    "demand", ["SSLVerifyClient require", "<Location /docs>\nSSLVerifyClient require\n</Location>"]
)
def test_client_certificate(apache, machine, account, authority, ca_file, protocol, demand):
    server, own = authority.issue_cert("127.0.0.1"), authority.issue_cert("crawler@example.org")
    files = {"server.pem": server.private_key_and_cert_chain_pem.bytes(), "ca.pem": ca_file.read_bytes()}
    tls = f"SSLEngine on\nSSLProtocol {protocol}\nSSLCertificateFile server.pem\nSSLCACertificateFile ca.pem\n"
    site, trust = apache("ssl", tls + demand, files, "https"), f'[http]\nca_file = "{ca_file}"\n'
    refused = machine.crawl(f"{site.url}/docs/", *account(site, trust), "--retries", 0, status=1)
    assert "client_cert" in refused.stderr or "Location" in demand  # which Apache answers with 403, or not at all
    certificate = machine.save("crawler.pem", own.cert_chain_pems[0].bytes())
    key = machine.save("crawler.key", own.private_key_pem.bytes())
    crawl_whole(machine, site, *account(site, trust, client_cert=certificate, client_key=key))


def test_kerberos_with_a_password(kerberos_site, realm, machine, account):
    site, keys = kerberos_site, {"auth": "negotiate", "username": kerberos.USER}
    crawl_whole(machine, site, *account(site, **keys, password=kerberos.PASSWORD))
    realm.kinit("wrong")
    lines_per_try = realm.count("PREAUTH_FAILED")  # the KDC may log a line twice
    crawl_refused(machine, site, *account(site, **keys, password="wrong"))
    assert realm.count("PREAUTH_FAILED") == 2 * lines_per_try > 0


def test_only_a_refusal_by_the_kdc_ends_the_tries(kerberos_site, realm, machine, account):
    def stderr():
        flags = account(kerberos_site, auth="negotiate", username=kerberos.USER, password="wrong")
        return machine.crawl(f"{kerberos_site.url}/docs/", *flags, status=1).stderr

    assert _NO_RETRY in stderr()
    settings = re.sub(r"kdc = 127\S+", f"kdc = 127.0.0.1:{unused_port()}", realm.settings)
    machine.env["KRB5_CONFIG"] = str(machine.save("krb5.conf", settings))
    without_kdc = stderr()
    assert "no ticket" in without_kdc
    assert _NO_RETRY not in without_kdc


def test_kerberos_with_a_ticket(kerberos_site, realm, machine, account):
    flags = account(kerberos_site, auth="negotiate")
    assert "kinit" in machine.crawl(f"{kerberos_site.url}/docs/", *flags, status=1).stderr
    realm.kinit()
    crawl_whole(machine, kerberos_site, *flags)


@pytest.mark.parametrize("auth", ["ntlm", "negotiate"])
def test_ntlm(apache, machine, account, auth):
    directives = GSSAPI.format("GssapiAllowedMech ntlmssp\nGssapiConnectionBound On")
    files, env = {"accounts": f"CORP:{USER}:{PASSWORD}\n"}, {"NTLM_USER_FILE": "${FOLDER}/accounts"}
    site, keys = apache("auth_gssapi", directives, files, env=env), {"auth": auth, "username": f"CORP\\{USER}"}
    crawl_whole(machine, site, *account(site, **keys, password=PASSWORD))
    crawl_refused(machine, site, *account(site, **keys, password="wrong"))
    assert site.count("gss_accept_sec_context() failed") == 1
