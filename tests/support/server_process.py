"""Starts a server for the tests, in a way that cannot outlive them."""

import contextlib
import os
import pwd
import signal
import subprocess

from support.waiting import eventually

# Runs a command until its standard input closes, as it does when the tests end in any way. $0 names the stop signal.
_SUPERVISOR = 'exec 3<&0; "$@" </dev/null 3<&- & read _ <&3; kill -s "$0" $!; wait; kill -s KILL 0'


class ServerProcess:
    """Runs a command in `folder`, in a process group of its own, and returns once `is_ready()` is true."""

    def __init__(self, command, folder, is_ready, timeout=30, stop_signal="KILL", **popen_options):
        output = folder / "output"
        with output.open("ab") as file:
            self._process = subprocess.Popen(
                ["sh", "-c", _SUPERVISOR, stop_signal, *map(str, command)],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
                **popen_options,
            )
        try:
            eventually(is_ready, timeout)
        except BaseException as error:
            self.kill()
            error.add_note(f"{command[0]} did not start:\n{output.read_text()[-3000:]}")
            raise

    def send_signal(self, number):
        os.killpg(self._process.pid, number)

    def stop(self):
        """Sends the stop signal, and waits for the server to end."""
        self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
        self.kill()

    def kill(self):
        """Kills all of the server's processes at once, as a crash would."""
        if self._process.poll() is None:
            self.send_signal(signal.SIGKILL)
        self._process.stdin.close()
        self._process.wait()


def drop_root(folder):
    """Gives the folder to `nobody` if the tests run as root, and returns the Popen options that run as that user."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
