//! Each way in which a cloud's copy goes wrong. Azure's part is played by the in-memory server.

use std::sync::Arc;
use std::time::Duration;

use blobtend_storage::Copied::{self, Absent, Changed, Taken, Throttled};
use blobtend_storage::Store;
use blobtend_testkit::{Action, Conditions, Gate, Gcs, Op, Planted, Quirks, S3};
use chrono::Utc;

use crate::copies::{FILE, TRASHED, assert_failed, back, round_trip, to_trash, whole};
use crate::site::{Site, key, open_changed, open_custom};
use crate::{azure, custom};

fn s3_with(names: &[&str]) -> S3 {
    let s3 = S3::start();
    s3.fill(names);
    s3
}

fn answer(s3: &S3, op: Op, times: usize, action: Action) {
    let mut actions = std::iter::repeat_n(action, times);
    s3.intercept(move |it| if it.op == op { actions.next().unwrap_or(Action::Pass) } else { Action::Pass });
}

fn late_error(code: &str) -> Action {
    Action::Answer(format!("  \n<Error><Code>{code}</Code><Message>Sorry</Message></Error>"))
}

/// Does something after the looks, and before the store has the copy's request.
async fn racing(s3: &S3, copy: impl Future<Output = Copied>, meanwhile: impl FnOnce()) -> Copied {
    let gate = Gate::new();
    answer(s3, Op::Copy, 1, Action::HoldBefore(gate.clone()));
    let race = async {
        gate.arrival(Duration::from_secs(30)).await;
        meanwhile();
        gate.open();
    };
    tokio::join!(copy, race).0
}

async fn assert_conditions_hold(server: &S3, store: Store) {
    server.fill(&[FILE]);
    assert_eq!(racing(server, to_trash(&store), || server.put(FILE, "newer")).await, Changed);
    assert_eq!(racing(server, to_trash(&store), || server.remove(FILE)).await, Absent);
    assert_eq!(server.keys(), [""; 0]);
    server.fill(&[TRASHED]);
    assert_eq!(racing(server, back(&store, false), || server.put(FILE, "newer")).await, Taken);
    assert_eq!(server.get(FILE).unwrap(), b"newer");
}

#[tokio::test]
async fn a_write_between_the_look_and_the_copy_wins() {
    let (s3, gcs, azure) = (S3::start(), Gcs::start(), S3::start());
    assert_conditions_hold(&s3, s3.open()).await;
    assert_conditions_hold(&gcs, gcs.open()).await;
    assert_conditions_hold(&azure, azure::played_by(&azure)).await;
}

#[tokio::test]
async fn a_change_shows_in_the_copy_where_conditions_are_ignored() {
    let s3 = s3_with(&[FILE]);
    s3.set_quirks(Quirks { copy_conditions: Conditions::Ignored, ..Quirks::default() });
    assert_eq!(racing(&s3, to_trash(&s3.open()), || s3.put(FILE, "a newer image")).await, Changed);
}

#[tokio::test]
async fn a_store_that_rejects_conditions_gets_none_from_then_on() {
    let s3 = s3_with(&[FILE]);
    s3.set_quirks(Quirks { copy_conditions: Conditions::Rejected, ..Quirks::default() });
    let store = s3.open();
    round_trip(&store).await;
    s3.reset_counts();
    round_trip(&store).await;
    assert_eq!((back(&store, false).await, s3.count(Op::Copy)), (Taken, 2));
}

#[tokio::test]
async fn a_refusal_that_is_not_about_a_condition_does_not_end_conditions() {
    let s3 = s3_with(&[TRASHED]);
    let store = s3.open();
    answer(&s3, Op::Copy, usize::MAX, Action::fail(400, "InvalidRequest"));
    assert_failed(back(&store, false).await, "InvalidRequest");
    s3.remove(TRASHED);
    assert_conditions_hold(&s3, store).await;
}

