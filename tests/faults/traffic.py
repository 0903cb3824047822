"""Replicas, their clients and a reconciler, all at work."""

from client import Client
from fleet import Reconciler, Replica
from lab import wait_until
from ledger import Ledger
from product import Site

CLIENTS_OF_A_REPLICA = 4


class Load:
    def __init__(self, name: str, site: Site, token: str, ledger: Ledger, replicas: list[Replica]) -> None:
        self.name, self.site, self.ledger, self.dice = name, site, ledger, site.lab.dice(name)
        self.replicas = replicas
        ports, numbers = [replica.port for replica in replicas], range(CLIENTS_OF_A_REPLICA * len(replicas))
        self.clients = [Client(f"{name}-{number}", site, ports, token, ledger) for number in numbers]

    def await_uploads(self, count: int = 20) -> None:
        """No fault counts unless the service was at work before it, and is again afterwards."""
        wanted = len(self.ledger.images) + count
        wait_until("uploads succeed", lambda: len(self.ledger.images) >= wanted)

    def stop(self) -> None:
        for client in self.clients:
            client.stopping.set()
        for client in self.clients:
            client.join()
        for replica in self.replicas:
            replica.stop()


class Traffic(Load):
    """Two replicas that clean up, and a reconciler beside them."""

    def __init__(self, name: str, site: Site, token: str, ledger: Ledger) -> None:
        super().__init__(name, site, token, ledger, [Replica(site), Replica(site)])
        self.reconciler = Reconciler(site)

    def stop(self) -> None:
        super().stop()
        self.reconciler.stop()
