"""Opens a listening socket, with errors that name a remedy."""

import errno
import socket

from crawlbus_shared.errors import ConfigError, CrawlbusError

_BACKLOG = 1024


def listen(host: str, port: int, port_flag: str) -> socket.socket:
    try:
        # IPv4 first: "localhost" has both, and more clients try 127.0.0.1.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
        # Connections inherit it. Without it, a body that is written after its head waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            raise CrawlbusError(f"Port {port} is in use on {host}. Choose another with {port_flag}.") from None
        if number == errno.EACCES:
            raise CrawlbusError(f"Only root may listen on port {port}. Give {port_flag} one above 1023.") from None
        raise ConfigError(
            f"Cannot listen on '{host}', which is no address of this machine. Give one that is, or 0.0.0.0 for all."
        ) from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
