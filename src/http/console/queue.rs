//! The removal queue, which an admin can have tried again.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect};
use serde::Deserialize;

use super::page::{Frame, Shown, Typed, cut, render};
use super::session::{Visitor, read_form};
use super::show::{Address, Amount, Instant};
use crate::http::app::App;
use crate::http::extract::Query;
use crate::http::problem::{Code, DATABASE};
use crate::{ObjectKey, QueueEntry};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct Wanted {
    after: Option<ObjectKey>,
    retried: Option<u64>,
}

#[derive(Template)]
#[template(path = "queue.html")]
struct Queue {
    frame: Option<Box<Frame>>,
    may_retry: bool,
    retried: Option<u64>,
    entries: Vec<QueueEntry>,
    is_first_page: bool,
    has_more: bool,
}

pub(super) async fn list(
    visitor: Visitor,
    Typed(Query(Wanted { after, retried })): Typed<Query<Wanted>>,
) -> Shown {
    let (entries, has_more) =
        cut(visitor.asks(DATABASE, visitor.blobtend.queue(after.as_ref(), PAGE + 1)).await?, PAGE);
    Ok(render(&Queue {
        frame: visitor.frame(),
        may_retry: visitor.is_admin(),
        retried,
        entries,
        is_first_page: after.is_none(),
        has_more,
    }))
}

#[derive(Deserialize)]
struct Retry {
    form_key: String,
    /// Without it, every failed removal.
    key: Option<ObjectKey>,
}

pub(super) async fn retry(visitor: Visitor, State(app): State<Arc<App>>, request: Request) -> Shown {
    let Retry { form_key, key } = read_form(&app, request).await?;
    visitor.check_form_key(&form_key)?;
    if !visitor.is_admin() {
        return Err(visitor.fails(Code::Forbidden.because("only an admin can retry a removal")));
    }
    let retried = visitor.asks(DATABASE, visitor.blobtend.retry_removals(key.as_ref())).await?;
    Ok(Redirect::to(&format!("/console/queue?retried={retried}")).into_response())
}
