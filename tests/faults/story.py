"""The order of the faults. Each chapter runs under traffic, and ends with every check."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from checks import CHECKS
from clone import fail_over_to_stale_clone, promote_clone
from faults import crash, freeze, kill_blobtend
from fleet import NO_CLEANING, Replica
from lab import Broken, Lab
from leaks import leaks
from ledger import Ledger
from product import Site
from sabotage import checks_that_miss_damage
from servers import Minio, PgBouncer, Postgres
from traffic import Load, Traffic
from trash import TrashChapter

KILLS_FOR_EACH_OUTAGE = 50

TOTALS = """
    SELECT (SELECT count(*) FROM blobtend.events) AS events,
           (SELECT count(*) FROM blobtend.removals WHERE removed_at IS NOT NULL) AS "objects removed",
           (SELECT count(*) FROM blobtend.events WHERE payload -> 'Deleted' ->> 'recorded' = 'false')
               AS "objects removed that no commit had recorded",
           (SELECT count(*) FROM blobtend.runs) AS runs,
           (SELECT count(*) FROM blobtend.runs WHERE outcome = 'unfinished') AS "runs cut off" """

REMOVED = "SELECT count(*) FROM blobtend.removals WHERE removed_at IS NOT NULL"


class Story:
    def __init__(self, lab: Lab, binary: Path) -> None:
        self.lab, self.ledger = lab, Ledger()
        self.postgres, self.minio = Postgres(lab, "postgres"), Minio(lab)
        self.postgres.create()
        self.postgres.start()
        self.minio.start()
        self.site = Site(lab, binary, self.postgres, self.minio)
        self.site.claim()
        self.token: str = self.site.must("token create clients --role admin")["token"]

    def tell(self, kills: int) -> None:
        postgres, minio, site = self.postgres, self.minio, self.site
        outages = range(max(1, kills // KILLS_FOR_EACH_OUTAGE))

        with self.chapter("direct", site) as traffic:
            kill_blobtend(traffic, kills - kills // 3)
            for _ in outages:
                crash(traffic, postgres, postgres.start)
                crash(traffic, minio, minio.start)
                freeze(traffic, "minio", minio.process)
                freeze(traffic, "the service", traffic.replicas[0].process)

        pgbouncer = PgBouncer(self.lab, "pgbouncer")
        pgbouncer.start(postgres)
        pooled = replace(site, database=pgbouncer)
        pooled.claim()
        with self.chapter("pgbouncer", pooled) as traffic:
            kill_blobtend(traffic, kills // 3)
            for _ in outages[::2]:
                crash(traffic, postgres, postgres.start)
                crash(traffic, pgbouncer, lambda: pgbouncer.start(postgres))
                freeze(traffic, "the service", traffic.replicas[0].process)
        pgbouncer.kill()

        clone = Postgres(self.lab, "clone")
        site.claim()
        with self.chapter("clone", site) as traffic:
            promote_clone(traffic, postgres, clone)
        fail_over_to_stale_clone(site, postgres, clone)

        # Only the runs that are to be killed may clean up.
        load = Load("trash", site, self.token, self.ledger, [Replica(site, NO_CLEANING)])
        with self.checked(load):
            estate = TrashChapter(load, 1 + len(outages)).tell()

        self.lab.counts.update(postgres.rows(TOTALS)[0])
        self.lab.problems += leaks(site, self.token)
        if not self.lab.problems:
            self.lab.problems += checks_that_miss_damage(site, self.token, self.ledger, estate)
        postgres.stop()

    @contextmanager
    def chapter(self, name: str, site: Site) -> Iterator[Traffic]:
        traffic = Traffic(name, site, self.token, self.ledger)
        with self.checked(traffic):
            yield traffic

    @contextmanager
    def checked(self, load: Load) -> Iterator[None]:
        name, site = load.name, load.site
        began, removed = time.monotonic(), self.postgres.sql(REMOVED)
        yield
        load.await_uploads()
        load.stop()
        if self.postgres.sql(REMOVED) == removed:
            raise Broken(f"nothing was removed under traffic in `{name}`, so it shows nothing")
        for check in CHECKS:
            self.lab.problems += check(site, self.ledger)
        print(f"{name}: {time.monotonic() - began:.0f} s, {len(self.lab.problems)} problems", flush=True)
