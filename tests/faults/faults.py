"""What is done to blobtend while it is at work."""

import signal
import time
from collections.abc import Callable

from fleet import lands
from lab import Process, wait_until
from servers import Server
from traffic import Traffic


def kill_blobtend(traffic: Traffic, times: int) -> None:
    dice, lab = traffic.dice, traffic.site.lab

    def kills_the_reconciler() -> bool:
        time.sleep(dice.uniform(0, 0.1))
        return lands(traffic.reconciler.process)

    for _ in range(times):
        traffic.await_uploads(1)
        time.sleep(dice.uniform(0, 1))
        if dice.random() < 0.5:
            dice.choice(traffic.replicas).kill_and_restart()
            lab.count("kill -9 of the service")
        else:
            wait_until("a reconciler is caught alive", kills_the_reconciler)
            lab.count("kill -9 of the reconciler")


def crash(traffic: Traffic, server: Server, restart: Callable[[], None]) -> None:
    traffic.await_uploads()
    time.sleep(traffic.dice.uniform(0, 2))
    server.kill()
    time.sleep(traffic.dice.uniform(0, 3))
    restart()
    traffic.await_uploads()
    traffic.site.lab.count(f"kill -9 of {server.name}")


def freeze(traffic: Traffic, name: str, process: Process) -> None:
    """What it was doing hangs for longer than the retention, and then takes effect, late."""
    traffic.await_uploads()
    process.send_signal(signal.SIGSTOP)
    time.sleep(traffic.dice.uniform(2.5, 6))
    process.send_signal(signal.SIGCONT)
    traffic.await_uploads()
    traffic.site.lab.count(f"freezes of {name}")