#[tokio::test]
async fn an_error_inside_a_200_is_no_copy_even_over_a_stale_one_of_that_size() {
    let s3 = s3_with(&[FILE]);
    s3.put(TRASHED, "stale");
    let store = s3.open();
    for (action, hint) in
        [(late_error("InternalError"), "InternalError"), (Action::Answer(" ".into()), "does not confirm")]
    {
        answer(&s3, Op::Copy, usize::MAX, action);
        assert_failed(to_trash(&store).await, hint);
    }
    answer(&s3, Op::Copy, 1, late_error("InternalError"));
    whole(to_trash(&store).await);
    assert_eq!(s3.get(TRASHED).unwrap(), b"bytes");
}

#[tokio::test]
async fn a_confirmed_copy_that_is_missing_or_short_is_not_whole() {
    let s3 = s3_with(&[FILE]);
    answer(&s3, Op::Copy, usize::MAX, Action::Answer("<CopyObjectResult></CopyObjectResult>".into()));
    for store in [s3.open(), custom::over(&s3)] {
        s3.remove(TRASHED);
        assert_failed(to_trash(&store).await, "does not have it");
        s3.put(TRASHED, "by");
        assert_failed(to_trash(&store).await, "2 bytes, not 5");
    }
}

#[tokio::test]
async fn a_lost_answer_does_not_make_a_file_stand_in_its_own_way() {
    for fault in [Action::DisconnectAfter, Action::CutBody] {
        let s3 = s3_with(&[TRASHED]);
        answer(&s3, Op::Copy, 1, fault);
        whole(back(&s3.open(), true).await);
        assert!(s3.is_public(FILE));
    }
}

#[tokio::test]
async fn throttling_is_no_fault_of_the_key() {
    let s3 = s3_with(&[FILE]);
    // Longer than any request waits.
    let busy = Action::slow_down(600);
    for (op, action) in [
        (Op::Head, busy.clone()),
        (Op::GetAcl, busy.clone()),
        (Op::Copy, late_error("SlowDown")),
        (Op::Copy, busy),
    ] {
        answer(&s3, op, usize::MAX, action);
        assert_eq!(to_trash(&s3.open()).await, Throttled, "{op:?}");
    }
    assert_eq!(to_trash(&custom::over(&s3)).await, Throttled);
}

#[tokio::test]
async fn a_fault_of_the_whole_store_is_not_the_keys() {
    let s3 = s3_with(&[FILE]);
    for fault in [Action::fail(404, "NoSuchBucket"), Action::fail(400, "ExpiredToken")] {
        s3.intercept(move |_| fault.clone());
        for store in [s3.open(), custom::over(&s3)] {
            assert!(store.copy_to_trash(&key(FILE), &key(TRASHED), None).await.is_err());
        }
    }
}

#[tokio::test]
async fn a_missing_permission_is_named_also_by_a_probe() {
    let s3 = s3_with(&[FILE]);
    let store = s3.open();
    let mut probe = store.probe().unwrap();
    probe.put().await.unwrap();
    for (op, hint) in
        [(Op::Head, "s3:GetObject"), (Op::GetAcl, "s3:GetObjectAcl"), (Op::Copy, "s3:PutObject")]
    {
        answer(&s3, op, usize::MAX, Action::fail(403, "AccessDenied"));
        assert_failed(to_trash(&store).await, hint);
        assert!(probe.copy().await.unwrap_err().to_string().contains(hint));
    }
    s3.remove(FILE);
    s3.fill(&[TRASHED]);
    assert_failed(back(&store, true).await, "s3:PutObjectAcl");
}

#[tokio::test]
async fn a_file_that_cannot_be_copied_says_why() {
    let s3 = S3::start();
    let store = s3.open();
    s3.plant([Planted::new(FILE, (5 << 30) + 1)], Utc::now());
    assert_failed(to_trash(&store).await, "over 5 GiB");
    s3.fill(&[FILE]);
    s3.set_header(FILE, "x-amz-storage-class", "GLACIER");
    assert_failed(to_trash(&store).await, "restore-object");
    s3.set_header(FILE, "x-ms-access-tier", "Archive");
    assert_failed(to_trash(&azure::played_by(&s3)).await, "set-tier");
    answer(&s3, Op::Head, usize::MAX, Action::fail(400, "InvalidRequest"));
    assert_failed(to_trash(&store).await, "customer's key");
    assert_eq!(s3.keys(), [FILE]);
}

