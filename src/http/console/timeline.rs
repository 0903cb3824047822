//! Events as a person would tell them: one entry for each request, newest first.

use std::collections::{HashMap, HashSet};

use askama::Template;
use blobtend_domain::{Cause, Reason};
use serde::Deserialize;

use super::page::{Frame, Shown, Typed, cut, filled, render};
use super::session::Visitor;
use super::show::{Address, Instant};
use crate::http::extract::Query;
use crate::http::problem::DATABASE;
use crate::{Blobtend, Event, HistoryQuery, Invalid, ObjectKey, Recorded, Result};

pub(super) const PAGE: usize = 60;
/// No index knows actors, so a page of one actor's looks at so many events at most.
const SEARCHED: u64 = 100_000;

pub(super) struct Timeline {
    pub entries: Vec<Entry>,
    /// Where the next page starts, if there is one.
    pub before: Option<u64>,
}

/// One request's events for one owner.
pub(super) struct Entry {
    /// The event that says most about the request.
    pub main: Recorded,
    pub headline: String,
    /// Whether the main event's image can still be shown.
    pub is_stored: bool,
    /// Oldest first.
    pub events: Vec<Recorded>,
}

impl Timeline {
    pub async fn read(blobtend: &Blobtend, query: HistoryQuery, size: usize) -> Result<Self> {
        let query = HistoryQuery { newest_first: true, limit: Some(size + 1), ..query };
        let events = blobtend.search_history(&query).await?;
        let mut requests: Vec<_> = events
            .chunk_by(|a, b| (&a.owner, &a.metadata.request) == (&b.owner, &b.metadata.request))
            .collect();
        // Half a request would be told wrongly, so it is left to the next page unless it fills this one.
        let has_more = events.len() > size;
        requests.truncate(requests.len() - usize::from(has_more && requests.len() > 1));
        let mut entries: Vec<_> =
            requests.into_iter().filter_map(|events| Entry::of(cut(events.to_vec(), size).0)).collect();

        let shown: Vec<_> = entries.iter().map(|entry| (&entry.main.owner, entry.main.event.key())).collect();
        let stored: HashSet<ObjectKey> = blobtend.showable(&shown).await?;
        // A name can have several lives, and the store has only the latest one's image.
        let lives = blobtend.db().events_of(&Vec::from_iter(stored.iter().cloned())).await?;
        let ends = lives.iter().filter(|recorded| matches!(recorded.event, Event::Deleted { .. }));
        let last_end: HashMap<_, _> =
            ends.map(|recorded| (recorded.event.key(), recorded.position)).collect();
        for Entry { main, is_stored, .. } in &mut entries {
            let key = main.event.key();
            *is_stored = stored.contains(key) && last_end.get(key).is_none_or(|end| *end < main.position);
        }
        let oldest = entries.last().and_then(|entry| entry.events.first());
        Ok(Self { before: oldest.map(|event| event.position).filter(|_| has_more), entries })
    }
}

impl Entry {
    fn of(mut events: Vec<Recorded>) -> Option<Self> {
        events.reverse();
        let main = events.iter().max_by_key(|recorded| weight(&recorded.event))?.clone();
        Some(Self { headline: headline(&main.event, &events), main, is_stored: false, events })
    }

    pub fn last_position(&self) -> u64 {
        self.events.last().unwrap_or(&self.main).position
    }
}

fn weight(event: &Event) -> u8 {
    match event {
        Event::Verified(_) => 0,
        Event::Uploaded { .. } => 1,
        Event::Selected { revision, .. } if revision.0 == 0 => 1,
        Event::Superseded { cause: Cause::Replaced, .. } => 2,
        Event::Deleted { .. } => 3,
        Event::Selected { .. } | Event::Superseded { .. } => 4,
    }
}

fn headline(main: &Event, all: &[Recorded]) -> String {
    let count = |name| all.iter().filter(|recorded| recorded.event.name() == name).count();
    let images = match count("Deleted") {
        1 => "1 image".to_owned(),
        many => format!("{many} images"),
    };
    match main {
        Event::Selected { reverted: true, slot, .. }
        | Event::Superseded { cause: Cause::Reverted, slot, .. } => {
            format!("Reverted “{slot}”")
        }
        Event::Selected { imported: true, slot, .. } => format!("Imported the image in “{slot}”"),
        Event::Selected { slot, .. } if count("Uploaded") == 0 => {
            format!("Selected a stored image for “{slot}”")
        }
        Event::Selected { slot, .. } if count("Superseded") == 0 => format!("Set the image in “{slot}”"),
        Event::Selected { slot, .. } | Event::Superseded { cause: Cause::Replaced, slot, .. } => {
            format!("Replaced the image in “{slot}”")
        }
        Event::Superseded { cause: Cause::Erased, .. } => "Erased the owner".to_owned(),
        Event::Superseded { slot, .. } => format!("Cleared “{slot}”"),
        Event::Deleted { reason: Reason::Erased, .. } => format!("Deleted {images} for an erase"),
        Event::Deleted { .. } => format!("Deleted {images} that nothing pointed at"),
        Event::Uploaded { .. } => "Stored an image without selecting it".to_owned(),
        Event::Verified(_) => "Checked an image".to_owned(),
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Filter {
    actor: String,
    since: String,
    until: String,
    before: Option<u64>,
}

#[derive(Template)]
#[template(path = "history.html")]
struct WholeLog {
    frame: Option<Box<Frame>>,
    filter: Filter,
    timeline: Timeline,
}

pub(super) async fn whole_log(visitor: Visitor, Typed(Query(filter)): Typed<Query<Filter>>) -> Shown {
    let Filter { actor, since, until, before } = &filter;
    let query = || {
        let (actor, since, until) = (filled(actor)?, filled(since)?, filled(until)?);
        Ok::<_, Invalid>(HistoryQuery { actor, since, until, before: *before, ..HistoryQuery::default() })
    };
    let timeline =
        visitor.asks(DATABASE, async { read_a_stretch(&visitor.blobtend, query()?).await }).await?;
    Ok(render(&WholeLog { frame: visitor.frame(), filter, timeline }))
}

async fn read_a_stretch(blobtend: &Blobtend, query: HistoryQuery) -> Result<Timeline> {
    let mut after = None;
    if query.actor.is_some() {
        let anyones = HistoryQuery { actor: None, newest_first: true, limit: Some(1), ..query.clone() };
        after = blobtend
            .search_history(&anyones)
            .await?
            .pop()
            .and_then(|last| last.position.checked_sub(SEARCHED));
    }
    let timeline = Timeline::read(blobtend, HistoryQuery { after, ..query }, PAGE).await?;
    Ok(Timeline { before: timeline.before.or(after.map(|edge| edge + 1)), ..timeline })
}
