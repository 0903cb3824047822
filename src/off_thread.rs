use crate::{Error, Result};

/// Runs work that blocks, or is long, off the async threads.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|why| Error::io("finish the work", why.into()))?
}
