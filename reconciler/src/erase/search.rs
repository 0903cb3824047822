//! Looks for what else may be an erased owner's: uploads that were never committed, their legacy
//! object, files that a key pattern gives them, and thumbnails of their images.

use blobtend_domain::{Avatar, Facts, ObjectKey, OwnerId, Prefix, Reason, Time};
use blobtend_projections::Imports;
use blobtend_storage::{Listed, Sorted, Spool};
use futures::TryStreamExt;

use super::receipt::Receipt;
use super::trashed::trashed_thumbnails;
use crate::error::Result;
use crate::judge::{Evidence, Foreign, InLog, Matcher, Rules, Why};
use crate::legacy::TemplateSince;
use crate::observe::{add_protections, ask_the_log, originals_among_recorded};
use crate::plan::Plan;
use crate::run::{Context, Findings, Steer, UnsureFile};

const BATCH: usize = 1_000;

/// An owner as the erase's commit left them.
pub(super) struct Search {
    pub owner: OwnerId,
    pub avatar: Avatar,
    pub facts: Facts,
    pub legacy_key: Option<ObjectKey>,
    /// For a repeat: when the first erase began.
    pub written_by: Option<Time>,
}

/// The files in the places that were searched.
struct Found {
    files: Spool<Listed>,
    /// Of those files and the owner's images that another program wrote.
    matcher: Matcher,
    /// Each copy in the trash: the key that it had, and its own.
    copies: Spool<(String, String)>,
}

impl Search {
    /// Returns what is surely the owner's, and names the first of the files that may be.
    pub async fn run(
        &self,
        context: &Context<'_>,
        mut rules: Rules,
        findings: &mut Findings,
    ) -> Result<(Plan, Vec<UnsureFile>)> {
        let mut found = self.list(context, &mut rules).await?;
        let copies = std::mem::take(&mut found.copies);
        let mut unsure =
            trashed_thumbnails(context, &self.owner, self.adopted_keys().collect(), copies).await?;
        findings.counts.foreign += unsure.len() as u64;
        let mut candidates = self.that_may_be_theirs(context, &rules, found, findings).await?;
        let mut plan = Plan::default();
        while let Some(key) = candidates.next().transpose()? {
            let Some((key, why)) = plan.consider(&rules, key)? else { continue };
            match why {
                Why::Bookkeeping
                | Why::Trash
                | Why::Foreign(Foreign::FolderMarker | Foreign::AnotherDatabase(_)) => {}
                Why::Window { .. } => findings.counts.retained += 1,
                _ => {
                    findings.counts.foreign += 1;
                    if unsure.len() < Receipt::MAX_KEYS {
                        unsure.push(UnsureFile { key: key.name, why: why.to_string() });
                    }
                }
            }
        }
        Ok((plan, unsure))
    }

    /// The owner's images that another program wrote, and so may have made thumbnails of.
    fn adopted_keys(&self) -> impl Iterator<Item = &ObjectKey> {
        let imported = self
            .avatar
            .objects()
            .filter(|(_, object)| object.import.is_some() || object.deleted_for == Some(Reason::Retired));
        imported.map(|(key, _)| key).chain(&self.legacy_key)
    }

    /// Also adds to the rules any other database that it comes across.
    async fn list(&self, context: &Context<'_>, rules: &mut Rules) -> Result<Found> {
        let (store, prefix) = (context.store, context.store.prefix());
        let mut found = Found {
            files: Spool::default(),
            matcher: Matcher::new(prefix.clone()),
            copies: Spool::default(),
        };
        let mut add = |file: Listed| {
            if let Some((_, key)) = prefix.split_trash(&file.name) {
                return found.copies.push((key.to_owned(), file.name));
            }
            rules.neighbours.below.extend(
                Prefix::marked_by(&file.name)
                    .filter(|folder| folder != prefix && folder.as_str().starts_with(prefix.as_str())),
            );
            found.matcher.add_file(&file.name)?;
            found.files.push(file)
        };
        // Only blobtend keeps all of an owner's files in one folder.
        let may_be_anywhere =
            rules.patterns.name_owners() || self.adopted_keys().any(|key| prefix.contains(key));
        let mut folders = Vec::new();
        if may_be_anywhere {
            store.sorted_listing(prefix, |_| {}).await?.try_for_each(|file| add(file?))?;
        } else {
            folders.extend(prefix.folders_of(&self.owner));
        }
        let outside = self.adopted_keys().filter(|key| !prefix.contains(key));
        folders.extend(outside.filter_map(|key| Some(format!("{}/", key.as_str().rsplit_once('/')?.0))));
        folders.sort();
        folders.dedup();
        for folder in folders {
            let mut pages = store.list(&folder);
            while let Some(page) = pages.try_next().await? {
                context.control.check()?;
                page.into_iter().try_for_each(&mut add)?;
            }
        }
        // At the top of the store, where a listing would be of everything.
        if let Some(key) = self.legacy_key.as_ref().filter(|key| !key.as_str().contains('/')) {
            store.head_exactly(key).await?.map(|seen| add(seen.into_listed(key.to_string()))).transpose()?;
        }
        Ok(found)
    }

