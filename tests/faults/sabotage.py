"""Does real damage at the very end, to show that each check can fail."""

from collections.abc import Iterator

import checks
from leaks import leaks
from ledger import Ledger
from product import Site
from servers import BUCKET

LAST_MOVE = "(SELECT max(position) FROM blobtend.events WHERE event_type = 'Selected')"


def checks_that_miss_damage(site: Site, token: str, ledger: Ledger) -> Iterator[str]:
    s3, sql, key = site.store.s3, site.database.sql, min(checks.selected_keys(site))
    orphan = "avatars/nobody/not-in-the-shape-that-runs-remove.png"
    one_request = """UPDATE blobtend.events SET metadata = '{"on_behalf_of": "one"}'"""
    no_time_passes = "UPDATE blobtend.events SET time = now()"
    lose_a_commit = f"DELETE FROM blobtend.events WHERE position = {LAST_MOVE}"
    for check, damage in (
        (checks.one_run_converges, lambda: s3.put_object(Bucket=BUCKET, Key=orphan, Body=b"left")),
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
