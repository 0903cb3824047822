//! On a versioned bucket: removes what it still stores of keys that the queue has removed.

use std::collections::{BTreeMap, HashSet};

use blobtend_domain::{ObjectKey, OwnerId};
use blobtend_projections::Life;
use blobtend_storage::{Removal, Store};

use super::pace::{Backlog, Pace};
use crate::error::{Error, Result};
use crate::judge::{Evidence, InLog, InStore, Queued, Ruling, judge};
use crate::observe::rules;
use crate::own::Ownership;
use crate::run::{Context, Counts, Findings, Steer};

/// A hidden key has at least a version and a delete marker.
const REMOVALS_FOR_A_KEY: usize = 2;

/// Whose old versions are to go. Any run may have hidden them.
pub(crate) enum HiddenKeys {
    All,
    Of(OwnerId),
    /// What these owners' erases would have removed, had their bytes not been left to this run.
    ErasedBy(Vec<OwnerId>),
}

/// A pass over the hidden keys, and what it has learnt so far.
struct Pass<'a, 'run> {
    context: &'a Context<'run>,
    pace: &'a mut Pace<'run>,
    counts: &'a mut Counts,
    only_erased: bool,
    lacks_api: bool,
    /// Keys of the current page that need no more work, whatever became of them.
    settled: u64,
    first_refusal: Option<String>,
    /// After an error of the whole store, the remaining keys are only counted.
    has_given_up: bool,
}

/// No error of the store stops the run.
pub(crate) async fn remove_versions<'run>(
    context: &Context<'run>,
    which: HiddenKeys,
    pace: &mut Pace<'run>,
    findings: &mut Findings,
) -> Result<()> {
    let mut pass = Pass {
        context,
        pace,
        counts: &mut findings.counts,
        only_erased: matches!(which, HiddenKeys::ErasedBy(_)),
        lacks_api: false,
        settled: 0,
        first_refusal: None,
        has_given_up: false,
    };
    let owners = match &which {
        HiddenKeys::All => vec![None],
        HiddenKeys::Of(owner) => vec![Some(owner)],
        HiddenKeys::ErasedBy(owners) => owners.iter().map(Some).collect(),
    };
    for owner in owners {
        pass.over(owner).await?;
    }
    let left = pass.counts.versions_left;
    findings.needs.extend(pass.first_refusal.map(|why| {
        format!(
            "{left} deleted, and still stored as old versions ({why}); removing those takes \
             s3:ListBucketVersions and s3:DeleteObjectVersion"
        )
    }));
    Ok(())
}

impl Pass<'_, '_> {
    async fn over(&mut self, owner: Option<&OwnerId>) -> Result<()> {
        let (database, mut after) = (self.context.database, None);
        while !self.lacks_api {
            let page = database.hidden_keys(owner, after.as_ref(), Store::REMOVAL_BATCH).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.clone());
            let mut keys: Vec<_> = page.into_iter().map(|(_, key)| key).collect();
            if self.only_erased {
                keys = database.erased_among(&keys.iter().collect::<Vec<_>>()).await?;
            }
            let count = keys.len() as u64;
            self.settled = 0;
            if !self.has_given_up {
                match self.remove_patiently(keys).await {
                    Err(Error::Store(why)) => {
                        (self.first_refusal, self.has_given_up) = (Some(why.to_string()), true)
                    }
                    result => result?,
                }
            }
            if self.has_given_up {
                self.counts.versions_left += count.saturating_sub(self.settled);
            }
        }
        Ok(())
    }

    async fn remove_patiently(&mut self, keys: Vec<ObjectKey>) -> Result<()> {
        let mut backlog = Backlog::new(keys, REMOVALS_FOR_A_KEY);
        while !backlog.is_empty() && !self.lacks_api {
            let portion = self.pace.next_portion(&mut backlog).await?;
            let put_off = self.remove_once(&portion).await?;
            self.settled += (portion.len() - put_off.len()) as u64;
            self.pace.put_back(&mut backlog, put_off).await?;
        }
        Ok(())
    }

    /// Returns the keys that the store was too busy for.
    async fn remove_once(&mut self, keys: &[ObjectKey]) -> Result<Vec<ObjectKey>> {
        let Context { database, store, control, .. } = *self.context;
        let Some(mut found) = store.old_versions(keys).await? else {
            self.lacks_api = true;
            return Ok(Vec::new());
        };
        // The listings take time, so they come before the proof. Then the same order as for objects.
        let rules = rules(self.context, database.marks().await?.claim).await?;
        let permit = Ownership::of(self.context).permit(keys.iter()).await?;
        let mut dead = HashSet::new();
        for hidden in database.still_hidden(&keys.iter().collect::<Vec<_>>()).await? {
            let entry = InLog::Queued(Queued { awaits_hook: hidden.awaits_hook, ..Queued::default() });
            let key = Evidence {
                log: if hidden.life == Life::Over { entry } else { InLog::Disputed },
                is_protected: hidden.is_protected,
                ..Evidence::new(hidden.key.to_string(), InStore::Absent)
            };
            dead.extend(matches!(judge(&rules, &key), Ruling::Go(_)).then_some(hidden.key));
        }
        found.retain(|old| dead.contains(old.key()));
        control.check()?;

        self.pace.sending(found.iter().map(|old| old.count()).sum());
        let (mut freed, mut put_off) = (BTreeMap::new(), Vec::new());
        for (old, answer) in found.iter().zip(store.remove_versions(&permit.proof, &found).await?) {
            match answer {
                Removal::Removed | Removal::Hidden | Removal::Absent => {
                    freed.insert(old.key(), old.bytes());
                }
                Removal::Throttled | Removal::Unsent | Removal::Changed => put_off.push(old.key().clone()),
                Removal::Failed(why) => {
                    self.counts.versions_left += 1;
                    self.first_refusal.get_or_insert_with(|| format!("{}: {why}", old.key()));
                }
            }
        }
        self.count_freed(freed).await?;
        Ok(put_off)
    }

    async fn count_freed(&mut self, mut freed: BTreeMap<&ObjectKey, u64>) -> Result<()> {
        let entries = self.context.database.finish_hidden(&freed.keys().copied().collect::<Vec<_>>()).await?;
        let counts = &mut *self.counts;
        for entry in entries {
            // A key that came back has several entries, and counts once.
            if let Some(bytes) = freed.remove(&entry.key) {
                counts.versions_removed += 1;
                counts.bytes_freed = counts.bytes_freed.saturating_add(bytes);
            }
            if entry.removed_by == Some(self.context.run) {
                counts.bytes_hidden = counts.bytes_hidden.saturating_sub(entry.size);
            }
        }
        Ok(())
    }
}
