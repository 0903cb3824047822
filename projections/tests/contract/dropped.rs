//! A caller may go away at any point.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use blobtend_domain::Expected;

use crate::commands::*;
use crate::site::Site;

on_both!(a_dropped_command_leaves_no_transaction_open);

/// Drops the work when it has to wait for the `nth` time, unless it finishes first.
async fn drop_at_wait(mut nth: usize, work: impl Future) {
    let mut work = pin!(work);
    poll_fn(|context| {
        nth -= 1;
        if work.as_mut().poll(context).is_ready() || nth == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

async fn a_dropped_command_leaves_no_transaction_open(site: Site) {
    let (database, other) = (site.open().await, site.open().await);
    for round in 0..60 {
        let dropped = upload("ann", &format!("a/{round}"), Expected::Any);
        drop_at_wait(1 + round % 12, database.execute_one(dropped)).await;

        let run = database.insert_run("sweep", "done", &round, None).await.unwrap();
        assert_eq!(other.runs(None, i64::MAX, 1).await.unwrap(), [(run, round)]);
        execute(&database, &[upload("bob", &format!("b/{round}"), Expected::Any)]).await;
    }
    assert_eq!(other.inconsistent_keys(1).await.unwrap(), []);
}
