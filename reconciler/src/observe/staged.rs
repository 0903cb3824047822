//! What direct uploads left in the store. Those bytes are as they were sent, location and all, so
//! they do not wait for a full listing.

use blobtend_domain::UploadId;
use blobtend_projections::ExpiredUpload;
use futures::{StreamExt, TryStreamExt};

use super::log::ask_the_log;
use crate::error::Result;
use crate::judge::{Evidence, InStore};
use crate::run::{Context, Steer};

/// Any more wait for the next sweep.
const UPLOADS_IN_A_RUN: usize = 10_000;
const HEADS_AT_ONCE: usize = 32;

/// The uploads that have expired, and the objects that they staged.
pub(crate) async fn expired_uploads(context: &Context<'_>) -> Result<(Vec<UploadId>, Vec<Evidence>)> {
    let Context { database, store, control, .. } = *context;
    let expired = database.expired_uploads(context.now(), UPLOADS_IN_A_RUN).await?;
    let ids = expired.iter().map(|upload| upload.id).collect();
    let look = |ExpiredUpload { id, owner, started_at }| async move {
        control.check()?;
        let key = store.prefix().staging_key(&owner, id)?;
        // However late it was written, nothing can complete it any more.
        let seen = store.head(&key).await?;
        let staged =
            seen.map(|seen| InStore::File { size: seen.size, modified: Some(started_at), etag: seen.etag });
        Result::<_>::Ok(staged.map(|staged| Evidence::new(key.to_string(), staged)))
    };
    let looks = futures::stream::iter(expired).map(look).buffer_unordered(HEADS_AT_ONCE).boxed();
    let mut staged: Vec<_> = looks.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    ask_the_log(database, &mut staged, context.started_at).await?;
    Ok((ids, staged))
}
