//! Puts every key of a listing before the judge.

use std::collections::BTreeSet;

use blobtend_domain::{ObjectKey, Prefix};
use blobtend_projections::Database;
use blobtend_storage::Spool;

use crate::error::{Error, Result};
use crate::judge::{Backlog, Evidence, Foreign, InLog, Matcher, Rules, Ruling, Why, judge};
use crate::observe::{Doubt, DueKeys, Listing, Suspect, look_at_all, originals_among_recorded, queued};
use crate::plan::Plan;
use crate::run::{Context, Findings, Label, Shapes, Steer};

/// What a listing has settled, and what it has left for later steps.
pub(super) struct Survey {
    pub plan: Plan,
    pub suspects: Spool<Suspect>,
    pub undecided: Undecided,
    /// Each link's name, and whether that is itself a recorded key.
    pub links: Spool<(String, bool)>,
    pub shapes: Shapes,
    pub trash: Spool<String>,
    /// Folders with another database's marks.
    marked: BTreeSet<Prefix>,
}

/// Old files that the log cannot account for.
pub(super) struct Undecided {
    keys: Spool<Evidence>,
    count: u64,
    matcher: Matcher,
    /// The log need not know these, and their thumbnails are in use too.
    legacy_objects: Spool<String>,
}

/// Lists the prefix. If it finds other databases there, it adds them to the rules and starts again.
pub(super) async fn survey(
    context: &Context<'_>,
    rules: &mut Rules,
    findings: &mut Findings,
) -> Result<Survey> {
    let mut is_ordered = context.store.lists_ranges();
    loop {
        findings.forget_keys();
        let listing = match is_ordered {
            true => Listing::in_ranges(context, rules).await,
            false => Listing::as_one_stream(context, rules).await?,
        };
        match Survey::of(listing, context, rules, findings).await {
            Err(Error::Store(blobtend_storage::Error::Disordered)) if is_ordered => {
                tracing::info!("the store does not list in order; listing again as one stream");
                is_ordered = false;
            }
            Ok(survey) if !survey.marked.is_empty() => rules.neighbours.below.extend(survey.marked),
            survey => return survey,
        }
    }
}

impl Survey {
    async fn of(
        mut listing: Listing,
        context: &Context<'_>,
        rules: &Rules,
        findings: &mut Findings,
    ) -> Result<Self> {
        let (plan, suspects, links, shapes, trash, marked) = Default::default();
        let mut survey =
            Self { plan, suspects, undecided: Undecided::new(rules), links, shapes, trash, marked };
        while let Some(piece) = listing.next().await? {
            context.control.check()?;
            context.control.advance(piece.listed as usize);
            findings.counts.listed += piece.listed;
            findings.counts.live += piece.live;
            piece.suspects.into_iter().try_for_each(|suspect| survey.suspects.push(suspect))?;
            piece.trash.into_iter().try_for_each(|name| survey.trash.push(name))?;
            for key in piece.others {
                if let Some((key, why)) = survey.plan.consider(rules, key)? {
                    survey.keep(rules, key, why, findings)?;
                }
            }
        }
        Ok(survey)
    }

    fn keep(&mut self, rules: &Rules, key: Evidence, why: Why, findings: &mut Findings) -> Result<()> {
        let is_new =
            |folder: &Prefix| *folder != rules.prefix && rules.neighbours.holding(&key.name).is_none();
        self.marked.extend(Prefix::marked_by(&key.name).filter(is_new));
        match (&why, &key.owner) {
            (Why::Undecided, _) => return self.undecided.push(key),
            (Why::Disputed, Some(owner)) => {
                let (owner, size) = (owner.clone(), key.size());
                return Ok(self.suspects.push(Suspect {
                    key: key.name.try_into()?,
                    owner,
                    size,
                    doubt: Doubt::Disputed,
                })?);
            }
            (Why::Bookkeeping, _) => findings.counts.listed -= 1,
            (Why::Foreign(Foreign::Link), _) => {
                self.links.push((key.name.clone(), key.log != InLog::Unknown))?
            }
            (Why::Foreign(Foreign::AnotherShape), _) => self.shapes.add(&rules.prefix, &key.name, key.size()),
            (Why::Foreign(Foreign::Legacy), _) => self.undecided.legacy_objects.push(key.name.clone())?,
            _ => {}
        }
        findings.keep(&key, why)
    }
}

