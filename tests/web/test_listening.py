import socket

from crawlbus.web.listening import listen


def test_accepted_connection_sends_without_delay():
    with listen("127.0.0.1", 0, "--port") as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
