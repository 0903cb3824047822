//! Step 2: list the prefix, and put each name beside what the database knows of it.

use std::collections::HashMap;
use std::sync::Arc;

use blobtend_domain::{Grounds, Nominee, ObjectKey, OwnerId};
use blobtend_projections::{Database, KnownPage};
use blobtend_storage::{Landmarks, Listed, Span, Spans, Spool};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::confirm::Suspect;
use crate::decide::Candidate;
use crate::error::Result;
use crate::job::{Job, spawn};
use crate::plan::{A_LINK, ANOTHER_SHAPE, Policy, Verdict};
use crate::report::Label;
use crate::rewritten::when_condemned;
use crate::shapes::Shapes;
use crate::{Counts, Error, Phase};

const SPANS_AT_ONCE: usize = 6;
/// The database finds these in about the time that a distant store takes for a page.
const LANDMARKS_AT_ONCE: usize = 200;

/// The keys that need more work, kept on disk if they are many.
#[derive(Default)]
pub(crate) struct Survey {
    pub candidates: Spool<Candidate>,
    pub suspects: Spool<Suspect>,
    /// The candidates that the log does not know.
    pub unknown: u64,
    /// Each link's name, and whether that is itself a recorded key.
    pub links: Spool<(String, bool)>,
    pub shapes: Shapes,
}

/// The verdicts on some keys.
#[derive(Default)]
struct Judged {
    listed: u64,
    live: u64,
    others: Vec<Case>,
    /// What is left of a span in which the database knows more keys than it returns at once.
    rest: Option<Span>,
}

struct Case {
    name: String,
    owner: Option<OwnerId>,
    /// `None` if it was not listed.
    size: Option<u64>,
    verdict: Verdict,
}