impl Undecided {
    fn new(rules: &Rules) -> Self {
        let (keys, legacy_objects) = Default::default();
        Self { keys, count: 0, matcher: Matcher::new(rules.prefix.clone()), legacy_objects }
    }

    fn push(&mut self, key: Evidence) -> Result<()> {
        self.count += 1;
        self.matcher.add_file(&key.name)?;
        Ok(self.keys.push(key)?)
    }

    /// Finds those that are built on a key in use, and counts the rest.
    pub(super) async fn match_with_originals(mut self, database: &Database) -> Result<Matched> {
        if self.count > 0 {
            originals_among_recorded(database, &mut self.matcher).await?;
            self.legacy_objects.into_sorted()?.try_for_each(|name| self.matcher.add_original(&name?))?;
        }
        let (mut matches, mut derived, mut unknown) =
            (self.matcher.into_matches()?, Spool::default(), self.count);
        while let Some((name, original)) = matches.next().transpose()? {
            if matches.peek().is_none_or(|(next, _)| *next != name) {
                unknown = unknown.saturating_sub(1);
                derived.push((name, original))?;
            }
        }
        Ok(Matched { keys: self.keys, derived, unknown })
    }
}

/// Undecided files, with the originals of those that have one.
pub(super) struct Matched {
    keys: Spool<Evidence>,
    derived: Spool<(String, ObjectKey)>,
    unknown: u64,
}

/// Judges the undecided files again, now that all the evidence is in.
pub(super) fn judge_backlog(
    matched: Matched,
    rules: &Rules,
    backlog: Backlog,
    plan: &mut Plan,
    findings: &mut Findings,
) -> Result<()> {
    let rules = Rules { backlog: Some(Backlog { unknown: matched.unknown, ..backlog }), ..rules.clone() };
    let mut derived = matched.derived.into_sorted()?;
    for key in matched.keys.into_sorted()? {
        let mut key = key?;
        key.built_on = derived.next_if(|(name, _)| *name == key.name)?.map(|(_, original)| original);
        plan.add(&rules, key, findings)?;
    }
    Ok(())
}

/// Whether a recorded key leads through a link. Its bytes may then be listed under another name.
pub(super) async fn has_linked_keys(database: &Database, links: Spool<(String, bool)>) -> Result<bool> {
    for link in links.into_sorted()? {
        let (name, is_recorded) = link?;
        let (after, up_to) = (format!("{name}/"), format!("{name}/{}", char::MAX));
        if is_recorded || !database.known_between(&after, &up_to).await?.rows()?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The unused keys that lie where the database kept its images before it moved.
pub(super) async fn judge_former_prefixes(
    context: &Context<'_>,
    rules: &Rules,
    plan: &mut Plan,
    findings: &mut Findings,
) -> Result<()> {
    let mut due = DueKeys::outside_the_prefix(context.database, rules);
    while let Some(mut page) = due.next().await? {
        page.retain(|key| rules.has_left(&key.name));
        let keys = page.iter().map(|key| key.name.parse()).collect::<Result<Vec<ObjectKey>, _>>()?;
        let looks = look_at_all(context, &keys.iter().collect::<Vec<_>>()).await?;
        for (mut key, seen) in page.into_iter().zip(looks) {
            key.store = seen.unwrap_or(key.store);
            plan.add(rules, key, findings)?;
        }
    }
    Ok(())
}

/// Reports the queued keys that a real run would remove and that its listing does not show.
pub(crate) async fn name_the_queue(
    database: &Database,
    rules: &Rules,
    is_unlisted: impl Fn(&ObjectKey) -> bool,
    findings: &mut Findings,
) -> Result<()> {
    let name = |key: Evidence, size| match judge(rules, &key) {
        ruling @ Ruling::Go(_) => findings.note(Label::Orphan, &key.name, key.owner.as_ref(), size, ruling),
        Ruling::Keep(why) => findings.keep(&key, why),
    };
    queued(database, is_unlisted, name).await
}
