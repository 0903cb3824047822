//! Other databases in the folders above and below the prefix.

use std::collections::BTreeSet;

use blobtend_domain::{ObjectKey, Prefix};
use blobtend_projections::Database;
use blobtend_storage::Store;
use futures::{StreamExt, TryStreamExt};

use super::legacy_folder::others_marks;
use crate::error::Result;
use crate::judge::Neighbours;

const LISTINGS_AT_ONCE: usize = 32;
/// Where each owner has a folder, a look into all would double the requests of a run.
const MOST_FOLDERS: usize = 64;

/// Looks in each folder above the prefix, and again in those below that were marked last time. Only a
/// listing of the whole prefix finds new ones there.
pub(crate) async fn look_around(database: &Database, store: &Store) -> Result<Neighbours> {
    let known: Neighbours = database.setting().await?.unwrap_or_default();
    let is_below =
        |folder: &Prefix| folder.as_str().starts_with(store.prefix().as_str()) && folder != store.prefix();
    let folders: Vec<_> =
        store.prefix().ancestors().chain(known.below.into_iter().filter(is_below)).collect();
    let (below, above): (Vec<_>, Vec<_>) =
        marked(database, store, folders).await?.into_iter().partition(is_below);
    Ok(Neighbours { above: above.into_iter().next(), below: below.into_iter().collect() })
}

/// The marked folders between the prefix and these keys, looking into the nearest to the prefix first.
/// A database may have settled there since the last listing.
pub(crate) async fn marked_above(
    database: &Database,
    store: &Store,
    keys: impl Iterator<Item = &ObjectKey>,
) -> Result<Vec<Prefix>> {
    let (top, mut folders) = (store.prefix().as_str().len(), BTreeSet::new());
    for key in keys.filter(|key| store.prefix().contains(key)).map(ObjectKey::as_str) {
        let ends = key.match_indices('/').map(|(slash, _)| slash + 1).filter(|end| *end > top);
        folders.extend(ends.map(|end| &key[..end]).enumerate());
    }
    let folders =
        folders.into_iter().filter_map(|(_, folder)| folder.parse().ok()).take(MOST_FOLDERS).collect();
    marked(database, store, folders).await
}

async fn marked(database: &Database, store: &Store, folders: Vec<Prefix>) -> Result<Vec<Prefix>> {
    let look = |folder: Prefix| async move {
        Result::<_>::Ok((!others_marks(database, store, &folder).await?.is_empty()).then_some(folder))
    };
    let looks: Vec<_> =
        futures::stream::iter(folders).map(look).buffered(LISTINGS_AT_ONCE).try_collect().await?;
    Ok(looks.into_iter().flatten().collect())
}
