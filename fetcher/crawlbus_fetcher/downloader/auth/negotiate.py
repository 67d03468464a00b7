"""Authenticates a connection with NTLM or Kerberos, through pyspnego."""

import asyncio
import base64
import re
from importlib.util import find_spec

import spnego
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from spnego.channel_bindings import GssChannelBindings
from spnego.exceptions import SpnegoError

from crawlbus_fetcher.downloader.auth.challenges import with_authorization
from crawlbus_fetcher.downloader.auth.errors import RefusedError, SignInError
from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.hosts import HostSettings, hostname_of

_MAX_LEGS = 3
_OFFER = re.compile(r"(?:^|,)\s*(NTLM|Negotiate)\b[ \t]*([\w+/]+=*)?", re.I)
_NO_KDC = (-1765328230, -1765328228, -1765328164)  # KRB5_REALM_UNKNOWN, KRB5_KDC_UNREACH, KRB5_REALM_CANT_RESOLVE
_INSTALL = 'install a C compiler and libkrb5-dev, and run in the crawlbus folder: pip install ".[kerberos]"'


class Negotiate:
    """Uses Kerberos where it can, and never both: a fallback to NTLM would try a wrong password twice."""

    def __init__(self, downloader: Downloader, host: str, access: HostSettings) -> None:
        self._downloader, self._hostname, self._access = downloader, hostname_of(host), access
        can_use_kerberos = access.auth == "negotiate" and "\\" not in (access.username or "")
        self._lacks_kerberos = can_use_kerberos and find_spec("gssapi") is None
        self._protocol = "kerberos" if can_use_kerberos and not self._lacks_kerberos else "ntlm"
        self._last: spnego.ContextProxy | None = None

    async def open(self, request: Request, is_trusted: bool) -> Download:
        return await self._downloader.download(request)  # the connection may be authenticated already

    async def answer(self, request: Request, challenge: Download, is_trusted: bool) -> Download | None:
        names = ("ntlm", "negotiate") if self._protocol == "ntlm" else ("negotiate",)
        if (name := next((name for name in names if name in _offers(challenge)), None)) is None:
            return None
        if self._lacks_kerberos and not self._access.password:
            raise SignInError(f"Kerberos needs its library; {_INSTALL}")
        download, received = challenge, ""
        context = await asyncio.to_thread(self._new_context, is_trusted)  # Kerberos blocks while it asks the KDC
        for leg in range(_MAX_LEGS):
            token = await asyncio.to_thread(self._step, context, received, download.certificate)
            value = f"{'NTLM' if name == 'ntlm' else 'Negotiate'} {base64.b64encode(token).decode()}"
            download = await self._downloader.download(with_authorization(request, value))
            if download.status != 401 or context.complete:
                break
            if not (received := _offers(download).get(name, "")) and leg == 0:
                remedy = _INSTALL if self._lacks_kerberos else 'set auth = "negotiate", and username to user@REALM'
                raise SignInError(f"it takes no NTLM; for Kerberos, {remedy}")
        return download

    def _new_context(self, is_trusted: bool) -> spnego.ContextProxy:
        """Reuses the last ticket while the password is trusted, so that the KDC is not asked for every page."""
        access = self._access
        try:
            if self._last and is_trusted and self._protocol == "kerberos":
                return self._last.new_context()
            self._last = spnego.client(
                access.username, access.password, self._hostname, "HTTP", protocol=self._protocol
            )
        except Exception as error:
            code = getattr(error, "err_code", None)  # of a Krb5Error, whose library is optional
            if code is None and not isinstance(error, SpnegoError | ValueError):
                raise
            if not access.password:
                raise SignInError(f"there is no Kerberos ticket ({_cause(error)}); run kinit") from None
            kind = SignInError if code in _NO_KDC else RefusedError
            raise kind(f"Kerberos gave {access.username} no ticket ({_cause(error)})") from None
        return self._last

    def _step(self, context: spnego.ContextProxy, received: str, certificate: bytes | None) -> bytes:
        try:
            bindings = _channel_bindings(certificate) if certificate else None
            return context.step(base64.b64decode(received) or None, channel_bindings=bindings) or b""
        except (SpnegoError, ValueError) as error:
            remedy = "" if self._access.password else "; check the ticket with klist, or run kinit"
            raise SignInError(f"{self._protocol} failed for HTTP/{self._hostname} ({_cause(error)}){remedy}") from None


def _offers(download: Download) -> dict[str, str]:
    return {name.lower(): token for name, token in _OFFER.findall(download.fields.get("www-authenticate", ""))}


def _cause(error: Exception) -> str:
    """Returns the last and most exact part of GSSAPI's long messages."""
    return re.sub(r", Context: .*", "", str(error)).rpartition("): ")[2]


def _channel_bindings(certificate: bytes) -> GssChannelBindings:
    """Ties the sign-in to the server's certificate by RFC 5929, as the Extended Protection of IIS demands."""
    algorithm = x509.load_der_x509_certificate(certificate).signature_hash_algorithm
    digest = hashes.Hash(algorithm if algorithm and algorithm.name not in ("md5", "sha1") else hashes.SHA256())
    digest.update(certificate)
    return GssChannelBindings(application_data=b"tls-server-end-point:" + digest.finalize())
