"""Kills a command while the store is at work on one of its requests."""

import re
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread

from fleet import lands
from lab import PATIENCE
from product import Site

CHUNK = 1 << 16


@dataclass(frozen=True)
class Moment:
    """So many seconds after the nth request of a kind. From that request on, no answer arrives."""

    request: re.Pattern[bytes]
    nth: int
    delay: float


class Ambush:
    """Runs a command through a relay of its own. Without a moment, the command is left to finish."""

    def __init__(self, site: Site, line: str, moment: Moment | None) -> None:
        self._store, self._moment = ("127.0.0.1", site.store.port), moment
        self._seen, self._counting, self._sprung = 0, Lock(), Event()
        self._has_landed, self._delay = False, moment.delay if moment else 0
        self._killer = Thread(target=self._kill, daemon=True)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.process = site.start("ambushed", line, endpoint=endpoint)
        Thread(target=self._accept, daemon=True).start()

    def wait(self) -> bool:
        """Whether the kill came while it was waiting for the store."""
        self.process.wait(PATIENCE)
        with self._counting:
            self._moment = None
        if self._sprung.is_set():
            self._killer.join()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        return self._has_landed

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, command: socket.socket) -> None:
        with suppress(OSError), command, socket.create_connection(self._store) as store:
            for end in (command, store):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(target=self._answer, args=(store, command), daemon=True).start()
            try:
                while request := command.recv(CHUNK):
                    self._count(request)
                    store.sendall(request)
            finally:
                store.shutdown(socket.SHUT_RDWR)

    def _answer(self, store: socket.socket, command: socket.socket) -> None:
        with suppress(OSError):
            while answer := store.recv(CHUNK):
                if not self._sprung.is_set():
                    command.sendall(answer)
            if not self._sprung.is_set():
                command.shutdown(socket.SHUT_RDWR)

    def _count(self, request: bytes) -> None:
        with self._counting:
            if self._moment and self._moment.request.search(request):
                self._seen += 1
                if self._seen == self._moment.nth:
                    self._sprung.set()
                    self._killer.start()

    def _kill(self) -> None:
        time.sleep(self._delay)
        self._has_landed = lands(self.process)
