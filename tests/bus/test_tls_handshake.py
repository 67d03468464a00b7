"""The TLS handshakes of the broker's and Redis's clients, with an authority that fails Python 3.13's strict checks."""

import socket
import ssl
import subprocess
from urllib.parse import urlencode

import pytest

STRICT_BY_DEFAULT = """
import ssl
def strict(*args, usual=ssl.create_default_context, **options):
    context = usual(*args, **options)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context
ssl.create_default_context = strict
"""


@pytest.fixture
def server_context(machine):
    """Make ca.pem and a certificate for localhost with plain openssl commands, and a server's context from them."""
    machine.save("names.cnf", "subjectAltName=DNS:localhost\n")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for command in (
        f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=localhost -keyout host.key -out host.csr",
        "x509 -req -in host.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names.cnf -out host.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=machine.folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(machine.folder / "host.pem", machine.folder / "host.key")
    return context


@pytest.fixture
def handshake(machine, server_context):
    """Start a command with PORT replaced, and return the client's certificate from its first handshake."""
    machine.save("sitecustomize.py", STRICT_BY_DEFAULT)
    machine.env["PYTHONPATH"] = str(machine.folder)

    def run(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(30)
            machine.start(*(argument.replace("PORT", str(listener.getsockname()[1])) for argument in arguments))
            with server_context.wrap_socket(listener.accept()[0], server_side=True) as peer:
                assert peer.recv(1)
                return peer.getpeercert()

    return run


@pytest.mark.parametrize(
    "flags",
    [
        "--broker amqps://localhost:PORT/ -D broker.ca_file=ca.pem",
        "--to out.jsonl --frontier rediss://localhost:PORT/0?ssl_ca_certs=ca.pem",
    ],
    ids=["broker", "redis"],
)
def test_plain_private_authority_is_trusted(handshake, flags):
    assert handshake("fetch", "http://127.0.0.1:PORT/", *flags.split()) is None


def test_broker_trusts_ssl_cert_file(machine, handshake):
    machine.env["SSL_CERT_FILE"] = "ca.pem"
    assert handshake("fetch", "http://127.0.0.1:PORT/", "--broker", "amqps://localhost:PORT/") is None


def test_broker_ca_file_keeps_the_client_certificate(machine, server_context, handshake):
    server_context.verify_mode = ssl.CERT_REQUIRED
    server_context.load_verify_locations(machine.folder / "ca.pem")
    url = "amqps://localhost:PORT/?" + urlencode({"ssl_options": {"certfile": "host.pem", "keyfile": "host.key"}})
    certificate = handshake("fetch", "http://127.0.0.1:PORT/", "--broker", url, "-D", "broker.ca_file=ca.pem")
    assert certificate["subjectAltName"] == (("DNS", "localhost"),)
