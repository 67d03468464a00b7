"""Loads the certificate authorities that HTTP, the broker, Redis and OpenSearch trust."""

import ssl
from pathlib import Path

from crawlbus_shared.errors import ConfigError

# Python 3.13 turns strict checks on, which an authority made by a plain `openssl req -x509` fails.
EXCLUDED_VERIFY_FLAGS = ssl.VERIFY_X509_STRICT
# As in browsers, an intermediate authority may be trusted without its root.
INCLUDED_VERIFY_FLAGS = ssl.VERIFY_X509_PARTIAL_CHAIN


def read_authorities(path: str | Path, setting: str) -> str | bytes:
    """Read a PEM or DER file of certificates as `cadata`. Raise a ConfigError that names the setting if that fails."""
    try:
        data = Path(path).read_bytes()
        text = data.replace(b"\0", b"").decode("ascii", errors="ignore")  # Windows may add a BOM, or save UTF-16
        authorities = text if "-----BEGIN" in text else data
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=authorities)
    except (OSError, ValueError) as error:
        problem = "it holds no certificate" if isinstance(error, ssl.SSLError | ValueError) else error.strerror
        raise ConfigError(f"Cannot use {path} as {setting}: {problem}. Name a PEM or DER file.") from None
    return authorities


def create_context(ca_file: str | Path | None, setting: str, *, trust_system: bool = True) -> ssl.SSLContext:
    """Create a client context that trusts the authorities in `ca_file` and, by default, the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    accept_private_authorities(context)
    if ca_file:
        context.load_verify_locations(cadata=read_authorities(ca_file, setting))
    if trust_system:
        context.load_default_certs()
        paths = ssl.get_default_verify_paths()  # these heed SSL_CERT_FILE and SSL_CERT_DIR
        if not (paths.cafile or paths.capath):
            import certifi

            context.load_verify_locations(certifi.where())
    return context


def accept_private_authorities(context: ssl.SSLContext) -> None:
    """Make a context check certificates as browsers do, on every version of Python."""
    context.verify_flags = context.verify_flags & ~EXCLUDED_VERIFY_FLAGS | INCLUDED_VERIFY_FLAGS
