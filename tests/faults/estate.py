"""An application's own files, which are imported and then dropped, and what must hold for them."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from checks import known_copies, selected_keys
from ledger import Ledger, png
from product import Site
from servers import BUCKET, TRASH, original_of

# Every owner's name begins with this, and no client's does.
MEMBER = "member"
SLOTS, KEPT_SLOT = 6, "slot0"

BEING_RESTORED = "SELECT key FROM blobtend.removals WHERE restore_began_at IS NOT NULL"
GIVEN_UP = "SELECT key FROM blobtend.removals WHERE removed_at IS NOT NULL AND restorable_since IS NULL"


@dataclass(frozen=True)
class File:
    owner: str
    slot: str
    key: str
    body: bytes

    @property
    def etag(self) -> str:
        return f'"{hashlib.md5(self.body).hexdigest()}"'

    @property
    def headers(self) -> dict[str, Any]:
        return {
            "ContentType": "image/png",
            "CacheControl": f"max-age={len(self.body)}",
            "ContentDisposition": f'inline; filename="{self.slot}.png"',
            "ContentLanguage": "en",
            "Metadata": {"taken-by": self.owner},
        }


class Estate:
    def __init__(self, site: Site, ledger: Ledger) -> None:
        self.site, self.ledger, self.dice = site, ledger, site.lab.dice("estate")
        self.files: list[File] = []
        # Those that the application's table no longer names.
        self.dropped: set[File] = set()
        # Those whose purge was asked for before any restore of them had begun.
        self.expendable: set[File] = set()
        # Owners whose erase was asked for.
        self.erased: set[str] = set()

    def plant(self, group: str, owners: int) -> list[File]:
        """Returns the files that are to be dropped. Each owner has one more, which stays."""
        names = (f"{MEMBER}-{group}-{number}" for number in range(owners))
        files = [self._invent(owner, f"slot{slot}") for owner in names for slot in range(SLOTS)]
        for file in files:
            self.site.store.s3.put_object(Bucket=BUCKET, Key=file.key, Body=file.body, **file.headers)
            self.ledger.images[file.key] = file.body
        self.files += files
        return [file for file in files if file.slot != KEPT_SLOT]

    def import_table(self, actor: str) -> None:
        rows = (f"{it.owner},{it.slot},{'' if it in self.dropped else it.key}\n" for it in self.living())
        (self.site.lab.folder / "table.csv").write_text("owner,slot,key\n" + "".join(rows))
        self.site.must(f"import table.csv --allow-changes {len(self.files)} --actor {actor}")

    def living(self) -> list[File]:
        return [file for file in self.files if file.owner not in self.erased]

    def purged(self) -> set[File]:
        """It takes both our request and the database's record of it."""
        given_up = self._keys(GIVEN_UP) - self._keys(BEING_RESTORED)
        return {file for file in self.expendable if file.key in given_up}

    def allow_purge(self, files: Iterable[File]) -> None:
        spared = self._keys(BEING_RESTORED)
        self.expendable |= {file for file in files if file.key not in spared}

    def problems(self) -> Iterator[str]:
        """Holds after every kill."""
        site, known = self.site, known_copies(self.site)
        selected = selected_keys(site)
        in_place, in_trash = site.store.etags(f"avatars/{MEMBER}"), site.store.etags(TRASH)
        whole = {*in_place.items(), *((original_of(copy), etag) for copy, etag in in_trash.items())}
        for file in set(self.living()) - self.purged():
            if (file.key, file.etag) not in whole:
                yield f"{file.key} has no whole copy, in its place or in the trash"
            elif file.key in selected and in_place.get(file.key) != file.etag:
                yield f"{file.key} is selected, and is not in its place"
        for copy in in_trash.keys() - known - known_copies(site):
            yield f"the database does not know {copy}"
        for owner in self.erased:
            left = [key for key in (*in_place, *in_trash) if f"/{owner}/" in key]
            if left and site.run(f"receipt {owner}")[1].get("complete"):
                yield f"the receipt of {owner} is complete, and the store has {left}"

    def differences(self) -> Iterator[str]:
        """Holds after the last restore."""
        purged, s3 = self.purged(), self.site.store.s3
        stored = {original_of(copy) for copy in self.site.store.etags(TRASH)}
        in_place = self.site.store.images(f"avatars/{MEMBER}")
        for file in self.files:
            if file in purged or file.owner in self.erased:
                if file.key in stored | in_place:
                    yield f"{file.key} was purged or erased, and is still stored"
            elif file.key not in in_place:
                yield f"{file.key} is not back"
            else:
                served = s3.get_object(Bucket=BUCKET, Key=file.key)
                if served["Body"].read() != file.body:
                    yield f"{file.key} came back with other bytes"
                if (headers := {name: served.get(name) for name in file.headers}) != file.headers:
                    yield f"{file.key} came back with {headers}, not {file.headers}"

    def _invent(self, owner: str, slot: str) -> File:
        key = f"avatars/{owner}/photo-{self.dice.randbytes(8).hex()}.png"
        return File(owner, slot, key, png(self.dice.randbytes(self.dice.randint(16, 20_000))))

    def _keys(self, query: str) -> set[str]:
        return {row["key"] for row in self.site.database.rows(query)}
