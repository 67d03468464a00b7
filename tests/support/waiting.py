import socket
import time


def eventually(probe, timeout=30):
    """Polls until the probe returns something true, and returns that."""
    give_up = time.monotonic() + timeout
    while time.monotonic() < give_up:
        if result := probe():
            return result
        time.sleep(0.05)
    raise AssertionError(f"still false after {timeout} s: {probe}")


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accepts_connections(port):
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return False
    return True
