//! Follows a listing from page to page.

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::Error;
use crate::error::Result;

/// A page's entries, and the token for the next page unless this is the last.
pub type Page<T, Token> = (Vec<T>, Option<Token>);

/// `fetch` gets no token for the first page. `action` names the listing in an error.
pub fn follow<T, Token, Fetch>(
    action: String,
    fetch: impl Fn(Option<Token>) -> Fetch + Send + 'static,
) -> BoxStream<'static, Result<Vec<T>>>
where
    T: Send + 'static,
    Token: Clone + PartialEq + Send + 'static,
    Fetch: Future<Output = Result<Page<T, Token>>> + Send + 'static,
{
    let step = move |cursor: Option<Option<Token>>| {
        let (fetching, action) = (cursor.map(|token| (fetch(token.clone()), token)), action.clone());
        async move {
            let Some((page, token)) = fetching else { return Ok(None) };
            let (entries, next) = page.await?;
            if next.is_some() && next == token {
                return Err(Error::failed(action, "it repeats a page"));
            }
            Ok(Some((entries, next.map(Some))))
        }
    };
    futures::stream::try_unfold(Some(None), step).boxed()
}
