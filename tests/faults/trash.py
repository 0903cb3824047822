"""Kills moves to the trash, restores, erases, a revert and purges, each beside a second run."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ambush import Ambush, Moment
from checks import selected_keys
from estate import MEMBER, Estate, File
from lab import Broken
from product import NEEDS_A_PERSON, RETENTION_SECONDS
from traffic import Load

OWNERS_IN_A_GROUP = 10
LONGEST_DELAY = 0.03

# Requests about the estate's files.
COPY = re.compile(rf"x-amz-copy-source: \S*{MEMBER}".encode())
LOOK = re.compile(rf"^(HEAD|GET) \S*{MEMBER}".encode())
COPY_OR_LOOK = re.compile(COPY.pattern + b"|" + LOOK.pattern)
REMOVAL = re.compile(rf"(<Key>|^DELETE )\S*{MEMBER}".encode())

# What a kill in the middle of each kind of work leaves in a file's entry.
HALF_DONE = {
    "move": "trash_folder IS NOT NULL AND removed_at IS NULL",
    "restore": "restore_began_at IS NOT NULL AND restored_at IS NULL",
    "revert": "restore_began_at IS NOT NULL AND restored_at IS NULL",
    "erase": "NOT to_trash AND (removed_at IS NULL OR trash_folder IS NOT NULL AND purged_at IS NULL)",
    "purge": "to_trash AND removed_at IS NOT NULL AND restorable_since IS NULL AND purged_at IS NULL",
}


@dataclass(frozen=True)
class Run:
    line: str
    # It is killed at one of its first few such requests. With none, it is left to finish.
    request: re.Pattern[bytes] | None = None
    among_first: int = 1


def restore(files: Iterable[File]) -> str:
    return "restore " + " ".join(file.key for file in files)


def copying_back(line: str, files: list[File]) -> tuple[Run, Run]:
    """The second dies early enough to leave the first something to copy."""
    few = max(1, len(files) // 3)
    return Run(line, COPY, few), Run(line, COPY_OR_LOOK, few)


class TrashChapter:
    def __init__(self, load: Load, rounds: int) -> None:
        self.load, self.site, self.lab, self.dice = load, load.site, load.site.lab, load.dice
        self.rounds, self.estate = range(rounds), Estate(load.site, load.ledger)
        self.interrupted: set[str] = set()
        self.to_restore, self.to_revert, self.to_purge = (
            self.estate.plant(group, OWNERS_IN_A_GROUP) for group in ("restore", "revert", "purge")
        )
        self.to_erase = self.estate.plant("erase", 2 * rounds)

    def tell(self) -> Estate:
        before_deploy = self.drop_files()
        self.kill_moves()
        self.kill_restores()
        self.kill_reverts(before_deploy)
        self.kill_purges()
        self.restore_the_rest()
        if missed := HALF_DONE.keys() - self.interrupted:
            raise Broken(f"no kill left these half done, so `trash` shows nothing of them: {sorted(missed)}")
        return self.estate

    def drop_files(self) -> int:
        """The erased owners' files are the deploy's too, so that the revert tries to bring them back."""
        estate = self.estate
        estate.import_table("app")
        estate.dropped |= {*self.to_restore, *self.to_purge}
        estate.import_table("app")
        position: int = self.site.database.rows("SELECT position FROM blobtend.log")[0]["position"]
        estate.dropped |= {*self.to_revert, *self.to_erase}
        estate.import_table("deploy")
        # An import ends an exclusive claim, and only under one is the retention all that a file waits for.
        self.site.claim()
        time.sleep(RETENTION_SECONDS + 0.5)
        return position

    def kill_moves(self) -> None:
        files = sorted(self.estate.dropped, key=lambda file: file.key)
        copying = Run("sweep", COPY, len(files) // 2)
        for _ in self.rounds:
            self.strike("move", files, copying, copying)
            self.kill_an_erase(self.next_to_erase(), copying)
        self.strike("move", files, Run("sweep", REMOVAL), Run("sweep", LOOK, len(files)))
        self.strike("move", files, Run("sweep", LOOK, 10), Run("sweep"))
        self.site.must("sweep")
        if left := self.site.store.images(f"avatars/{MEMBER}") & {file.key for file in files}:
            raise Broken(f"{len(left)} dropped files were never moved, such as {min(left)}")

    def kill_restores(self) -> None:
        """They are left half done, for the purges to spare."""
        for number in self.rounds:
            files = self.to_restore[number :: len(self.rounds)]
            self.strike("restore", files, *copying_back(restore(files), files))
            files = self.next_to_erase()
            self.kill_an_erase(files, Run(restore(files), COPY, len(files)))

    def next_to_erase(self) -> list[File]:
        owner = self.dice.choice(sorted({file.owner for file in self.to_erase} - self.estate.erased))
        return [file for file in self.to_erase if file.owner == owner]

    def kill_an_erase(self, files: list[File], rival: Run) -> None:
        owner = files[0].owner
        erase = f"erase {owner} --yes"
        self.estate.erased.add(owner)
        self.strike("erase", files, Run(erase, REMOVAL, self.dice.choice([1, 1, 2])), rival)
        if not self.site.must(erase)["receipt"]["complete"]:
            raise Broken(f"`{erase}` succeeded with a receipt that is not complete")
        self.check(f"`{erase}`")

    def kill_reverts(self, position: int) -> None:
        line, files = f"revert --to {position} --actor deploy --yes", self.to_revert
        for _ in self.rounds:
            self.strike("revert", files, *copying_back(line, files))
        self.strike("revert", files, Run(line, LOOK, 2 * len(files)), Run(line))
        # It skips the erased owners.
        self.site.must(line, NEEDS_A_PERSON)
        selected = selected_keys(self.site)
        for file in self.estate.dropped:
            if (file.key in selected) != (file in files):
                self.lab.problems.append(f"the revert left {file.owner}'s {file.slot} wrong")

    def kill_purges(self) -> None:
        line, files = "trash empty --yes", self.to_purge
        contested = self.dice.sample(files, len(files) // 2)
        self.estate.allow_purge(files)
        self.strike("purge", files, Run(line, REMOVAL), Run(restore(contested), COPY, len(contested)))
        for _ in self.rounds:
            self.strike("purge", files, Run(line, REMOVAL), Run(line, REMOVAL))
        # It spares the restores that are half done.
        self.site.must(line, NEEDS_A_PERSON)
        self.check(f"`{line}`")

    def restore_the_rest(self) -> None:
        estate = self.estate
        # Asking for the purged and the erased files too must bring none of them back.
        self.site.must(restore(estate.dropped), NEEDS_A_PERSON)
        self.check("the last restore")
        self.lab.problems += estate.differences()
        purged = estate.purged()
        if not purged:
            raise Broken("nothing was purged, so `trash` shows nothing of that")
        self.lab.count("files purged", len(purged))
        self.lab.count("files back from the trash", len(estate.dropped & {*estate.living()} - purged))
        estate.dropped = purged
        estate.import_table("app")

    def strike(self, work: str, files: list[File], victim: Run, rival: Run) -> None:
        self.load.await_uploads(1)
        runs = self.dice.sample([victim, rival], 2)
        ambushes = [Ambush(self.site, run.line, self.moment(run)) for run in runs]
        landed = [ambush.wait() for ambush in ambushes]
        for run, ambush, has_landed in zip(runs, ambushes, landed):
            command = run.line.split()[0].replace("trash", "trash empty")
            if has_landed:
                self.lab.count(f"kill -9 of `{command}`")
            elif ambush.process.returncode not in (0, NEEDS_A_PERSON):
                self.lab.problems.append(f"`{command}` ended with {ambush.process.returncode} in a {work}")
        half_done = self.site.database.rows(f"SELECT key FROM blobtend.removals WHERE {HALF_DONE[work]}")
        was_killed = any(has_landed for run, has_landed in zip(runs, landed) if run.line == victim.line)
        if was_killed and {row["key"] for row in half_done} & {file.key for file in files}:
            self.interrupted.add(work)
            self.lab.count(f"{work}s left half done")
        self.check(f"a killed {work}")

    def moment(self, run: Run) -> Moment | None:
        nth, delay = self.dice.randint(1, run.among_first), self.dice.uniform(0, LONGEST_DELAY)
        return Moment(run.request, nth, delay) if run.request else None

    def check(self, after: str) -> None:
        self.lab.problems += (f"after {after}: {problem}" for problem in self.estate.problems())
