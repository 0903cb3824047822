//! A scan's spans cover the prefix exactly once.

use blobtend_storage::{Error, Landmarks, Span, Spans};
use blobtend_testkit::{Op, Order, Planted, Quirks, S3};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::site::Site;

fn name() -> impl Strategy<Value = String> {
    "[ab0-3/ %+&é😀-]{1,4}".prop_map(|name| format!("avatars/{name}"))
}

fn bucket(names: impl IntoIterator<Item = String>, quirks: Quirks) -> S3 {
    let s3 = S3::start();
    s3.plant(names.into_iter().map(|name| Planted::new(name, 1)), chrono::Utc::now());
    s3.set_quirks(quirks);
    s3
}

async fn assert_covers(s3: &S3, spans: Spans) {
    let mut spans: Vec<Span> = spans.try_collect().await.unwrap();
    spans.sort_by(|a, b| (&a.after, &a.up_to).cmp(&(&b.after, &b.up_to)));
    let ((mut reached, end), mut names) = (s3.open().bounds(), Vec::new());
    for Span { after, up_to, listed } in spans {
        assert_eq!(after, reached);
        assert!(listed.iter().all(|entry| after < entry.name && entry.name <= up_to));
        names.extend(listed.into_iter().map(|entry| entry.name));
        reached = up_to;
    }
    assert_eq!(reached, end);
    assert_eq!(names, Vec::from_iter(s3.keys().into_iter().filter(|name| name.starts_with("avatars/"))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ranges_cover_any_keys_whatever_the_landmarks(
        names in btree_set(name(), 0..150),
        mut keys in vec(prop_oneof![9 => name(), 1 => "[a-c]{0,2}"], 0..60),
        (are_sorted, spacing) in (any::<bool>(), 0..20_u64),
        (page, empty_page_every) in (1..12_usize, proptest::option::of(2..5_usize)),
    ) {
        if are_sorted {
            keys.sort();
        }
        let neighbours = ["avatars", "avatars-old/a", "avatars0"].map(String::from);
        let quirks = Quirks { max_page_size: Some(page), empty_page_every, ..Quirks::default() };
        let s3 = bucket(names.into_iter().chain(neighbours), quirks);
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let parts = Vec::from_iter(keys.chunks(7).map(|keys| Landmarks { keys: keys.to_vec(), spacing }));
            let late = |part| tokio::time::sleep(std::time::Duration::from_millis(1)).map(|()| part);
            assert_covers(&s3, s3.open().scan_ranges(stream::iter(parts).then(late))).await;
        });
    }
}

#[tokio::test]
async fn a_store_without_order_or_offsets_is_noticed_and_scanned_whole() {
    let names: Vec<_> = (0..4_500).map(|n| format!("avatars/{n:04}")).collect();
    for quirks in [
        Quirks { order: Order::Shuffled, ..Quirks::default() },
        Quirks { ignores_start_after: true, ..Quirks::default() },
    ] {
        let s3 = bucket(names.clone(), quirks);
        let landmarks = Landmarks { keys: names.iter().step_by(100).cloned().collect(), spacing: 100 };
        let ranged = s3.open().scan_ranges(stream::iter([landmarks])).try_collect::<Vec<_>>().await;
        assert_eq!(ranged.err(), Some(Error::Disordered));
        assert_covers(&s3, s3.open().scan_whole(|_| ()).await.unwrap()).await;
    }
}

#[tokio::test]
async fn a_few_unexpected_keys_do_not_shatter_the_ranges() {
    let names: Vec<_> = (0..40_000).map(|n| format!("avatars/{n:05}")).collect();
    // A distant store, so that there is room for many ranges.
    let latency = [(Op::List, std::time::Duration::from_millis(200))].into();
    let s3 = bucket(names.clone(), Quirks { latency, ..Quirks::default() });
    let landmarks = Landmarks { keys: names.into_iter().skip(1_039).step_by(1_040).collect(), spacing: 990 };

    assert_covers(&s3, s3.open().scan_ranges(stream::iter([landmarks]))).await;
    // Each cut wastes at most a page, and a piece is at least three landmarks long.
    assert!(s3.count(Op::List) <= 40 + 40 / 3 + 1, "{} requests", s3.count(Op::List));
}