impl Job<'_> {
    pub async fn observe(&mut self, policy: Policy) -> Result<Survey> {
        let policy = Arc::new(policy);
        if self.store.lists_ranges() {
            self.control.begin(Phase::Listing);
            let spans = self.store.scan_ranges(self.landmarks().await);
            match self.survey(spans, &policy).await {
                Err(Error::Store(blobtend_storage::Error::Disordered)) => {
                    tracing::info!("the store does not list in order; listing again as one stream");
                    self.run.counts = Counts::default();
                    self.findings.clear();
                }
                survey => return survey,
            }
        }
        self.control.begin(Phase::Listing);
        let spans = self.store.scan_whole(|listed| self.control.advance(listed)).await?;
        self.control.begin(Phase::Listing);
        self.survey(spans, &policy).await
    }

    /// Whether a recorded key leads through a link. Its bytes may then be listed under another name.
    pub async fn has_linked_keys(&mut self, links: Spool<(String, bool)>) -> Result<bool> {
        for link in links.into_sorted()? {
            let (name, is_recorded) = link?;
            let (after, up_to) = (format!("{name}/"), format!("{name}/{}", char::MAX));
            if is_recorded || !self.database.known_between(&after, &up_to).await?.rows()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// They only make the scan faster. If the database is failing, the first span will say so.
    async fn landmarks(&self) -> impl Stream<Item = Landmarks> + use<> {
        let (database, (after, up_to)) = (self.database.clone(), self.store.bounds());
        let totals = database.totals().await.unwrap_or_default();
        let spacing = Landmarks::spacing_for(totals.live + totals.unselected);
        futures::stream::unfold(Some(after), move |after| {
            let (database, up_to) = (database.clone(), up_to.clone());
            async move {
                let after = after?;
                let find = async move {
                    Ok(database.every_nth_key(&after, &up_to, spacing, LANDMARKS_AT_ONCE).await?)
                };
                let keys = spawn(find).await.ok()?;
                let goes_on_after = keys.get(LANDMARKS_AT_ONCE - 1).cloned();
                Some((Landmarks { keys, spacing }, goes_on_after))
            }
        })
    }

    async fn survey(&mut self, spans: Spans, policy: &Arc<Policy>) -> Result<Survey> {
        let database = self.database;
        let start = |span| spawn(judge(database.clone(), policy.clone(), span));
        let mut judging = spans.err_into().map_ok(start).try_buffer_unordered(SPANS_AT_ONCE).boxed();
        let mut survey = Survey::default();
        while let Some(mut judged) = judging.try_next().await? {
            while let Some(rest) = self.tally(judged, &mut survey)? {
                judged = start(rest).await?;
            }
        }
        Ok(survey)
    }

    fn tally(&mut self, judged: Judged, survey: &mut Survey) -> Result<Option<Span>> {
        self.control.check()?;
        self.control.advance(judged.listed as usize);
        self.run.counts.listed += judged.listed;
        self.run.counts.live += judged.live;
        for Case { name, owner, size, verdict } in judged.others {
            let size = size.unwrap_or_default();
            if verdict == A_LINK {
                survey.links.push((name.clone(), owner.is_some()))?;
            }
            if verdict == ANOTHER_SHAPE {
                survey.shapes.add(self.store.prefix(), &name, size);
            }
            match (verdict, owner) {
                (Verdict::Orphan(grounds), Some(owner)) => {
                    survey.unknown += u64::from(matches!(grounds, Grounds::Unrecorded { .. }));
                    survey.candidates.push(Candidate {
                        owner,
                        nominee: Nominee { key: name.try_into()?, size, grounds },
                    })?;
                }
                (Verdict::Doubtful(doubt), Some(owner)) => {
                    survey.suspects.push(Suspect { key: name.try_into()?, owner, size, doubt })?;
                }
                (Verdict::Retained { until, is_recorded }, owner) => {
                    let why = if is_recorded { "nothing points at it" } else { "the log does not know it" };
                    let reason = || match until {
                        Some(until) => format!("{why}, and it is kept until {}", until.format("%FT%TZ")),
                        None => format!("{why}, and the store gives no date to judge it by"),
                    };
                    self.note(Label::Retained, &name, owner.as_ref(), size, reason)?;
                }
                (Verdict::Foreign(why), owner) => {
                    self.note(Label::Foreign, &name, owner.as_ref(), size, || why.to_owned())?
                }
                (Verdict::Live | Verdict::Orphan(_) | Verdict::Doubtful(_), _) => {}
            }
        }
        Ok(judged.rest)
    }
}

/// Merges a span with the projection's rows for the same range. Both are in byte order.
async fn judge(database: Database, policy: Arc<Policy>, mut span: Span) -> Result<Judged> {
    let page = database.known_between(&span.after, &span.up_to).await?;
    let rows = page.rows()?;
    let mut judged = Judged::default();
    if let Some(last) = rows.get(KnownPage::FULL - 1) {
        let listed =
            span.listed.split_off(span.listed.partition_point(|entry| entry.name.as_str() <= last.key));
        judged.rest = Some(Span { after: last.key.to_owned(), up_to: span.up_to, listed });
    }

    let (mut listing, mut unprojected) = (span.listed.into_iter().peekable(), Vec::new());
    for known in &rows {
        unprojected.extend(std::iter::from_fn(|| listing.next_if(|entry| entry.name.as_str() < known.key)));
        let listed = listing.next_if(|entry| entry.name == known.key);
        judged.listed += u64::from(listed.is_some());
        match policy.known(known, listed.as_ref()) {
            Some(Verdict::Live) => judged.live += 1,
            Some(verdict) => {
                let size = listed.map(|entry| entry.size);
                judged.others.push(Case {
                    name: known.key.to_owned(),
                    owner: Some(known.owner.parse()?),
                    size,
                    verdict,
                });
            }
            None => {}
        }
    }
    unprojected.extend(listing);
    judge_by_the_log(&database, &policy, unprojected, &mut judged).await?;
    exempt(&database, &policy, &mut judged.others).await?;
    Ok(judged)
}

/// The projection has no row for a key that is deleted, and could have lost one that is not.
async fn judge_by_the_log(
    database: &Database,
    policy: &Policy,
    listing: Vec<Listed>,
    judged: &mut Judged,
) -> Result<()> {
    let keys: Vec<ObjectKey> = listing.iter().filter_map(|entry| entry.name.parse().ok()).collect();
    let last_events = database.last_events(&keys.iter().collect::<Vec<_>>()).await?;
    let condemned = when_condemned(database, &last_events).await?;
    let logged: HashMap<_, _> = last_events.iter().map(|last| (last.event.key().as_str(), last)).collect();
    for entry in listing {
        let found = match logged.get(entry.name.as_str()) {
            Some(last) => {
                let condemned_at = condemned.get(last.event.key()).copied();
                Some((Some(last.owner.clone()), policy.unprojected(&entry, condemned_at)))
            }
            None => policy.unknown(&entry),
        };
        if let Some((owner, verdict)) = found {
            judged.listed += 1;
            judged.others.push(Case { name: entry.name, owner, size: Some(entry.size), verdict });
        }
    }
    Ok(())
}

async fn exempt(database: &Database, policy: &Policy, cases: &mut Vec<Case>) -> Result<()> {
    let is_unused = |case: &Case| case.verdict.is_unused();
    let keys: Vec<_> =
        cases.iter().filter(|case| is_unused(case)).filter_map(|case| case.name.parse().ok()).collect();
    let protected = database.protected_among(&keys).await?;
    cases.retain_mut(|case| {
        match policy.exemption(&case.name, protected.contains(&case.name)).filter(|_| is_unused(case)) {
            Some(verdict) => {
                case.verdict = verdict;
                case.size.is_some()
            }
            None => true,
        }
    });
    Ok(())
}
