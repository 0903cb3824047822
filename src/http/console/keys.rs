//! One key: its life, its verdict, and its image.

use askama::Template;
use axum::http::HeaderMap;
use serde::Deserialize;

use super::page::{Frame, Shown, Typed, render};
use super::session::Visitor;
use super::show::{Address, Amount, Instant};
use crate::http::extract::Query;
use crate::http::images::{self, REVALIDATE};
use crate::http::problem::{DATABASE, STORE, within};
use crate::{Explanation, ObjectKey, OwnerId, Verdict};

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

#[derive(Template)]
#[template(path = "key.html")]
struct Key {
    frame: Option<Box<Frame>>,
    it: Explanation,
    is_stored: bool,
}

pub(super) async fn show(visitor: Visitor, Typed(Query(Named { name })): Typed<Query<Named>>) -> Shown {
    let it = visitor.asks(STORE, visitor.blobtend.explain(&name)).await?;
    let recorded = Vec::from_iter(it.events.last().map(|last| (&last.owner, last.event.key())));
    let is_stored = !visitor.asks(DATABASE, visitor.blobtend.showable(&recorded)).await?.is_empty();
    Ok(render(&Key { frame: visitor.frame(), it, is_stored }))
}

impl Key {
    fn tone(&self) -> &'static str {
        match self.it.verdict {
            Verdict::Live => "good",
            Verdict::Missing | Verdict::Changed => "bad",
            Verdict::Orphan | Verdict::Held | Verdict::Deleted | Verdict::Trashed | Verdict::Hidden => "warn",
            _ => "plain",
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Image {
    owner: OwnerId,
    /// Without it, the owner's default image, which may be a legacy one.
    key: Option<ObjectKey>,
}

pub(super) async fn image(
    visitor: Visitor,
    Typed(Query(Image { owner, key })): Typed<Query<Image>>,
    headers: HeaderMap,
) -> Shown {
    let blobtend = &visitor.blobtend;
    let download = async {
        match key {
            Some(key) => blobtend.stream_key(&owner, &key).await,
            None => blobtend.stream(&blobtend.avatar(&owner).pointer().await?).await,
        }
    };
    let download = within(STORE, download).await.map_err(images::blame_the_store);
    Ok(images::send(&headers, download.map_err(|problem| visitor.fails(problem))?, REVALIDATE))
}
