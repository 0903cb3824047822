"""PostgreSQL, PgBouncer and MinIO of our own, to crash at will."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from lab import Broken, Lab, Process, wait_until

USER, PASSWORD = "faults", "dummy-faults-password"
KEY_ID, SECRET_KEY, BUCKET = "dummy-faults-key", "dummy-faults-secret", "faults"
TRASH = "avatars/.trash/"
STORE_ERRORS = (BotoCoreError, ClientError)

# With asynchronous commits, a crash loses whatever blobtend has not made durable by itself.
POSTGRES_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 200
synchronous_commit = off
wal_writer_delay = 2s
"""

# Round robin gives each transaction another session, as a busy pool would.
PGBOUNCER_SETTINGS = """
[databases]
postgres = host=127.0.0.1 port={postgres}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
"""


class Server:
    process: Process

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.name, self.port, self.folder = lab, name, lab.free_port(), lab.server_folder(name)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Database(Server):
    @property
    def url(self) -> str:
        return f"postgres://{USER}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def try_sql(self, sql: str) -> bytes | None:
        code, output = self.lab.run("psql", ["psql", "-XAtq", self.url, "-c", sql], {})
        return None if code else output

    def sql(self, sql: str) -> bytes:
        if (output := self.try_sql(sql)) is None:
            raise Broken(f"{self.name} refused: {sql}")
        return output

    def rows(self, query: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.sql(f"SELECT to_jsonb(it) FROM ({query}) it").splitlines()]

    def wait_until_it_answers(self) -> None:
        wait_until(f"{self.name} answers", lambda: self.try_sql("SELECT 1"))


class Postgres(Database):
    def create(self) -> None:
        password = self.lab.folder / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        options = f"-N -E UTF8 --locale=C --auth=scram-sha-256 -U {USER}".split()
        self._run("initdb", *options, "--pwfile", password)
        with (self.folder / "postgresql.conf").open("a") as settings:
            settings.write(POSTGRES_SETTINGS)

    def follow(self, original: "Postgres") -> None:
        self._run(
            "pg_basebackup", "-d", original.url, "--no-sync", "--checkpoint=fast", "--write-recovery-conf"
        )

    def promote(self) -> None:
        # A statement that waited would hold a snapshot, and so hold up the replay that it waits for.
        self._run("pg_ctl", "promote")

    def start(self) -> None:
        self.process = self.lab.start(self.name, ["postgres", "-D", self.folder, "-p", str(self.port)], {})
        self.wait_until_it_answers()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def kill(self) -> None:
        """Every process at once, so that none can tidy up."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)
        children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        for child in children:
            os.kill(child, signal.SIGKILL)
        wait_until("the backends are dead", lambda: all(map(is_zombie, children)))
        super().kill()

    def _run(self, *words: str | Path) -> None:
        if self.lab.run(self.name, [*words, "-D", self.folder], {})[0]:
            raise Broken(f"{words[0]} failed")


def is_zombie(pid: int) -> bool:
    return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()


class PgBouncer(Database):
    def start(self, postgres: Postgres) -> None:
        users, settings = self.folder / "users", self.folder / "pgbouncer.ini"
        users.write_text(f'"{USER}" "{PASSWORD}"\n')
        settings.write_text(PGBOUNCER_SETTINGS.format(postgres=postgres.port, port=self.port, users=users))
        for file in (users, settings):
            file.chmod(0o644)
        self.process = self.lab.start(self.name, ["pgbouncer", settings], {})
        self.wait_until_it_answers()


def original_of(copy: str) -> str:
    return copy.removeprefix(TRASH).partition("/")[2]


class Minio(Server):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab, "minio")
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.s3 = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET_KEY,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def start(self) -> None:
        env = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET_KEY, "HOME": str(self.folder)}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        words = ["minio", "server", "--address", f"127.0.0.1:{self.port}", str(self.folder / "data")]
        self.process = self.lab.start(self.name, words, env)
        wait_until("MinIO has its bucket", self._has_bucket)

    def etags(self, folder: str) -> dict[str, str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=folder)
        return {item["Key"]: item["ETag"] for page in pages for item in page.get("Contents", [])}

    def images(self, folder: str = "avatars/") -> set[str]:
        return {key for key in self.etags(folder) if not key.startswith(("avatars/.blobtend/", TRASH))}

    def read(self, key: str) -> bytes | None:
        try:
            return self.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        except self.s3.exceptions.NoSuchKey:
            return None

    def _has_bucket(self) -> bool:
        with suppress(*STORE_ERRORS):
            return bool(self.s3.list_buckets()["Buckets"] or self.s3.create_bucket(Bucket=BUCKET))
        return False
