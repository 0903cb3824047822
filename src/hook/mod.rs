//! The cache hook, on a handle's database: setting it, and delivering to it.

use std::time::Duration;

use blobtend_reconciler::{Control, Courier, Delivered, HookPaused, HookSecret, HookUrl, Steer};
use tokio::time::sleep;

use crate::{Blobtend, LeaseTime, Result};

/// Between looks at the setting, the lease, and the owners who are due again.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// While the hook is down, the pause between rounds doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Blobtend {
    /// Sets the hook for every process on this database, and returns its signing secret.
    ///
    /// A first hook hears of changes from now on, and a new URL takes over the old one's backlog
    /// and secret. `None` forgets both, and lets go of any bytes that waited for the hook.
    pub async fn set_cache_hook(&self, url: Option<HookUrl>) -> Result<Option<HookSecret>> {
        let secret = match url {
            Some(url) => Some(HookSecret(self.db().set_hook(url.expose(), &url.to_string()).await?)),
            None => self.db().unset_hook().await.map(|()| None)?,
        };
        self.db().unset::<HookPaused>().await?;
        Ok(secret)
    }

    /// Sends the hook what it has yet to accept, as [`sweep`](Self::sweep) does at its end.
    /// `None` if no hook is set, or another process is delivering.
    pub async fn deliver_to_cache_hook(&self, control: &Control) -> Result<Option<Delivered>> {
        Ok(Courier::take_a_turn(self.db(), self.store().await.ok(), control).await?)
    }

    /// Delivers as changes are committed, whenever it is this process's turn.
    pub(crate) async fn keep_delivering(self, lease: LeaseTime, control: Control) {
        let mut is_cut_off = false;
        loop {
            let work = |courier| control.supervise(self.follow(courier, &control));
            let turn = Courier::in_turn(self.db(), self.store().await.ok(), lease.duration(), work).await;
            if control.check().is_err() {
                return;
            }
            if let (Err(error), false) = (&turn, std::mem::replace(&mut is_cut_off, turn.is_err())) {
                tracing::error!(%error, "the cache hook waits for the database");
            }
            if tokio::time::timeout(LOOK_EVERY, control.stopped()).await.is_ok() {
                return;
            }
        }
    }

    /// Until the hook is unset or set anew. Side by side, so that no retry delays a new message.
    async fn follow(&self, courier: Courier, control: &Control) -> Result<(), blobtend_reconciler::Error> {
        let news = async {
            let mut pause = Pause::default();
            while let Some(cursor) = courier.cursor().await? {
                let events = tokio::select! {
                    () = control.stopped() => break,
                    events = self.events_after(cursor, 1, LOOK_EVERY) => events,
                };
                // The feed only wakes us. After its error, the courier's own read says what is wrong.
                if events.is_err() {
                    sleep(LOOK_EVERY).await;
                }
                if !events.is_ok_and(|events| events.is_empty()) && courier.cursor().await? == Some(cursor) {
                    pause.after(&courier.advance(cursor, control).await?).await;
                }
            }
            Ok(())
        };
        let retries = async {
            let mut pause = Pause::default();
            while control.check().is_ok() {
                let delivered = courier.retry(true, control).await?;
                pause.after(&delivered).await;
                if delivered.accepted == 0 {
                    sleep(LOOK_EVERY).await;
                }
            }
            // A page that is under way may still record what it has done.
            std::future::pending().await
        };
        let change = async {
            while courier.cursor().await?.is_some() {
                sleep(LOOK_EVERY).await;
            }
            Ok(())
        };
        tokio::select! {
            result = news => result,
            result = retries => result,
            result = change => result,
        }
    }
}

/// Spares a hook that is down.
#[derive(Default)]
struct Pause(Duration);

impl Pause {
    async fn after(&mut self, delivered: &Delivered) {
        if let Some(error) = &delivered.last_error {
            tracing::warn!(failed = delivered.failed, error, "the cache hook is failing");
        }
        if let Some(why) = &delivered.withheld {
            tracing::warn!("{why}");
        }
        self.0 =
            if delivered.gave_up { (self.0 * 2).clamp(LOOK_EVERY, LONGEST_PAUSE) } else { Duration::ZERO };
        sleep(self.0).await;
    }
}
