"""A private MIT Kerberos realm on loopback, with one user and a key for a web server there."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.server_process import ServerProcess
from support.waiting import accepts_connections, unused_port

USER, PASSWORD = "crawler@CRAWLBUS.TEST", "kdc-s3cret"

_SETTINGS = """\
[libdefaults]
default_realm = CRAWLBUS.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
CRAWLBUS.TEST = {{
kdc = 127.0.0.1:{port}
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
database_name = {folder}/principals
key_stash_file = {folder}/stash
}}
[logging]
kdc = FILE:{folder}/log
"""


class Kerberos:
    """`env` leads a client to the realm, and to a ticket cache of its own."""

    def __init__(self):
        if not shutil.which("krb5kdc"):
            raise RuntimeError("These tests need a KDC. Install it: apt install krb5-kdc krb5-admin-server krb5-user.")
        port = unused_port()
        self._folder = folder = Path(tempfile.mkdtemp(prefix="crawlbus-kerberos-"))
        self.settings, file = _SETTINGS.format(folder=folder, port=port), folder / "krb5.conf"
        file.write_text(self.settings)
        self.env = {"KRB5_CONFIG": str(file), "KRB5_KDC_PROFILE": str(file), "KRB5CCNAME": f"FILE:{folder}/tickets"}
        self._run("kdb5_util", "create", "-s", "-P", "master")
        self._run("kadmin.local", "addprinc", "-pw", PASSWORD, "+requires_preauth", USER)
        self._run("kadmin.local", "addprinc", "-randkey", "HTTP/127.0.0.1")
        self._run("kadmin.local", "ktadd", "-k", folder / "keytab", "HTTP/127.0.0.1")
        self.keytab = (folder / "keytab").read_bytes()
        env = os.environ | self.env
        self._server = ServerProcess(["krb5kdc", "-n"], folder, lambda: accepts_connections(port), env=env)

    def kinit(self, password=PASSWORD):
        self._run("kinit", USER, input=password.encode(), check=password == PASSWORD)

    def count(self, text):
        return (self._folder / "log").read_text().count(text)

    def close(self):
        self._server.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(self, *command, check=True, **options):
        subprocess.run(command, env=os.environ | self.env, check=check, capture_output=True, **options)
