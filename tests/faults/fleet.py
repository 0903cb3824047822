"""The processes that get killed: replicas of the service, and a reconciler that never rests."""

import signal
from threading import Event, Thread

from lab import PATIENCE, Process
from product import ALLOW_UNKNOWN, RECONCILE, Site

CLEANING = f"--sweep 1s --reconcile 3s --lease 1s {ALLOW_UNKNOWN}"
NO_CLEANING = "--sweep off --reconcile off"


def lands(victim: Process) -> bool:
    """Whether it was still alive when kill -9 came."""
    if victim.poll() is not None:
        return False
    victim.kill()
    return victim.wait() == -signal.SIGKILL


class Replica:
    def __init__(self, site: Site, schedule: str = CLEANING) -> None:
        self.site, self.schedule, self.port = site, schedule, site.lab.free_port()
        self.process = self._start()

    def kill_and_restart(self) -> None:
        if not lands(self.process):
            self._complain()
        self.process = self._start()

    def stop(self) -> None:
        self.process.terminate()
        if self.process.wait(PATIENCE) != 0:
            self._complain()

    def _start(self) -> Process:
        return self.site.start("service", f"serve --listen 127.0.0.1:{self.port} {self.schedule}")

    def _complain(self) -> None:
        self.site.lab.problems.append(f"a replica ended with {self.process.returncode}")


class Reconciler(Thread):
    def __init__(self, site: Site) -> None:
        super().__init__(daemon=True)
        self.site, self.stopping = site, Event()
        self.process = site.start("reconciler", RECONCILE)
        self.start()

    def run(self) -> None:
        dice = self.site.lab.dice("reconciler")
        while True:
            self.process.wait()
            if self.stopping.wait(dice.uniform(0, 0.2)):
                return
            self.process = self.site.start("reconciler", dice.choice([RECONCILE, RECONCILE, "sweep"]))

    def stop(self) -> None:
        self.stopping.set()
        self.join(PATIENCE)
        if self.is_alive():
            self.site.lab.problems.append("a run of the reconciler never ended")
