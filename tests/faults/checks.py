"""What must hold once the traffic has stopped. Each check yields what is wrong.

They read the database and the store themselves, and take the ledger for the truth.
"""

import time
from collections import Counter
from collections.abc import Iterator

from ledger import Ledger, Pointer
from product import RECONCILE, RETENTION_SECONDS, Site
from servers import TRASH

# A replacement is two events of one revision, and the later one stands.
HISTORY = """
    SELECT DISTINCT ON (1, 2, 3)
           aggregate_id AS owner, body ->> 'slot' AS slot, (body ->> 'revision')::int AS revision,
           CASE event_type WHEN 'Selected' THEN body ->> 'key' END AS key
    FROM blobtend.events, LATERAL (SELECT payload -> event_type AS body) AS event
    WHERE event_type IN ('Selected', 'Superseded') ORDER BY 1, 2, 3, position DESC"""

MOVES = """
    SELECT DISTINCT metadata ->> 'on_behalf_of' AS request, body ->> 'revision' AS revision
    FROM blobtend.events, LATERAL (SELECT payload -> event_type AS body) AS event
    WHERE event_type IN ('Selected', 'Superseded') AND body ->> 'cause' IS DISTINCT FROM 'erased'
      AND metadata ->> 'on_behalf_of' IS NOT NULL"""

DELETED_EARLY = f"""
    SELECT object_key AS key FROM blobtend.events AS deleted JOIN blobtend.events AS used USING (object_key)
    WHERE deleted.payload -> 'Deleted' ->> 'reason' = 'superseded' AND used.event_type = 'Superseded'
      AND deleted.time < used.time + interval '{RETENTION_SECONDS} s'"""

COPIES = """
    SELECT trash_folder || key AS copy FROM blobtend.removals
    WHERE trash_folder IS NOT NULL AND purged_at IS NULL"""


def history(site: Site) -> list[Pointer]:
    return [Pointer(**row) for row in site.database.rows(HISTORY)]


def current_pointers(site: Site) -> set[Pointer]:
    return set({(pointer.owner, pointer.slot): pointer for pointer in history(site)}.values())


def selected_keys(site: Site) -> set[str]:
    return {pointer.key for pointer in current_pointers(site) if pointer.key}


def known_copies(site: Site) -> set[str]:
    return {row["copy"] for row in site.database.rows(COPIES)}


def nothing_acknowledged_is_lost(site: Site, ledger: Ledger) -> Iterator[str]:
    for pointer in ledger.pointers - set(history(site)):
        if pointer.revision > 0:
            yield f"a client was told {pointer}, and the log says otherwise"
    deleted = site.database.rows("SELECT object_key FROM blobtend.events WHERE event_type = 'Deleted'")
    for key in ledger.erased - {row["object_key"] for row in deleted}:
        yield f"{key} outlived an acknowledged erase"


def no_request_does_more_than_it_was_told(site: Site, ledger: Ledger) -> Iterator[str]:
    for request, moves in Counter(row["request"] for row in site.database.rows(MOVES)).items():
        if moves > (0 if request in ledger.refused else 1):
            yield f"{request} moved a pointer {moves} times"


def no_pointer_is_broken(site: Site, ledger: Ledger) -> Iterator[str]:
    served = {Pointer(**row) for row in site.database.rows("SELECT * FROM blobtend.pointers")}
    for pointer in served ^ current_pointers(site):
        yield f"the log and the table of pointers disagree on {pointer}"
    for key in selected_keys(site):
        if key not in ledger.images:
            yield f"{key} is selected, and no client was told so"
        elif site.store.read(key) != ledger.images[key]:
            yield f"{key} is selected, and the store lacks the bytes that were sent"


def nothing_goes_before_its_time(site: Site, _: Ledger) -> Iterator[str]:
    for row in site.database.rows(DELETED_EARLY):
        yield f"{row['key']} was deleted inside its retention window"


def the_database_knows_every_copy(site: Site, _: Ledger) -> Iterator[str]:
    for copy in site.store.etags(TRASH).keys() - known_copies(site):
        yield f"the database does not know {copy}"


def the_audit_passes(site: Site, _: Ledger) -> Iterator[str]:
    code, report = site.run("audit verify --objects")
    if code != 0:
        yield f"`audit verify` exited with {code}: {report}"
    elif (rebuilt := site.must("rebuild"))["corrected"]:
        yield f"`rebuild` corrected {rebuilt}"


def one_run_converges(site: Site, _: Ledger) -> Iterator[str]:
    # The store's clock counts whole seconds.
    time.sleep(RETENTION_SECONDS + 1.5)
    code, run = site.run(RECONCILE)
    if code != 0:
        yield f"`reconcile` exited with {code}: {run}"
    for key in site.store.images() - selected_keys(site):
        yield f"{key} is an orphan, and is still stored"
    for row in site.database.rows("SELECT key FROM blobtend.removals WHERE removed_at IS NULL"):
        yield f"{row['key']} is still queued"


CHECKS = (
    nothing_acknowledged_is_lost,
    no_request_does_more_than_it_was_told,
    no_pointer_is_broken,
    nothing_goes_before_its_time,
    the_database_knows_every_copy,
    the_audit_passes,
    one_run_converges,
)
