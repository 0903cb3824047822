"""A temporary folder, and the processes that run in it."""

import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock

Process = subprocess.Popen[bytes]
Words = Sequence[str | Path]

SERVICES = Path(__file__).resolve().parents[2] / ".ci/services"
PROGRAMS = ("initdb", "minio", "pg_basebackup", "pg_ctl", "pgbouncer", "postgres", "psql")
PATIENCE = 120

# PostgreSQL and PgBouncer refuse to run as root.
SERVER_USER = pwd.getpwnam("postgres") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


class Broken(Exception):
    """The run cannot go on."""


def wait_until(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        if time.monotonic() > deadline:
            raise Broken(f"waited {PATIENCE} s until {what}")
        time.sleep(0.05)


class Lab:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.programs = {
            name: subprocess.check_output(["bash", SERVICES, "which", name], text=True).strip()
            for name in PROGRAMS
        }
        self.folder = Path(tempfile.mkdtemp(prefix="blobtend-faults-"))
        self.folder.chmod(0o755)
        self.counts = Counter[str]()
        self.problems: list[str] = []
        self._processes: list[Process] = []
        self._counting, self._starting = Lock(), Lock()
        # Below the ports of outgoing connections, one of which could take a dead server's place.
        self._ports = iter(random.SystemRandom().sample(range(21000, 32000), 200))

    def dice(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")

    def count(self, what: str, times: int = 1) -> None:
        with self._counting:
            self.counts[what] += times

    def free_port(self) -> int:
        for port in self._ports:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                return port
        raise Broken("found no free port")

    def server_folder(self, name: str) -> Path:
        folder = self.folder / name
        folder.mkdir(mode=0o700)
        shutil.chown(folder, SERVER_USER.pw_uid)
        return folder

    def note(self, log: str, text: bytes) -> None:
        with (self.folder / f"{log}.log").open("ab") as file:
            file.write(text + b"\n")

    def start(self, log: str, words: Words, env: Mapping[str, str], capture: bool = False) -> Process:
        """It sees only `env`. Its output goes to the log, but for a stdout that is captured."""
        program = self.programs.get(str(words[0]))
        with (self.folder / f"{log}.log").open("ab") as output, self._starting:
            process = subprocess.Popen(
                [program or words[0], *words[1:]],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if capture else output,
                stderr=output,
                user=SERVER_USER.pw_uid if program else None,
                start_new_session=True,
            )
            self._processes = [*(each for each in self._processes if each.returncode is None), process]
        return process

    def run(self, log: str, words: Words, env: Mapping[str, str]) -> tuple[int, bytes]:
        process = self.start(log, words, env, capture=True)
        output, _ = process.communicate(timeout=PATIENCE)
        return process.returncode, output

    def close(self) -> None:
        """Kills whatever is left. The lock is kept, so that no thread starts anything more."""
        self._starting.acquire()
        for process in self._processes:
            process.kill()
            process.wait()
