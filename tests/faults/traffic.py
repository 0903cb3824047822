"""Two replicas, a reconciler and their clients, all at work."""

from client import Client
from fleet import Reconciler, Replica
from lab import wait_until
from ledger import Ledger
from product import Site

CLIENTS = 8


class Traffic:
    def __init__(self, name: str, site: Site, token: str, ledger: Ledger) -> None:
        self.site, self.ledger, self.dice = site, ledger, site.lab.dice(name)
        self.replicas = [Replica(site), Replica(site)]
        self.reconciler = Reconciler(site)
        ports = [replica.port for replica in self.replicas]
        self.clients = [Client(f"{name}-{number}", site, ports, token, ledger) for number in range(CLIENTS)]

    def await_uploads(self, count: int = 20) -> None:
        """No fault counts unless the service was at work before it, and is again afterwards."""
        wanted = len(self.ledger.images) + count
        wait_until("uploads succeed", lambda: len(self.ledger.images) >= wanted)

    def stop(self) -> None:
        for client in self.clients:
            client.stopping.set()
        for client in self.clients:
            client.join()
        self.reconciler.stop()
        for replica in self.replicas:
            replica.stop()
