//! Finding an owner, and what their slots show, now or at any time.

use std::collections::HashSet;
use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect};
use serde::Deserialize;

use super::page::{Frame, Shown, Typed, cut, filled, render};
use super::session::{Visitor, read_form};
use super::show::{Address, Amount, Instant, Sentence};
use super::timeline::{self, Timeline};
use crate::http::app::App;
use crate::http::extract::Query;
use crate::http::problem::DATABASE;
use crate::{
    Blobtend, ErrorKind, Event, HistoryQuery, Moment, ObjectKey, OwnerId, Pointer, Receipt, Result, Slot,
};

const SLOTS: usize = 24;
const MATCHES: usize = 30;

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "search.html")]
struct Matches<'a> {
    frame: Option<Box<Frame>>,
    text: &'a str,
    owners: Vec<OwnerId>,
    has_more: bool,
}

/// An owner's whole id, or something that can only be a key, goes straight to its page.
///
/// It is a POST, as a pasted link or token is a credential. Only a key or the start of an id gets
/// into a URL.
pub(super) async fn search(visitor: Visitor, State(app): State<Arc<App>>, request: Request) -> Shown {
    let Search { q } = read_form(&app, request).await?;
    let (text, blobtend) = (q.trim(), &visitor.blobtend);
    let page = match visitor.asks(DATABASE, blobtend.owners_starting_with(text, 1)).await?.first() {
        Some(owner) if owner.as_str() == text => format!("/console/owner?id={}", owner.in_url()),
        None if text.contains('/') => {
            format!("/console/key?name={}", visitor.asks(DATABASE, blobtend.name_in(text)).await?.in_url())
        }
        None => {
            return Ok(render(&Matches {
                frame: visitor.frame(),
                text,
                owners: Vec::new(),
                has_more: false,
            }));
        }
        Some(_) => format!("/console/search?q={}", text.in_url()),
    };
    Ok(Redirect::to(&page).into_response())
}

pub(super) async fn matches(visitor: Visitor, Typed(Query(Search { q })): Typed<Query<Search>>) -> Shown {
    let owners = visitor.asks(DATABASE, visitor.blobtend.owners_starting_with(&q, MATCHES + 1)).await?;
    let (owners, has_more) = cut(owners, MATCHES);
    Ok(render(&Matches { frame: visitor.frame(), text: &q, owners, has_more }))
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    id: OwnerId,
    #[serde(default)]
    at: String,
    /// The last slot, and the oldest position, of the page before.
    after: Option<Slot>,
    before: Option<u64>,
}

#[derive(Template)]
#[template(path = "owner.html")]
struct Owner {
    frame: Option<Box<Frame>>,
    wanted: Wanted,
    /// The error is why the time could not be read.
    state: Result<Slots, String>,
    receipt: Option<Receipt>,
    timeline: Timeline,
}

struct Slots {
    /// `None` for the present.
    read_as: Option<String>,
    slots: Vec<Pointer>,
    has_more: bool,
    stored: HashSet<ObjectKey>,
}

pub(super) async fn show(visitor: Visitor, Typed(Query(wanted)): Typed<Query<Wanted>>) -> Shown {
    let blobtend = &visitor.blobtend;
    let state = async {
        match Slots::read(blobtend, &wanted).await {
            Err(error) if error.kind() == ErrorKind::BadInput => Ok(Err(error.to_string())),
            state => state.map(Ok),
        }
    };
    let query =
        HistoryQuery { owner: Some(wanted.id.clone()), before: wanted.before, ..HistoryQuery::default() };
    let read = async {
        tokio::try_join!(state, Timeline::read(blobtend, query, timeline::PAGE), blobtend.receipt(&wanted.id))
    };
    let (state, timeline, receipt) = visitor.asks(DATABASE, read).await?;
    Ok(render(&Owner { frame: visitor.frame(), wanted, state, receipt, timeline }))
}

impl Slots {
    async fn read(blobtend: &Blobtend, Wanted { id, at, after, .. }: &Wanted) -> Result<Self> {
        let (read_as, mut slots, deleted) = match filled::<Moment>(at)? {
            Some(moment) => blobtend
                .slots_at(id, &moment)
                .await
                .map(|past| (Some(past.read_as), past.slots, past.deleted_since))?,
            None => (None, blobtend.slots(id, after.as_ref(), SLOTS + 1).await?, Default::default()),
        };
        slots.retain(|pointer| Some(&pointer.slot) > after.as_ref());
        let (slots, has_more) = cut(slots, SLOTS);
        // A key that was deleted since may live again, with another image.
        let keys =
            slots.iter().filter_map(|pointer| pointer.key.as_ref()).filter(|key| !deleted.contains_key(*key));
        let keys: Vec<_> = keys.map(|key| (id, key)).collect();
        Ok(Self { read_as, stored: blobtend.showable(&keys).await?, slots, has_more })
    }
}
