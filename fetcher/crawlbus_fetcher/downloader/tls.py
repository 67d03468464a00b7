"""Whom to trust, and what to say when TLS fails."""

import ssl
from functools import cached_property
from pathlib import Path

import httpx

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_shared.errors import ConfigError

_UNKNOWN_ISSUER = (2, 18, 19, 20, 21)  # OpenSSL's verification codes


class Trust:
    """The SSL contexts, each built once and only when needed, since loading the certificates is slow."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file

    def context(self, verify: bool) -> ssl.SSLContext:
        return self._verifying if verify else self._credulous

    @cached_property
    def _verifying(self) -> ssl.SSLContext:
        system = ssl.get_default_verify_paths()  # these heed SSL_CERT_FILE and SSL_CERT_DIR
        if system.cafile or system.capath:
            context = ssl.create_default_context()
        else:
            context = httpx.create_ssl_context(trust_env=False)  # Mozilla's list
            context.load_default_certs()
        # As in browsers: many private authorities fail the strict checks, and an intermediate one may be trusted.
        context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._ca_file:
            _load_authorities(context, self._ca_file)
        return context

    @cached_property
    def _credulous(self) -> ssl.SSLContext:
        return httpx.create_ssl_context(verify=False)


def _load_authorities(context: ssl.SSLContext, path: Path) -> None:
    try:
        data = path.read_bytes()
        text = data.replace(b"\0", b"").decode("ascii", errors="ignore")  # Windows may add a BOM, or save UTF-16
        context.load_verify_locations(cadata=text if "-----BEGIN" in text else data)
    except (ssl.SSLError, ValueError):
        raise ConfigError(f"http.ca_file: {path} holds no certificate. Give a PEM or DER file.") from None
    except OSError as error:
        raise ConfigError(f"http.ca_file: cannot read {path}: {error.strerror}. Check the path.") from None


def explain_tls_failure(name: str, error: Exception) -> DownloadError:
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "set verify_tls = false in the host's [hosts] table"
        if error.verify_code in _UNKNOWN_ISSUER:
            remedy = f"give its authority's certificate in http.ca_file or SSL_CERT_FILE, or {remedy}"
        cause = error.verify_message.rstrip(".")
        return DownloadError("refused", f"the TLS certificate of {name} is not trusted ({cause}); to go on, {remedy}")
    if isinstance(error, OSError) and (not isinstance(error, ssl.SSLError) or isinstance(error, ssl.SSLEOFError)):
        return DownloadError("unreachable", f"{name} ended the connection during the TLS handshake")
    cause = (getattr(error, "reason", None) or str(error)).lower().replace("_", " ")
    return DownloadError("refused", f"the TLS handshake with {name} failed ({cause}); check that it serves https there")
