"""Creates the downloader's TLS contexts, and explains failed handshakes."""

import ssl
from functools import cached_property
from pathlib import Path

import httpx

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_shared.tls import create_context

_UNKNOWN_ISSUER_CODES = (2, 18, 19, 20, 21)  # from OpenSSL's verification


class TlsContexts:
    """Builds each context once and only when needed, since loading the certificates is slow."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file

    def get(self, verify: bool) -> ssl.SSLContext:
        return self._verified if verify else self._unverified

    @cached_property
    def _verified(self) -> ssl.SSLContext:
        return create_context(self._ca_file, "http.ca_file")

    @cached_property
    def _unverified(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(verify=False)
        context.set_ciphers("DEFAULT")  # Python's own list lacks RSA key exchange, which is all that old servers have
        return context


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
    cause = (getattr(error, "reason", None) or str(error)).lower().replace("_", " ")
    remedy = "check that it serves https there; a server with only old ciphers needs verify_tls = false"
    return DownloadError("refused", f"the TLS handshake with {name} failed ({cause}); {remedy}")