#[tokio::test]
async fn the_copy_of_a_thawed_file_is_not_frozen() {
    let s3 = s3_with(&[FILE]);
    s3.set_header(FILE, "x-amz-storage-class", "DEEP_ARCHIVE");
    s3.set_header(FILE, "x-amz-restore", "ongoing-request=\"false\"");
    round_trip(&s3.open()).await;
    assert_eq!(s3.header(FILE, "x-amz-storage-class"), None);
}

#[tokio::test]
async fn a_class_that_cannot_be_asked_for_is_left_out() {
    let s3 = s3_with(&[FILE]);
    s3.set_header(FILE, "x-amz-storage-class", "REMOTE-TIER");
    answer(&s3, Op::Copy, 1, Action::fail(400, "InvalidStorageClass"));
    whole(to_trash(&s3.open()).await);
    assert_eq!(s3.header(TRASHED, "x-amz-storage-class"), None);
}

#[tokio::test]
async fn every_request_of_a_copy_says_that_the_requester_pays() {
    let s3 = s3_with(&[FILE]);
    s3.make_public(FILE);
    s3.intercept(|it| match it.header("x-amz-request-payer") {
        Some("requester") => Action::Pass,
        _ => Action::fail(403, "AccessDenied"),
    });
    let store = open_changed(&s3.url(), s3.env(), &[("AWS_REQUEST_PAYER", "true")]).unwrap();
    assert!(round_trip(&store).await.is_public);
}

#[tokio::test]
async fn an_azure_copy_is_whole_only_once_it_has_succeeded() {
    let server = s3_with(&[FILE]);
    let store = azure::played_by(&server);
    let report = |status, times| {
        let mut statuses = std::iter::repeat_n(Action::AddHeader("x-ms-copy-status", status), times);
        server.intercept(move |it| match (it.op, it.key()) {
            (Op::Head, TRASHED) => statuses.next().unwrap_or(Action::Pass),
            _ => Action::Pass,
        });
    };
    report("pending", 2);
    whole(to_trash(&store).await);
    assert_eq!(server.count(Op::Head), 4);
    report("failed", usize::MAX);
    assert_failed(to_trash(&store).await, "gave up");
    report("pending", usize::MAX);
    assert_failed(to_trash(&store).await, "still pending");
    server.remove(FILE);
    assert_failed(back(&store, false).await, "still writing");
    report("aborted", usize::MAX);
    assert_failed(back(&store, false).await, "not a whole copy");
}

#[tokio::test]
async fn azure_copies_no_name_that_it_could_rewrite_and_shows_no_token() {
    let server = s3_with(&[FILE, "avatars/a."]);
    let store = azure::played_by(&server);
    assert_failed(store.copy_to_trash(&key("avatars/a."), &key(TRASHED), None).await.unwrap(), "another");
    for fault in [Action::fail(403, "CannotVerifyCopySource"), Action::DisconnectBefore] {
        answer(&server, Op::Copy, usize::MAX, fault);
        let shown = format!("{:?}", to_trash(&store).await);
        assert!(shown.starts_with("Failed") && !shown.contains("hunter2"), "{shown}");
    }
    assert_eq!(server.get(TRASHED), None);
}

#[tokio::test]
async fn an_object_store_that_cannot_copy_onto_a_free_name_alone_still_looks_first() {
    let s3 = s3_with(&[FILE]);
    let store = custom::over(&s3);
    round_trip(&store).await;
    s3.put(FILE, "newer");
    assert_eq!(back(&store, false).await, Taken);
}

#[tokio::test]
async fn an_object_store_that_cannot_copy_has_small_files_written_again() {
    let store = open_custom(Arc::new(custom::WithoutCopy::default()));
    store.put(&key(FILE), "bytes".into(), "image/png").await.unwrap();
    round_trip(&store).await;
    let (seen, bytes) = store.read(&key(FILE), 5).await.unwrap().unwrap();
    assert_eq!((seen.content_type.as_deref(), bytes), (Some("image/png"), Some("bytes".into())));
    store.put(&key(FILE), vec![0; 17 << 20].into(), "image/png").await.unwrap();
    assert_failed(to_trash(&store).await, "by hand");
}
