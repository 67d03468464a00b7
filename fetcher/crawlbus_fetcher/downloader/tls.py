"""Creates the downloader's TLS contexts, and explains failed handshakes."""

import re
import ssl
from functools import cache
from pathlib import Path
from typing import NoReturn

import httpx

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.tls import create_context

_UNKNOWN_ISSUER_CODES = (2, 18, 19, 20, 21)  # from OpenSSL's verification
_CERTIFICATE_ALERT = re.compile(r"ALERT_(?:\w*CERTIFICATE\w*|UNKNOWN_CA|ACCESS_DENIED|DECRYPT_ERROR)")


class TlsContexts:
    """Builds each context once and only when needed, since loading the certificates is slow."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._get = cache(self._build)

    def get(self, verify: bool) -> ssl.SSLContext:
        return self._get(verify, None, None)

    def for_host(self, settings: HostSettings) -> ssl.SSLContext:
        return self._get(settings.verify_tls, settings.client_cert, settings.client_key)

    def _build(self, verify: bool, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
        if verify:
            context = create_context(self._ca_file, "http.ca_file")
        else:
            context = httpx.create_ssl_context(verify=False)
            context.set_ciphers("DEFAULT")  # Python's list lacks RSA key exchange, which is all that old servers have
        if certificate:
            _load_client_certificate(context, certificate, key or certificate)
        return context


def _load_client_certificate(context: ssl.SSLContext, certificate: Path, key: Path) -> None:
    def refuse_passphrase() -> NoReturn:  # or OpenSSL would ask on the terminal
        raise ConfigError(f"The key in {key} has a passphrase. Remove it: openssl pkey -in {key} -out client.key")

    for path, setting, label in ((certificate, "client_cert", "CERTIFICATE"), (key, "client_key", "PRIVATE KEY")):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ConfigError(f"Cannot use {path} as {setting}: {error.strerror}.") from None
        if f"{label}-----".encode() not in content:
            remedy = f"Give {setting} a PEM file, saved as ASCII or UTF-8"
            if path.suffix.lower() in (".p12", ".pfx"):
                remedy = f"Convert it: openssl pkcs12 -in {path} -out client.pem -nodes"
            raise ConfigError(f"{path} holds no {label.lower()} in PEM. {remedy}")
    try:
        context.load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        is_other_key = error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
        problem = "the key belongs to another certificate" if is_other_key else _reason_of(error)
        raise ConfigError(f"Cannot use {certificate} with the key in {key}: {problem}.") from None
    context.post_handshake_auth = True  # Apache asks late if only some paths need a certificate


def explain_certificate_refusal(error: ssl.SSLError) -> DownloadError | None:
    """Explain an alert about the client's certificate. In TLS 1.3 it comes after the handshake."""
    if not _CERTIFICATE_ALERT.search(error.reason or ""):
        return None
    remedy = "check client_cert and client_key in the host's [hosts] table"
    return DownloadError("refused", f"the server wants a client certificate it trusts ({_reason_of(error)}); {remedy}")


def _reason_of(error: Exception) -> str:
    return (getattr(error, "reason", None) or str(error)).lower().replace("_", " ")


def explain_tls_failure(name: str, error: Exception) -> DownloadError:
    """Turn a failed handshake into an error that names its remedy."""
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "set verify_tls = false in the host's [hosts] table"
        if error.verify_code in _UNKNOWN_ISSUER_CODES:
            remedy = f"give its authority's certificate in http.ca_file or SSL_CERT_FILE, or {remedy}"
        cause = error.verify_message.rstrip(".")
        return DownloadError("refused", f"the TLS certificate of {name} is not trusted ({cause}); to go on, {remedy}")
    if isinstance(error, OSError) and (not isinstance(error, ssl.SSLError) or isinstance(error, ssl.SSLEOFError)):
        return DownloadError("unreachable", f"{name} ended the connection during the TLS handshake")
    if isinstance(error, ssl.SSLError) and (refusal := explain_certificate_refusal(error)):
        return refusal
    cause = _reason_of(error)
    remedy = "check that it serves https there; a server with only old ciphers needs verify_tls = false"
    if getattr(error, "reason", None) == "SSLV3_ALERT_HANDSHAKE_FAILURE":
        remedy += ", and one that asks for a certificate needs client_cert"
    return DownloadError("refused", f"the TLS handshake with {name} failed ({cause}); {remedy}")
