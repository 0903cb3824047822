"""The binary under test, with one database and one store."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import Broken, Lab, Process
from servers import BUCKET, KEY_ID, SECRET_KEY, Database, Minio

RETENTION_SECONDS = 2
NEEDS_A_PERSON, UNPROVED = 3, 5

# Killed uploads leave more unknown objects than a run takes unasked.
ALLOW_UNKNOWN = "--allow-unknown 1000000"
RECONCILE = f"reconcile {ALLOW_UNKNOWN}"


@dataclass(frozen=True)
class Site:
    lab: Lab
    binary: Path
    database: Database
    store: Minio

    def start(self, log: str, line: str, capture: bool = False, endpoint: str | None = None) -> Process:
        env = {
            "BLOBTEND_DATABASE": self.database.url,
            "BLOBTEND_STORE": f"s3://{BUCKET}",
            "BLOBTEND_RETENTION": f"{RETENTION_SECONDS}s",
            "BLOBTEND_ALLOW_SHORT_RETENTION": "true",
            "BLOBTEND_LOG": "debug",
            "AWS_ENDPOINT_URL": endpoint or self.store.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }
        return self.lab.start(f"blobtend-{log}", [self.binary, "--json", *line.split()], env, capture)

    def run(self, line: str) -> tuple[int, dict[str, Any]]:
        process = self.start("commands", line, capture=True)
        output, _ = process.communicate(timeout=300)
        # Printing the token is that command's job.
        if not line.startswith("token create"):
            self.lab.note("blobtend-commands", output)
        return process.returncode, json.loads(output)

    def must(self, line: str, exit_with: int = 0) -> dict[str, Any]:
        code, output = self.run(line)
        if code != exit_with:
            raise Broken(f"`{line}` on {self.database.name} exited with {code}, not {exit_with}: {output}")
        return output

    def claim(self) -> None:
        self.must("claim --exclusive --yes")
