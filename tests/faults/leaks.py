"""Looks for secrets and panics in all that blobtend has said, at its most verbose."""

from collections.abc import Iterator

from product import Site
from servers import KEY_ID, PASSWORD, SECRET_KEY

RECORDS = "SELECT summary FROM blobtend.runs UNION ALL SELECT last_error FROM blobtend.removals"


def leaks(site: Site, token: str) -> Iterator[str]:
    said = {log.name: log.read_text(errors="replace") for log in site.lab.folder.glob("blobtend-*.log")}
    said["the database's records"] = site.database.sql(RECORDS).decode()
    site.lab.counts["lines searched for secrets"] = sum(text.count("\n") for text in said.values())
    unwanted = {
        "the database's password": PASSWORD,
        "the store's key id": KEY_ID,
        "the store's secret key": SECRET_KEY,
        "the API token": token,
        "a signature": "Signature=",
        "a panic": "panicked at",
    }
    for place, text in said.items():
        yield from (f"{place} holds {what}" for what, secret in unwanted.items() if secret in text)
