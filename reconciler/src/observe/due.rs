//! The keys that the database can name by itself: those whose window has passed, and those in the queue.

use blobtend_domain::{ObjectKey, Standing, Time};
use blobtend_projections::{Database, KnownPage, QueueEntry};

use super::log::{add_origins, add_protections};
use crate::error::Result;
use crate::judge::{Evidence, InLog, InStore, Rules};

const ENTRIES_AT_ONCE: usize = 2_000;

/// Unprotected keys that have been unselected for a whole window. The store has not been asked.
pub(crate) struct DueKeys<'a> {
    database: &'a Database,
    rules: &'a Rules,
    /// Those under it are left out, as a listing shows them.
    listed_prefix: Option<&'a str>,
    after: Option<(Time, ObjectKey)>,
    has_ended: bool,
}

impl<'a> DueKeys<'a> {
    pub fn all(database: &'a Database, rules: &'a Rules) -> Self {
        Self { database, rules, listed_prefix: None, after: None, has_ended: false }
    }

    pub fn outside_the_prefix(database: &'a Database, rules: &'a Rules) -> Self {
        Self { listed_prefix: Some(rules.prefix.as_str()), ..Self::all(database, rules) }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Evidence>>> {
        if self.has_ended {
            return Ok(None);
        }
        let after = self.after.as_ref().map(|(since, key)| (*since, key.as_str()));
        let cutoff = self.rules.retention.cutoff(self.rules.now);
        let page = self.database.unselected_by(cutoff, after, self.listed_prefix).await?;
        let (rows, mut due) = (page.rows()?, Vec::new());
        self.has_ended = rows.len() < KnownPage::FULL;
        for known in &rows {
            let Standing::Unselected { since } = known.standing else { continue };
            self.after = self.after.take().max(Some((since, known.key.parse()?)));
            let (owner, log) = (Some(known.owner.parse()?), InLog::projected(known));
            due.push(Evidence { owner, log, ..Evidence::new(known.key.to_owned(), InStore::NotAsked) });
        }
        add_origins(self.database, self.rules, &mut due).await?;
        Ok(Some(due))
    }
}

/// Hands over each entry of the queue that passes the test, with its size.
pub(crate) async fn queued(
    database: &Database,
    is_wanted: impl Fn(&ObjectKey) -> bool,
    mut each: impl FnMut(Evidence, u64) -> Result<()>,
) -> Result<()> {
    let mut after = String::new();
    loop {
        let mut entries = database.queue(&after, ENTRIES_AT_ONCE).await?;
        let last = entries.get(ENTRIES_AT_ONCE - 1).map(|entry| entry.key.to_string());
        entries.retain(|entry| is_wanted(&entry.key));
        let evidence = |entry: &QueueEntry| Evidence {
            owner: Some(entry.owner.clone()),
            log: InLog::Queued(entry.into()),
            ..Evidence::new(entry.key.to_string(), InStore::NotAsked)
        };
        let mut keys: Vec<_> = entries.iter().map(evidence).collect();
        add_protections(database, &mut keys).await?;
        keys.into_iter().zip(&entries).try_for_each(|(key, entry)| each(key, entry.size))?;
        let Some(last) = last else { return Ok(()) };
        after = last;
    }
}
