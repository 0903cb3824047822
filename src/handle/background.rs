//! A handle's background task, which ends before its database closes.

use std::sync::Arc;

use blobtend_reconciler::Control;
use tokio::sync::Mutex;

/// A handle's one background task.
#[derive(Debug, Default)]
pub(crate) struct Background {
    pub busy: Arc<Mutex<()>>,
    pub control: Control,
}

impl Background {
    /// Lets a run that is under way record what it has done.
    pub async fn stop(&self) {
        self.control.stop();
        drop(self.busy.lock().await);
    }
}
