//! Asks the store about single keys.

use blobtend_domain::ObjectKey;
use futures::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::judge::InStore;
use crate::run::{Context, Steer};

/// An error that is one key's alone, as the store still answers for its marks.
pub(crate) type Look = Result<InStore, blobtend_storage::Error>;

pub(crate) async fn look_at(context: &Context<'_>, key: &ObjectKey) -> Result<Look> {
    context.control.check()?;
    let seen = context.store.look(key).await;
    if seen.is_err() {
        context.store.bookkeeping().await?;
    }
    Ok(seen.map(InStore::from))
}

pub(crate) async fn look_at_all(context: &Context<'_>, keys: &[&ObjectKey]) -> Result<Vec<Look>> {
    let looks: Vec<_> = keys.iter().map(|key| look_at(context, key)).collect();
    futures::stream::iter(looks).buffered(context.store.copies_at_once()).try_collect().await
}
