"""A user of the service, who repeats each request until it has an answer."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from threading import Event, Thread
from typing import Any
from urllib.parse import urlsplit

from lab import PATIENCE, Broken
from ledger import Ledger, Pointer, png
from product import Site
from servers import STORE_ERRORS

# Few enough to be fought over, and enough for an old key to expire just as it is selected again.
OWNERS = [f"user{number}" for number in range(24)]
SLOTS = ("default", "cover")
NO_ANSWER = (OSError, HTTPException)


def ask(port: int, method: str, path: str, body: bytes, headers: Mapping[str, str]) -> tuple[int, bytes]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, body or None, headers)
        response = connection.getresponse()
        return response.status, response.read()


class Client(Thread):
    def __init__(self, name: str, site: Site, ports: Sequence[int], token: str, ledger: Ledger) -> None:
        super().__init__(name=name, daemon=True)
        self.site, self.lab, self.ports, self.token, self.ledger = site, site.lab, ports, token, ledger
        self.dice, self.stopping, self.requests = site.lab.dice(name), Event(), 0
        self.start()

    def run(self) -> None:
        weights = {self.upload: 45, self.select: 20, self.clear: 8, self.erase: 2, self.look: 25}
        while not self.stopping.wait(self.dice.uniform(0, 0.02)):
            [act] = self.dice.choices(list(weights), list(weights.values()))
            act(self.dice.choice(OWNERS), self.dice.choice(SLOTS))

    def upload(self, owner: str, slot: str) -> None:
        image = png(self.dice.randbytes(self.dice.randint(16, 20_000)))
        if pointer := self.change("uploads", "PUT", f"{owner}?slot={slot}", image):
            self.ledger.images[pointer["key"]] = image
            self.ledger.keys[owner].append(pointer["key"])

    def select(self, owner: str, slot: str) -> None:
        if keys := self.ledger.keys[owner][-6:]:
            step = json.dumps({"command": "select", "key": self.dice.choice(keys)})
            self.change("selects", "POST", f"{owner}/commands?slot={slot}", step.encode())

    def clear(self, owner: str, slot: str) -> None:
        self.change("clears", "DELETE", f"{owner}?slot={slot}")

    def erase(self, owner: str, _slot: str) -> None:
        keys = set(self.ledger.keys[owner])
        status, answer = self.insist("POST", f"{owner}/erase")
        if status not in (200, 202):
            raise Broken(f"an erase was answered {answer}")
        self.ledger.erased |= keys
        self.lab.count("acknowledged erases")
        with suppress(*STORE_ERRORS):
            if answer["complete"] and (left := keys & self.site.store.images(f"avatars/{owner}/")):
                self.lab.problems.append(f"an erase was called complete, and left {left}")

    def look(self, owner: str, slot: str) -> None:
        """Fetches the image as a browser would. It may be gone only if the pointer has moved on."""
        _, pointer = self.insist("GET", f"{owner}?slot={slot}")
        self.remember(pointer)
        if (image := self.ledger.images.get(pointer["key"])) is None:
            return
        url = urlsplit(pointer["url"])
        with suppress(*NO_ANSWER):
            status, served = ask(self.site.store.port, "GET", f"{url.path}?{url.query}", b"", {})
            if served == image:
                self.lab.count("images fetched intact under load")
            elif status < 500 and self.insist("GET", f"{owner}?slot={slot}")[1]["key"] == pointer["key"]:
                self.lab.problems.append(f"{pointer['key']} is selected, and was served broken ({status})")

    def change(self, kind: str, method: str, path: str, body: bytes = b"") -> dict[str, Any] | None:
        status, answer = self.insist(method, path, body)
        if status == 409:
            self.ledger.refused.add(self.request)
            self.lab.count(f"refusals: {answer['code']}")
            return None
        if status != 200:
            raise Broken(f"{method} {path} was answered {answer}")
        self.remember(answer)
        self.lab.count(f"acknowledged {kind}")
        return answer

    def remember(self, answer: dict[str, Any]) -> None:
        self.ledger.pointers.add(Pointer(answer["owner"], answer["slot"], answer["revision"], answer["key"]))

    @property
    def request(self) -> str:
        return f"{self.name}-{self.requests}"

    def insist(self, method: str, path: str, body: bytes = b"") -> tuple[int, dict[str, Any]]:
        self.requests += 1
        headers = {"Authorization": f"Bearer {self.token}"}
        if method != "GET":
            headers |= {"Idempotency-Key": self.request, "On-Behalf-Of": self.request}
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(*NO_ANSWER):
                status, text = ask(self.dice.choice(self.ports), method, f"/v1/avatars/{path}", body, headers)
                # Only a pointer may hold a signed URL.
                if status != 200 or path.endswith("/erase"):
                    self.lab.note("blobtend-answers", text)
                if status != 503:
                    return status, json.loads(text)
            self.lab.count("requests repeated")
            time.sleep(0.1)
        raise Broken(f"{method} {path} had no answer for {PATIENCE} s")
