"""Runs the docs' shell lines: `comps` in this process, which is quicker, and the rest in bash."""

import os
import re
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

_PORT = re.compile(r"\b8\d{3}\b")
_SERVERS = ("comps serve", "dask scheduler", "dask worker")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


class Shell:
    """`quicker` maps a pattern to flags that are added to the `comps` lines that match it."""

    def __init__(self, cli, quicker, root):
        self.cli, self.quicker, self.root = cli, quicker, root
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = os.environ | {"PATH": path, "ADDRESS": "127.0.0.1"}
        self.ports, self.servers = {}, []

    def bash(self, line):
        script = f'set -e -o pipefail; curl() {{ command curl --fail --noproxy "*" "$@"; }}; {line}'
        done = subprocess.run(["bash", "-c", script], env=self.variables, capture_output=True)
        assert done.returncode == 0, (line, done.stderr.decode())
        return done.stdout.decode()

    def run(self, line):
        if "8786" in line or "localhost:" in line or "$ADDRESS" in line or "--port" in line:
            line = _PORT.sub(lambda port: self.ports.setdefault(port[0], free_port()), line)
        if line.startswith(_SERVERS):
            self._start(line)
        elif assigned := re.fullmatch(r"(?:export )?(\w+)=(.*)", line):
            self.variables[assigned[1]] = self.bash(f'printf %s "{assigned[2]}"')
        elif line.startswith("make "):  # These install and test, as CI does. Here they must exist.
            self.bash(f"make --dry-run --directory {shlex.quote(str(self.root))} {line[5:]}")
        elif line.startswith("comps ") and " > " not in line:
            words = self.bash(f"printf '%s\\0' {line}").split("\0")[1:-1]
            more = (flags for pattern, flags in self.quicker.items() if re.search(pattern, line))
            self.cli(*words, *(flag for flags in more for flag in flags))
        else:
            self.bash(line)

    def _start(self, line):
        if line.startswith("dask worker"):  # One worker, and its own ports on loopback too.
            line = line.partition("#")[0].replace("auto", "1") + "--host $ADDRESS --no-nanny"
            line += " --dashboard-address $ADDRESS:0"
        server = subprocess.Popen(["bash", "-c", f"exec {line}"], env=self.variables)
        self.servers.append(server)
        while port := re.search(r"--port (\d+)", line):
            assert server.poll() is None, line
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", int(port[1]))) == 0:
                    return
            time.sleep(0.1)

    def close(self):
        for server in self.servers:
            server.kill()
            server.wait()
