//! Copies files back from the trash: commit the intent, copy, and record that. The trash keeps its copy.

use std::collections::{HashMap, HashSet};

use blobtend_domain::{Event, Grounds, Nominee, ObjectKey};
use blobtend_projections::QueueEntry;
use blobtend_storage::Copied;
use futures::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::judge::{Fate, InStore, Rules};
use crate::observe::look_at;
use crate::remove::{Backlog, Pace};
use crate::run::{Context, Steer};

const ERASED: &str = "its owner has been erased, and nothing that was erased comes back";

/// What became of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum PutBack {
    Restored,
    /// It had not been removed yet, or was back already.
    InPlace,
    /// The cause, and the next step.
    Failed(String),
}

enum Attempt {
    Ended(PutBack),
    /// No repeat could do better.
    Hopeless(String),
    Throttled,
}

/// The entry from which a key would be restored, or why there is none. `entries` are the key's, oldest first.
pub(super) fn restorable(entries: &[QueueEntry]) -> Result<&QueueEntry, String> {
    let latest =
        entries.last().ok_or("blobtend has never removed it; `blobtend explain KEY` says where it stands")?;
    if latest.to_trash && is_open_or_called_off(latest) {
        return Ok(latest);
    }
    entries.iter().rfind(|entry| entry.restorable_since.is_some()).ok_or_else(|| match latest {
        QueueEntry { to_trash: false, trash_folder: Some(_), .. } => ERASED.to_owned(),
        QueueEntry { to_trash: false, .. } => {
            "it is not in the trash: it was erased, or uploaded through blobtend and past its retention window".to_owned()
        }
        QueueEntry { copied_at: Some(_), .. } => "its copy has been purged; only a backup can have it".to_owned(),
        _ => "it is not in the trash: the trash was off, or the file was gone or written again before it could be copied"
            .to_owned(),
    })
}

/// Answers for each entry, in no order. A dry run only looks.
pub(super) async fn put_back(
    context: &Context<'_>,
    rules: &Rules,
    entries: Vec<QueueEntry>,
    pace: &mut Pace<'_>,
) -> Result<Vec<(ObjectKey, PutBack)>> {
    let (entries, mut answers) = those_with_a_place(context, rules, entries).await?;
    let mut backlog = Backlog::new(entries, 1);
    while !backlog.is_empty() {
        let portion = pace.next_portion(&mut backlog).await?;
        pace.sending(portion.len());
        let attempts = match context.stamp {
            Some(_) => restore_all(context, &portion).await?,
            None => at_once(context, portion.iter().map(|entry| rehearse(context, entry)).collect()).await?,
        };
        let mut put_off = Vec::new();
        for (entry, attempt) in portion.into_iter().zip(attempts) {
            match attempt {
                Attempt::Ended(answer) => answers.push((entry.key, answer)),
                Attempt::Hopeless(why) => answers.push((entry.key, PutBack::Failed(why))),
                Attempt::Throttled => put_off.push(entry),
            }
        }
        pace.put_back(&mut backlog, put_off).await?;
    }
    Ok(answers)
}

/// Sets aside the files whose names are no longer theirs to take.
async fn those_with_a_place(
    context: &Context<'_>,
    rules: &Rules,
    mut entries: Vec<QueueEntry>,
) -> Result<(Vec<QueueEntry>, Vec<(ObjectKey, PutBack)>)> {
    let last_events =
        context.database.last_events(&Vec::from_iter(entries.iter().map(|entry| &entry.key))).await?;
    let living: HashMap<_, _> = (last_events.iter())
        .filter_map(|last| match &last.event {
            Event::Deleted { .. } => None,
            Event::Verified(check) => Some((&check.key, (&last.owner, check.size))),
            Event::Uploaded { key, size, .. }
            | Event::Selected { key, size, .. }
            | Event::Superseded { key, size, .. } => Some((key, (&last.owner, *size))),
        })
        .collect();
    let latest =
        context.database.latest_removals(&Vec::from_iter(entries.iter().map(|entry| &entry.key))).await?;
    let has_later_life = |entry: &QueueEntry| {
        living.contains_key(&entry.key)
            || latest.get(&entry.key).is_some_and(|latest| latest.round > entry.round)
    };
    let mut refused = Vec::new();
    entries.retain(|entry| {
        let copy = entry.trash_key().unwrap_or_default();
        let why = match living.get(&entry.key) {
            Some((owner, size)) if *size != entry.size || !entry.was_spared() => {
                format!("its name now belongs to a newer file, of owner `{owner}`; the old one is at {copy}")
            }
            _ if has_later_life(entry) && !entry.was_spared() => {
                format!("its name has been used for a newer file since; the old one is at {copy}")
            }
            _ if !rules.prefix.contains(&entry.key) && !copy.starts_with(rules.prefix.as_str()) && !copy.is_empty() => {
                format!("it was removed under another prefix, where this database writes nothing; copy it from {copy}")
            }
            _ => return true,
        };
        refused.push((entry.key.clone(), PutBack::Failed(why)));
        false
    });
    Ok((entries, refused))
}

