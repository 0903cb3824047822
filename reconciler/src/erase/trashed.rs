//! Finds what the trash may hold of an erased owner's, although it was deleted as nobody's.

use blobtend_domain::{Event, ObjectKey, OwnerId};
use blobtend_storage::Spool;

use super::receipt::Receipt;
use crate::error::Result;
use crate::judge::is_built_on;
use crate::run::{Context, UnsureFile};

/// The copies of unknown files that are named after one of the owner's images, and lay beside or below it.
pub(super) async fn trashed_thumbnails(
    context: &Context<'_>,
    owner: &OwnerId,
    originals: Vec<&ObjectKey>,
    copies: Spool<(String, String)>,
) -> Result<Vec<UnsureFile>> {
    let mut unsure = Vec::new();
    for copy in copies.into_sorted()? {
        let (name, trash_key) = copy?;
        let fits = |original: &&&ObjectKey| {
            let folder = original.as_str().rsplit_once('/').map_or("", |(folder, _)| folder);
            name.starts_with(folder) && is_built_on(context.store.prefix(), &name, original)
        };
        let (Some(original), Ok(key)) = (originals.iter().find(fits), name.parse::<ObjectKey>()) else {
            continue;
        };
        let last = context.database.last_events(&[&key]).await?.pop();
        let is_accounted_for = last.is_some_and(|last| {
            last.owner == *owner || !matches!(last.event, Event::Deleted { recorded: false, .. })
        });
        if !is_accounted_for && unsure.len() < Receipt::MAX_KEYS {
            let why =
                format!("it is a copy in the trash of a file whose name is built on that of {original}");
            unsure.push(UnsureFile { key: trash_key, why });
        }
    }
    Ok(unsure)
}
