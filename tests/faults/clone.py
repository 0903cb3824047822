"""A promoted copy of the database, which takes every newer image for an orphan."""

import time
from dataclasses import replace

from client import OWNERS
from fleet import Reconciler, Replica
from lab import Broken
from ledger import png
from product import RECONCILE, RETENTION_SECONDS, UNPROVED, Site
from servers import Postgres
from traffic import Traffic


def promote_clone(traffic: Traffic, original: Postgres, clone: Postgres) -> None:
    site, twin = traffic.site, replace(traffic.site, database=clone)
    traffic.await_uploads()
    clone.follow(original)
    clone.start()
    clone.promote()
    site.lab.count("clones promoted")

    # Both clean up, and only the original may remove.
    cleaners = (Replica(twin), Reconciler(twin))
    let_new_images_age(traffic)
    refuse_cleanup(twin)
    for owner in OWNERS[:4]:
        twin.must(f"erase {owner} --yes", UNPROVED)

    # Once the clone has an image of its own, neither may.
    image = png(b"known only to the clone")
    (site.lab.folder / "clone.png").write_bytes(image)
    key = twin.must("upload newcomer clone.png")["key"]
    let_new_images_age(traffic)
    refuse_cleanup(twin)
    refuse_cleanup(site)
    if site.store.read(key) != image:
        raise Broken(f"{key}, which the clone had selected, was removed")

    for cleaner in cleaners:
        cleaner.stop()
    clone.stop()
    site.claim()
    traffic.await_uploads()


def fail_over_to_stale_clone(site: Site, original: Postgres, clone: Postgres) -> None:
    """It has the original's cluster id and now its address too, so only the seals tell them apart."""
    original.stop()
    clone.port = original.port
    clone.start()
    before = site.store.images()
    refuse_cleanup(replace(site, database=clone))
    if lost := before - site.store.images():
        raise Broken(f"the stale clone removed {lost}")
    clone.stop()
    original.start()
    site.lab.count("failovers to a stale clone")


def let_new_images_age(traffic: Traffic) -> None:
    traffic.await_uploads()
    time.sleep(RETENTION_SECONDS + 1)


def refuse_cleanup(site: Site) -> None:
    for line in (RECONCILE, "sweep"):
        if site.must(line, UNPROVED).get("removed"):
            raise Broken(f"`{line}` on {site.database.name} was refused, and removed objects")
        site.lab.count("runs refused beside a clone")