async fn restore_all(context: &Context<'_>, entries: &[QueueEntry]) -> Result<Vec<Attempt>> {
    let database = context.database;
    let begun = database.begin_restores(&entries.iter().collect::<Vec<_>>()).await?;
    let begun: HashMap<_, _> = begun.iter().map(|entry| ((&entry.key, entry.round), entry)).collect();
    let copies = entries
        .iter()
        .map(|before| restore_one(context, before, begun.get(&(&before.key, before.round)).copied()));
    let mut attempts = at_once(context, copies.collect()).await?;

    let those = |test: fn(&Attempt) -> bool| {
        Vec::from_iter(
            entries.iter().zip(&attempts).filter(|(_, attempt)| test(attempt)).map(|(entry, _)| entry),
        )
    };
    let back = those(|attempt| matches!(attempt, Attempt::Ended(PutBack::Restored | PutBack::InPlace)));
    let recorded: HashSet<_> = database.finish_restores(&back).await?.into_iter().collect();
    database.abandon_restores(&those(|attempt| matches!(attempt, Attempt::Hopeless(_)))).await?;

    // An erase has overtaken these, and may have searched before they were back.
    let mut erased = Vec::new();
    for (entry, attempt) in entries.iter().zip(&mut attempts) {
        if matches!(attempt, Attempt::Ended(PutBack::Restored)) && !recorded.contains(entry.key.as_str()) {
            let (key, size) = (entry.key.clone(), entry.size);
            erased.push((
                &entry.owner,
                Nominee { key, size, grounds: Grounds::Erased, seen: true, etag: None },
            ));
            *attempt = Attempt::Hopeless(ERASED.to_owned());
        }
    }
    if !erased.is_empty() {
        let erased: Vec<_> = erased.iter().map(|(owner, nominee)| (*owner, nominee, false)).collect();
        database.requeue(&erased, context.run, database.now().await?).await?;
    }
    Ok(attempts)
}

/// `entry` is as the commit left it, and `None` if a purge or an erase came first.
async fn restore_one(
    context: &Context<'_>,
    before: &QueueEntry,
    entry: Option<&QueueEntry>,
) -> Result<Attempt> {
    let Some(entry) = entry else {
        return Ok(Attempt::Ended(PutBack::Failed("a purge or an erase has just taken it".into())));
    };
    let Some(copy) = copy_of(entry) else { return rehearse(context, entry).await };
    context.control.check()?;
    Ok(match context.store.copy_back(&copy, &entry.key, entry.was_public).await? {
        Copied::Whole(original) if original.size == entry.size => Attempt::Ended(PutBack::Restored),
        Copied::Whole(_) | Copied::Changed => Attempt::Ended(PutBack::Failed(format!(
            "something has written to its copy, {copy}; compare it with a backup"
        ))),
        Copied::Taken => rehearse(context, before).await?,
        Copied::Absent => match rehearse(context, before).await? {
            Attempt::Ended(PutBack::Restored) => Attempt::Hopeless(format!(
                "something has removed its copy, {copy}; only a backup can have it"
            )),
            other => other,
        },
        Copied::Throttled => Attempt::Throttled,
        Copied::Failed(why) => {
            Attempt::Ended(PutBack::Failed(format!("{why}; the copy stays, so restore it again then")))
        }
    })
}

/// Judges by a look at the name alone.
async fn rehearse(context: &Context<'_>, entry: &QueueEntry) -> Result<Attempt> {
    let seen = match look_at(context, &entry.key).await? {
        Ok(seen) => seen,
        Err(why) => return Ok(Attempt::Ended(PutBack::Failed(why.to_string()))),
    };
    let has_its_bytes =
        matches!(&seen, InStore::File { size, etag, .. } if *size == entry.size && *etag == entry.etag);
    let has_its_size = matches!(&seen, InStore::File { size, .. } if *size == entry.size);
    let never_left = is_open_or_called_off(entry) && seen != InStore::Absent;
    Ok(match copy_of(entry) {
        _ if has_its_bytes || never_left || Fate::of(entry).is_still(&seen) => {
            Attempt::Ended(PutBack::InPlace)
        }
        Some(_) if seen == InStore::Absent => Attempt::Ended(PutBack::Restored),
        // Someone may have copied it back by hand.
        Some(copy)
            if has_its_size && sha256(context, &copy).await? == sha256(context, &entry.key).await? =>
        {
            Attempt::Ended(PutBack::InPlace)
        }
        Some(copy) => Attempt::Hopeless(format!(
            "a newer file has its name, and was left alone; the old one is at {copy}"
        )),
        None => Attempt::Hopeless("it was gone before it could be copied to the trash".into()),
    })
}

async fn sha256(context: &Context<'_>, key: &ObjectKey) -> Result<Option<Vec<u8>>> {
    let Some((_, body)) = context.store.stream(key).await? else { return Ok(None) };
    let hasher =
        body.try_fold(Sha256::new(), |hasher, bytes| std::future::ready(Ok(hasher.chain_update(bytes))));
    Ok(Some(hasher.await?.finalize().to_vec()))
}

fn is_open_or_called_off(entry: &QueueEntry) -> bool {
    entry.removed_at.is_none() && (entry.kept_at.is_none() || entry.withdrawn)
}

fn copy_of(entry: &QueueEntry) -> Option<ObjectKey> {
    entry.copied_at.and(entry.trash_key())?.try_into().ok()
}

async fn at_once(
    context: &Context<'_>,
    attempts: Vec<impl Future<Output = Result<Attempt>>>,
) -> Result<Vec<Attempt>> {
    futures::stream::iter(attempts).buffered(context.store.copies_at_once()).try_collect().await
}
