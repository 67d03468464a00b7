"""Hosts in network namespaces, joined by a switch and to nothing else. It needs Linux, iproute2 and root."""

import contextlib
import ctypes
import os
import subprocess
import uuid
from pathlib import Path

_CLONE_NEWNET = 0x40000000


def _ip(*arguments):
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"This test needs root, to make network namespaces. ip {' '.join(arguments)}: {done.stderr}")


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Network:
    def __init__(self):
        self._name, self._made = f"crawlbus-{uuid.uuid4().hex[:8]}", []

    def __enter__(self):
        self._switch = self._make("switch")
        try:
            _ip("-n", self._switch, "link", "add", "switch", "up", "type", "bridge")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for namespace in self._made:
            _ip("netns", "delete", namespace)

    def add_host(self):
        number = len(self._made)
        host = Host(self._make(number), f"10.77.0.{number}", self._switch, f"port{number}")
        _ip("-n", self._switch, "link", "add", host.port, "type", "veth", "peer", "eth0", "netns", host.namespace)
        _ip("-n", self._switch, "link", "set", host.port, "master", "switch", "up")
        _ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _ip("-n", host.namespace, "link", "set", device, "up")
        return host

    def _make(self, suffix):
        _ip("netns", "add", namespace := f"{self._name}-{suffix}")
        self._made.append(namespace)
        return namespace


class Host:
    def __init__(self, namespace, address, switch, port):
        self.namespace, self.address, self._switch, self.port = namespace, address, switch, port

    @contextlib.contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile belong to the host, and stay there."""
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", self.namespace).open() as there:
            _enter(there)
            try:
                yield
            finally:
                _enter(home)

    @contextlib.contextmanager
    def cut_off(self):
        """Its packets vanish, and neither end is told."""
        _ip("-n", self._switch, "link", "set", self.port, "nomaster")
        try:
            yield
        finally:
            _ip("-n", self._switch, "link", "set", self.port, "master", "switch")
