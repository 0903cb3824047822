//! One listing in any order, sorted here.

use futures::StreamExt;

use super::{Span, Spans, sort};
use crate::error::Result;
use crate::{Listed, Sorted, Store};

const SPAN: usize = 2_000;

pub(super) async fn scan(store: &Store, on_page: impl Fn(usize)) -> Result<Spans> {
    let mut sorted = sort(store.list(store.prefix().as_str()), on_page).await?;
    let (start, end) = store.bounds();
    let mut after = Some(start);
    let spans = std::iter::from_fn(move || {
        let span = next_span(&mut sorted, after.take()?, &end);
        after = span.as_ref().ok().map(|span| span.up_to.clone()).filter(|up_to| *up_to != end);
        Some(span)
    });
    Ok(futures::stream::iter(spans).boxed())
}

fn next_span(sorted: &mut Sorted<Listed>, after: String, end: &str) -> Result<Span> {
    let mut listed = sorted.next_batch(SPAN)?;
    let last = listed.last().map(|entry| entry.name.clone());
    while let Some(repeat) = sorted.next_if(|next| Some(&next.name) == last.as_ref())? {
        listed.push(repeat);
    }
    // A listing without an order can repeat a name. The newest entry stays, so that nothing goes early.
    listed.dedup_by(|repeat, kept| {
        let is_repeat = repeat.name == kept.name;
        if is_repeat && repeat.modified > kept.modified {
            std::mem::swap(repeat, kept);
        }
        is_repeat
    });
    let up_to = last.filter(|_| sorted.peek().is_some()).unwrap_or_else(|| end.to_owned());
    Ok(Span { after, up_to, listed })
}
