"""Does real damage at the very end, to show that each check can fail."""

from collections.abc import Iterator

import checks
from estate import KEPT_SLOT, Estate
from leaks import leaks
from ledger import Ledger
from product import Site
from servers import BUCKET, TRASH

LAST_MOVE = "(SELECT max(position) FROM blobtend.events WHERE event_type = 'Selected')"


def damage_that_the_estate_misses(estate: Estate) -> Iterator[str]:
    """Each damage is mended again, so that it cannot stand in for a later one."""
    s3, file = estate.site.store.s3, next(file for file in estate.living() if file.slot == KEPT_SLOT)
    erased = min(file.key for file in estate.files if file.owner in estate.erased)
    for check, key, body, complaint in (
        (estate.problems, file.key, file.body[:-1], "no whole copy"),
        (estate.problems, f"{TRASH}stray/{file.key}", file.body, "does not know"),
        (estate.problems, erased, file.body, "is complete"),
        (estate.differences, file.key, file.body, "ContentType"),
    ):
        s3.put_object(Bucket=BUCKET, Key=key, Body=body)
        if any(complaint in problem for problem in check()):
            estate.site.lab.count("kinds of sabotage noticed")
        else:
            yield f"the estate's checks did not notice sabotage of {key}"
        s3.delete_object(Bucket=BUCKET, Key=key)
        s3.put_object(Bucket=BUCKET, Key=file.key, Body=file.body, **file.headers)


def checks_that_miss_damage(site: Site, token: str, ledger: Ledger, estate: Estate) -> Iterator[str]:
    yield from damage_that_the_estate_misses(estate)

    s3, sql, key = site.store.s3, site.database.sql, min(checks.selected_keys(site))
    orphan = "avatars/nobody/not-in-the-shape-that-runs-remove.png"
    one_request = """UPDATE blobtend.events SET metadata = '{"on_behalf_of": "one"}'"""
    no_time_passes = "UPDATE blobtend.events SET time = now()"
    lose_a_commit = f"DELETE FROM blobtend.events WHERE position = {LAST_MOVE}"
    for check, damage in (
        (checks.one_run_converges, lambda: s3.put_object(Bucket=BUCKET, Key=orphan, Body=b"left")),
        (checks.the_database_knows_every_copy, lambda: s3.put_object(Bucket=BUCKET, Key=TRASH + orphan)),
        (checks.no_pointer_is_broken, lambda: s3.put_object(Bucket=BUCKET, Key=key, Body=b"other")),
        (checks.the_audit_passes, lambda: s3.delete_object(Bucket=BUCKET, Key=key)),
        (checks.nothing_acknowledged_is_lost, lambda: sql(lose_a_commit)),
        (checks.no_request_does_more_than_it_was_told, lambda: sql(one_request)),
        (checks.nothing_goes_before_its_time, lambda: sql(no_time_passes)),
    ):
        damage()
        if any(check(site, ledger)):
            site.lab.count("kinds of sabotage noticed")
        else:
            yield f"{check.__name__} did not notice sabotage"

    site.lab.note("blobtend-sabotage", f"Bearer {token}".encode())
    if any(leaks(site, token)):
        site.lab.count("kinds of sabotage noticed")
    else:
        yield "the search for secrets did not notice a token"
