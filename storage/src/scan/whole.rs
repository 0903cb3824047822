//! One listing in any order, sorted here.

use futures::{StreamExt, TryStreamExt};

use super::{Span, Spans};
use crate::error::Result;
use crate::{Listed, Sorted, Spool, Store};

const SPAN: usize = 2_000;

pub(super) async fn scan(store: &Store, on_page: impl Fn(usize)) -> Result<Spans> {
    let (mut pages, mut spool) = (store.list(store.prefix().as_str()), Spool::default());
    while let Some(page) = pages.try_next().await? {
        on_page(page.len());
        page.into_iter().try_for_each(|entry| spool.push(entry))?;
    }
    let (mut sorted, (start, end)) = (spool.into_sorted()?, store.bounds());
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
    while sorted.peek().is_some_and(|next| Some(&next.name) == last.as_ref()) {
        listed.extend(sorted.next().transpose()?);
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