    /// Leaves out what the log has alive, queued or as another's: the receipt has the owner's, and the rest are others'.
    async fn that_may_be_theirs(
        &self,
        context: &Context<'_>,
        rules: &Rules,
        Found { files, mut matcher, .. }: Found,
        findings: &mut Findings,
    ) -> Result<Sorted<Evidence>> {
        let (database, folders) = (context.database, rules.prefix.folders_of(&self.owner));
        self.adopted_keys().try_for_each(|key| matcher.add_original(key.as_str()))?;
        let (mut files, mut thumbnails) = (files.into_sorted()?, matcher.into_matches()?);
        let TemplateSince(template_since) = database.setting().await?.unwrap_or_default();
        let (mut candidates, mut batch) = (Spool::default(), Vec::new());
        while let Some(file) = files.next().transpose()? {
            let mut key = Evidence::listed(file);
            while let Some((_, original)) = thumbnails.next_if(|(name, _)| *name <= key.name)? {
                key.built_on =
                    Some(original).filter(|original| original.as_str() != key.name).or(key.built_on);
            }
            self.add_retirement(&mut key, rules, template_since);
            // Folders that were listed may lie in one another.
            let is_repeat = files.peek().is_some_and(|next| next.name == key.name);
            if !is_repeat && self.may_own(&key, rules, &folders) {
                batch.push(key);
            }
            if batch.len() >= BATCH || files.peek().is_none() {
                findings.counts.listed += batch.len() as u64;
                ask_the_log(database, &mut batch, context.started_at).await?;
                batch.retain(|key| match key.log {
                    InLog::Unknown | InLog::Deleted { reason: Reason::Unrecorded, .. } => true,
                    InLog::Deleted { .. } => key.owner.as_ref() == Some(&self.owner),
                    _ => false,
                });
                add_protections(database, &mut batch).await?;
                batch.drain(..).try_for_each(|key| candidates.push(key))?;
            }
        }
        with_others_originals(context, rules, candidates).await
    }

    /// If this is the owner's legacy object.
    fn add_retirement(&self, key: &mut Evidence, rules: &Rules, template_since: u64) {
        let Some(legacy) = self.legacy_key.as_ref().filter(|legacy| legacy.as_str() == key.name) else {
            return;
        };
        let modified = key.modified().unwrap_or(Time::MAX_UTC);
        let state = self.avatar.retirement(legacy, modified, rules.retention, template_since, &self.facts);
        (key.owner, key.retirement, key.built_on) = (Some(self.owner.clone()), Some(state), None);
    }

    fn may_own(&self, key: &Evidence, rules: &Rules, their_folders: &[String]) -> bool {
        if rules.is_legacy(&key.name) {
            return key.retirement.is_some();
        }
        key.built_on.is_some()
            || their_folders.iter().any(|folder| key.name.starts_with(folder))
            || rules.owner_named_by(&key.name).as_ref() == Some(&self.owner)
            || key.name.parse().is_ok_and(|name| self.avatar.object(&name).is_some())
    }
}

/// In an adopted prefix, a file may be the thumbnail of someone else's image. It is then kept; and if it
/// lies nearer to that image than to the owner's, it is not theirs at all.
async fn with_others_originals(
    context: &Context<'_>,
    rules: &Rules,
    candidates: Spool<Evidence>,
) -> Result<Sorted<Evidence>> {
    let (database, candidates) = (context.database, candidates.into_sorted()?);
    if candidates.peek().is_none() || database.setting::<Imports>().await?.is_none() {
        return Ok(candidates);
    }
    let (mut matcher, mut keys) = (Matcher::new(rules.prefix.clone()), Spool::default());
    for key in candidates {
        let key = key?;
        if key.log == InLog::Unknown && key.retirement.is_none() {
            matcher.add_file(&key.name)?;
        }
        keys.push(key)?;
    }
    originals_among_recorded(database, &mut matcher).await?;
    let (mut matches, mut judged) = (matcher.into_matches()?, Spool::default());
    for key in keys.into_sorted()? {
        let (mut key, mut is_anothers) = (key?, false);
        let to_own = key.built_on.as_ref().map(|own| shared_folders(&key.name, own));
        while let Some((_, original)) = matches.next_if(|(name, _)| *name == key.name)? {
            is_anothers |= to_own.is_some_and(|to_own| shared_folders(&key.name, &original) > to_own);
            key.built_on = key.built_on.or(Some(original));
        }
        if !is_anothers {
            judged.push(key)?;
        }
    }
    Ok(judged.into_sorted()?)
}

fn shared_folders(name: &str, original: &ObjectKey) -> usize {
    name.split_inclusive('/').zip(original.as_str().split_inclusive('/')).take_while(|(a, b)| a == b).count()
}
