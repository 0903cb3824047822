//! Replays the log into a draft, a page of positions at a time. Committed events never change, so
//! this needs no snapshot, and no owner is ever held whole.

use std::collections::BTreeMap;

use blobtend_domain::Event;

use super::Draft;
use crate::Error;
use crate::db::dialect::unpack;
use crate::error::Result;
use crate::log::{decode, event_hash};
use crate::views::project::{Changes, TotalsChange};

const PAGE: u64 = 5_000;

/// `TIME` stands for the time as it was hashed.
const READ_PAGE: &str = "
    SELECT string_agg(concat(position, '\x1f', hash, '\x1f', aggregate_type, '\x1f', aggregate_id, '\x1f',
                             sequence, '\x1f', event_type, '\x1f', event_version, '\x1f', TIME, '\x1f',
                             payload, '\x1f', metadata), '\x1e')
    FROM blobtend.events WHERE position > $1 AND position <= $2";

/// The first of some `[owner, sequence, position]` that does not come after its predecessor.
const FIND_MISPLACED: &str = "
    SELECT min((first.value ->> 2)::bigint) FROM jsonb_array_elements($1::jsonb) AS first
    WHERE (SELECT position < (first.value ->> 2)::bigint FROM blobtend.events
           WHERE aggregate_id = first.value ->> 0 AND sequence = (first.value ->> 1)::bigint - 1) IS NOT TRUE";

const INSERT_OBJECTS: &str = "
    INSERT INTO draft_objects (key, owner, size, etag, content, selected, since)
    SELECT value ->> 0, value ->> 1, (value -> 2 ->> 'size')::bigint, value -> 2 ->> 'etag',
           value -> 2 ->> 'content', (value -> 2 ->> 'selected')::boolean, (value -> 2 ->> 'since')::bigint
    FROM jsonb_array_elements($1::jsonb)";

const UPDATE_OBJECTS: &str = "
    UPDATE draft_objects
    SET etag = coalesce(new.value -> 2 ->> 'etag', etag), content = coalesce(new.value -> 2 ->> 'content', content),
        selected = coalesce((new.value -> 2 ->> 'selected')::boolean, selected),
        since = coalesce((new.value -> 2 ->> 'since')::bigint, since)
    FROM jsonb_array_elements($1::jsonb) AS new WHERE draft_objects.key = new.value ->> 0";

const DROP_OBJECTS: &str =
    "DELETE FROM draft_objects WHERE key IN (SELECT value FROM jsonb_array_elements_text($1::jsonb))";

const MOVE_POINTERS: &str = "
    INSERT INTO draft_pointers (owner, slot, key, revision)
    SELECT value ->> 0, value ->> 1, value ->> 2, (value ->> 3)::bigint
    FROM jsonb_array_elements($1::jsonb) WHERE true
    ON CONFLICT (owner, slot) DO UPDATE SET key = excluded.key, revision = excluded.revision";

/// What a page does to the draft.
struct Page {
    events: usize,
    /// For [`FIND_MISPLACED`]: the first event of each owner who began on an earlier page.
    continued: String,
    /// Statements, each with its rows as JSON.
    writes: [(&'static str, String); 4],
    totals: TotalsChange,
}

/// An event that matches its hash.
struct Checked<'a> {
    position: u64,
    owner: &'a str,
    sequence: u64,
    event: Event,
}

impl Draft {
    pub(super) async fn replay_up_to(&mut self, head: u64, progress: &(impl Fn(usize) + Sync)) -> Result<()> {
        let read = READ_PAGE.replace("TIME", self.database.time_as_hashed());
        // One page is checked and projected while the database writes the last and reads the next.
        let mut last = None;
        loop {
            let (after, up_to) = (self.position, head.min(self.position + PAGE));
            let mut next = None;
            if after < up_to {
                let packed = self.connection.sql(&read).integer(after).integer(up_to).packed().await?;
                next = Some(tokio::task::spawn_blocking(move || project(&check(&packed, after, up_to)?)));
                self.position = up_to;
            }
            if let Some(page) = std::mem::replace(&mut last, next) {
                let page = page.await.map_err(|_| sqlx::Error::WorkerCrashed)??;
                self.write(&page).await?;
                progress(page.events);
            }
            if last.is_none() {
                return Ok(());
            }
        }
    }

    async fn write(&mut self, page: &Page) -> Result<()> {
        match self.connection.sql(FIND_MISPLACED).text(&page.continued).count().await? {
            0 => {}
            position => return Err(misplaced(position)),
        }
        for (statement, rows) in page.writes.iter().filter(|(_, rows)| rows != "[]") {
            self.connection.sql(statement).text(rows).run().await?;
        }
        self.totals.add(&page.totals);
        Ok(())
    }
}

/// The events in `(after, up_to]`, in order. A forged one must not take effect through a rebuild.
fn check(packed: &str, after: u64, up_to: u64) -> Result<Vec<Checked<'_>>> {
    let mut records = Vec::new();
    for record in unpack::<10>(packed) {
        let [position, fields @ ..] = record?;
        records.push((position.parse::<u64>()?, fields));
    }
    records.sort_unstable_by_key(|(position, _)| *position);
    let mut records = records.into_iter();
    let check = |position| {
        let altered = |what| Error::Altered { position, what };
        let (_, [hash, hashed @ ..]) =
            records.next().filter(|(found, _)| *found == position).ok_or_else(|| altered("is missing"))?;
        let [_, owner, sequence, name, version, _, payload, _] = hashed;
        // First, as a newer build may hash its events in another way.
        let event = decode(position, name, version, payload).map_err(|error| match error {
            Error::Corrupt(_) => altered("cannot be decoded"),
            other => other,
        })?;
        if hash.parse().ok() != Some(event_hash(hashed)) {
            return Err(altered("does not match its hash"));
        }
        Ok(Checked { position, owner, sequence: sequence.parse()?, event })
    };
    (after + 1..=up_to).map(check).collect()
}

fn project(events: &[Checked]) -> Result<Page> {
    let (mut owners, mut continued) = (BTreeMap::<&str, (u64, Changes)>::new(), Vec::new());
    for Checked { position, owner, sequence, event } in events {
        let (expected, changes) = owners.entry(owner).or_insert_with(|| {
            continued.extend((*sequence != 1).then_some((owner, sequence, position)));
            (*sequence, Changes::default())
        });
        if sequence != expected {
            return Err(misplaced(*position));
        }
        *expected += 1;
        changes.project(event)?;
    }

    let (mut new, mut changed, mut deleted, mut pointers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut totals = TotalsChange::default();
    for (owner, (_, changes)) in owners {
        for (key, change) in changes.objects {
            if change.size.is_some() { &mut new } else { &mut changed }.push((key, owner, change));
        }
        deleted.extend(changes.deleted.into_keys());
        pointers
            .extend(changes.pointers.into_iter().map(|(slot, (key, revision))| (owner, slot, key, revision)));
        totals.add(&changes.totals);
    }
    let writes = [
        (DROP_OBJECTS, serde_json::to_string(&deleted)?),
        (INSERT_OBJECTS, serde_json::to_string(&new)?),
        (UPDATE_OBJECTS, serde_json::to_string(&changed)?),
        (MOVE_POINTERS, serde_json::to_string(&pointers)?),
    ];
    Ok(Page { events: events.len(), continued: serde_json::to_string(&continued)?, writes, totals })
}

/// No hash covers a position, so only the sequence shows that events were swapped.
fn misplaced(position: u64) -> Error {
    Error::Altered { position, what: "is out of its owner's sequence" }
}
