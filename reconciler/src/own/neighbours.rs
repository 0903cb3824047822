//! Other databases in the folders above and below the prefix.

use blobtend_domain::Prefix;
use blobtend_projections::Database;
use blobtend_storage::Store;
use futures::{StreamExt, TryStreamExt};

use super::legacy_folder::others_marks;
use crate::error::Result;
use crate::judge::Neighbours;

const LISTINGS_AT_ONCE: usize = 16;

/// Looks in each folder above the prefix, and again in those below that were marked last time. Only a
/// listing of the whole prefix finds new ones there.
pub(crate) async fn look_around(database: &Database, store: &Store) -> Result<Neighbours> {
    let known: Neighbours = database.setting().await?.unwrap_or_default();
    let is_below =
        |folder: &Prefix| folder.as_str().starts_with(store.prefix().as_str()) && folder != store.prefix();
    let folders: Vec<_> =
        store.prefix().ancestors().chain(known.below.into_iter().filter(is_below)).collect();
    let look = |folder: Prefix| async move {
        Result::<_>::Ok((!others_marks(database, store, &folder).await?.is_empty()).then_some(folder))
    };
    let marked: Vec<_> =
        futures::stream::iter(folders).map(look).buffered(LISTINGS_AT_ONCE).try_collect().await?;
    let (below, above): (Vec<_>, Vec<_>) = marked.into_iter().flatten().partition(is_below);
    Ok(Neighbours { above: above.into_iter().next(), below: below.into_iter().collect() })
}
