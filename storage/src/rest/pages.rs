//! Follows a listing from page to page.

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::Error;
use crate::error::Result;

/// A store may send empty pages while it passes over delete markers, a thousand or so for each.
const MAX_EMPTY_PAGES: u32 = 100_000;

/// A page's entries, and the token for the next page unless this is the last.
pub type Page<T, Token> = (Vec<T>, Option<Token>);

/// `fetch` gets no token for the first page. `action` names the listing in an error. A listing that
/// gets nowhere is an error.
pub fn follow<T, Token, Fetch>(
    action: String,
    fetch: impl Fn(Option<Token>) -> Fetch + Send + 'static,
) -> BoxStream<'static, Result<Vec<T>>>
where
    T: Clone + PartialEq + Send + 'static,
    Token: Clone + PartialEq + Send + 'static,
    Fetch: Future<Output = Result<Page<T, Token>>> + Send + 'static,
{
    let step = move |(cursor, mut progress): (Option<Option<Token>>, Progress<T, Token>)| {
        let (fetching, action) = (cursor.map(&fetch), action.clone());
        async move {
            let Some(page) = fetching else { return Ok(None) };
            let (entries, next) = page.await?;
            if let Some(token) = &next {
                progress.check(&entries, token).map_err(|why| Error::failed(action, why))?;
            }
            Ok(Some((entries, (next.map(Some), progress))))
        }
    };
    let progress = Progress { tokens: Cycle::new(), pages: Cycle::new(), empty_in_a_row: 0 };
    futures::stream::try_unfold((Some(None), progress), step).boxed()
}

/// A token is opaque, so a new one proves nothing: the pages must be new too.
struct Progress<T, Token> {
    tokens: Cycle<Token>,
    /// Each by its first and last entry.
    pages: Cycle<(T, T)>,
    empty_in_a_row: u32,
}

impl<T: Clone + PartialEq, Token: Clone + PartialEq> Progress<T, Token> {
    fn check(&mut self, entries: &[T], next: &Token) -> Result<(), String> {
        let ends = entries.first().cloned().zip(entries.last().cloned());
        self.empty_in_a_row = if ends.is_some() { 0 } else { self.empty_in_a_row + 1 };
        if self.tokens.closes_with(next.clone()) || ends.is_some_and(|ends| self.pages.closes_with(ends)) {
            Err("it repeats a page".to_owned())
        } else if self.empty_in_a_row == MAX_EMPTY_PAGES {
            Err(format!("it has sent {MAX_EMPTY_PAGES} empty pages in a row, and says that there are more"))
        } else {
            Ok(())
        }
    }
}

/// Finds a cycle of any length while it remembers one item: the 1st, 2nd, 4th, 8th and so on (Brent).
struct Cycle<T> {
    remembered: Option<T>,
    seen: u64,
}

impl<T: PartialEq> Cycle<T> {
    fn new() -> Self {
        Self { remembered: None, seen: 0 }
    }

    fn closes_with(&mut self, item: T) -> bool {
        let is_repeat = self.remembered.as_ref() == Some(&item);
        self.seen += 1;
        if self.seen.is_power_of_two() {
            self.remembered = Some(item);
        }
        is_repeat
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    /// `page` is given the last token, and 0 at first.
    async fn list(page: fn(u32) -> Page<u32, u32>) -> Result<Vec<u32>, String> {
        let fetch = move |token: Option<u32>| async move { Ok(page(token.unwrap_or(0))) };
        follow("list".into(), fetch).try_concat().await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_listing_that_gets_nowhere_is_an_error() {
        let tokens_in_a_ring = list(|n| (vec![], Some(if n == 40 { 30 } else { n + 1 }))).await;
        let pages_in_a_ring = list(|n| (Vec::from_iter((n % 2 == 0).then_some(n % 14)), Some(n + 1))).await;
        for listing in [tokens_in_a_ring, pages_in_a_ring] {
            assert!(listing.unwrap_err().contains("repeats a page"));
        }
        assert!(list(|n| (vec![], Some(n + 1))).await.unwrap_err().contains("empty pages in a row"));
    }

    #[tokio::test]
    async fn long_runs_of_empty_pages_are_followed() {
        const END: u32 = 2 * MAX_EMPTY_PAGES;
        let page = |n: u32| {
            (Vec::from_iter(n.is_multiple_of(MAX_EMPTY_PAGES).then_some(n)), (n < END).then_some(n + 1))
        };
        assert_eq!(list(page).await.unwrap(), [0, MAX_EMPTY_PAGES, END]);
    }
}
