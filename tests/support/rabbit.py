"""A private RabbitMQ node on loopback. RABBITMQ_SERVER names the start script of another build than the system's."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import warnings
from pathlib import Path

import pika

from support.server_process import ServerProcess
from support.waiting import accepts_connections, eventually, unused_port

# Debian's wrapper on the PATH insists on the system's own user and folders, so its real script comes first.
_DEBIAN_SCRIPT = "/usr/lib/rabbitmq/bin/rabbitmq-server"
_LIGHT_ERLANG = "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none"
_ON_LOOPBACK = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"


def _find_script():
    named = os.environ.get("RABBITMQ_SERVER")
    if script := shutil.which(named) if named else shutil.which(_DEBIAN_SCRIPT) or shutil.which("rabbitmq-server"):
        return Path(script)
    raise RuntimeError(
        f"These tests need RabbitMQ, and {named or 'rabbitmq-server'} was not found. Install it "
        "(apt install rabbitmq-server, or brew install rabbitmq), or set RABBITMQ_SERVER to its start script."
    )


class Rabbit:
    """`settings` are further lines for rabbitmq.conf."""

    def __init__(self, settings=""):
        self._script = _find_script()
        self.port, self._mapper_port = unused_port(), unused_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"amqp://guest:guest@{self.address}/%2F"
        self._folder = Path(tempfile.mkdtemp(prefix="crawlbus-rabbit-"))
        (self._folder / "rabbitmq.conf").write_text(f"listeners.tcp.default = {self.address}\n{settings}\n")
        (self._folder / "enabled_plugins").write_text("[].")
        self._env = self._environment()
        self._mapper = self._node = None
        try:
            self._mapper = self._spawn("epmd", self._mapper_port)
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self):
        self._node = self._spawn(self._script, self.port)

    def kill(self):
        self._node.kill()
        eventually(lambda: not accepts_connections(self.port))

    def restart(self):
        self.kill()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """The node keeps its connections and answers nothing, as behind a cut cable."""
        self._node.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._node.send_signal(signal.SIGCONT)

    def control(self, *arguments):
        """Runs rabbitmqctl."""
        command = [self._script.with_name("rabbitmqctl"), *arguments]
        done = subprocess.run(command, env=self._env, cwd=self._folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextlib.contextmanager
    def channel(self):
        """A channel with confirmations, for playing another program."""
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            connection = pika.BlockingConnection(pika.URLParameters(self.url))
        with connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel

    def close(self):
        for process in filter(None, (self._node, self._mapper)):
            process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _environment(self):
        own = {
            "NODENAME": f"crawlbus{self.port}@localhost",
            "DIST_PORT": unused_port(),
            "CONF_ENV_FILE": self._folder / "absent.conf",
            "CONFIG_FILE": self._folder / "rabbitmq.conf",
            "ENABLED_PLUGINS_FILE": self._folder / "enabled_plugins",
            "MNESIA_BASE": self._folder / "state",
            "LOG_BASE": self._folder / "logs",
            "SERVER_ADDITIONAL_ERL_ARGS": f"{_LIGHT_ERLANG} {_ON_LOOPBACK}",
            "CTL_ERL_ARGS": f"{_LIGHT_ERLANG} {_ON_LOOPBACK}",
        }
        # A conda environment keeps its own Erlang in a bin folder above the script.
        beside = [str(folder / "bin") for folder in self._script.parents if (folder / "bin" / "erl").exists()]
        return {f"RABBITMQ_{name}": str(value) for name, value in own.items()} | {
            "PATH": os.pathsep.join([*beside[:1], os.environ["PATH"]]),
            "HOME": str(self._folder),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(self._mapper_port),
        }

    def _spawn(self, program, port):
        return ServerProcess([program], self._folder, lambda: accepts_connections(port), timeout=180, env=self._env)
