use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use blobtend_testkit::{Action, Gate, S3};
use object_store::ObjectStoreExt;
use reqwest::Method;
use tokio::task::JoinHandle;

use crate::{client, send};

const PATIENCE: Duration = Duration::from_secs(30);

fn server_that(action: Action) -> S3 {
    let s3 = S3::start();
    s3.put("a", "0123456789");
    s3.intercept(move |_| action.clone());
    s3
}

fn start_delete(s3: &S3) -> JoinHandle<object_store::Result<()>> {
    let store = client(s3);
    tokio::spawn(async move { store.delete(&"a".into()).await })
}

#[tokio::test]
async fn throttling_says_when_to_retry() {
    let s3 = server_that(Action::slow_down(7));
    let response = send(&s3, Method::DELETE, "/bucket/a", "").await;
    assert_eq!(response.status(), 503);
    assert_eq!(response.headers()["retry-after"], "7");
    assert_eq!(s3.keys(), ["a"]);
}

#[tokio::test]
async fn a_connection_drops_before_or_after_the_work() {
    for (action, survivors) in [(Action::DisconnectBefore, 1), (Action::DisconnectAfter, 0)] {
        let s3 = server_that(action);
        assert!(start_delete(&s3).await.unwrap().is_err());
        assert_eq!(s3.keys().len(), survivors);
    }
}

#[tokio::test]
async fn a_cut_body_starts_well_and_fails() {
    let s3 = server_that(Action::CutBody);
    let mut response = send(&s3, Method::GET, "/bucket/a", "").await;
    assert_eq!(response.chunk().await.unwrap().unwrap(), "01234");
    assert!(response.chunk().await.is_err());
}

#[tokio::test]
async fn a_gate_holds_a_request_before_or_after_the_work() {
    let holds: [fn(Gate) -> Action; 2] = [Action::HoldBefore, Action::HoldAfter];
    for (hold, keys_while_held) in holds.into_iter().zip([1, 0]) {
        let gate = Gate::new();
        let s3 = server_that(hold(gate.clone()));
        let delete = start_delete(&s3);
        gate.arrival(PATIENCE).await;
        assert_eq!(s3.keys().len(), keys_while_held);
        assert!(!delete.is_finished());

        gate.open();
        delete.await.unwrap().unwrap();
        assert!(s3.keys().is_empty());
    }
}

#[tokio::test]
async fn dropping_the_server_ends_held_requests() {
    let gate = Gate::new();
    let s3 = server_that(Action::HoldBefore(gate.clone()));
    let delete = start_delete(&s3);
    gate.arrival(PATIENCE).await;
    drop(s3);
    assert!(delete.await.unwrap().is_err());
}

#[test]
fn a_test_without_a_runtime_can_wait_at_a_gate() {
    let gate = Gate::new();
    let s3 = server_that(Action::HoldAfter(gate.clone()));
    let mut socket = TcpStream::connect(s3.endpoint().trim_start_matches("http://")).unwrap();
    write!(socket, "DELETE /bucket/a HTTP/1.1\r\nHost: s3\r\n\r\n").unwrap();
    gate.wait_for_arrival(PATIENCE);
    assert!(s3.keys().is_empty());
}
