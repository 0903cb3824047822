//! Marks, settings and runs.

use blobtend_domain::Retention;
use blobtend_projections::Claim;

use crate::commands::day;
use crate::site::Site;

on_both!(
    the_last_claim_stands_though_the_clock_stepped_back,
    of_first_marks_made_at_once_one_stands,
    a_claim_makes_a_new_mark_and_keeps_the_old_one_known,
    a_copy_at_another_address_is_not_claimed,
    of_settings_set_once_at_once_one_stands,
    runs_are_found_newest_first_and_by_outcome,
);

async fn of_first_marks_made_at_once_one_stands(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    site.set_clock(day(0)).await;
    tokio::try_join!(one.add_first_mark(Some(true)), other.add_first_mark(Some(true))).unwrap();
    one.add_first_mark(None).await.unwrap();
    let marks = other.marks().await.unwrap();
    assert_eq!(Vec::from_iter(marks.known), [marks.own.unwrap()]);
    assert_eq!(marks.claim, Some(Claim { at: day(0), exclusive: true }));
}

async fn a_claim_makes_a_new_mark_and_keeps_the_old_one_known(site: Site) {
    let database = site.open().await;
    site.set_clock(day(0)).await;
    database.add_first_mark(None).await.unwrap();
    let before = database.marks().await.unwrap();
    database.add_claimed_mark(false).await.unwrap();
    let after = database.marks().await.unwrap();
    assert_eq!((before.claim, after.claim), (None, Some(Claim { at: day(0), exclusive: false })));
    assert_eq!(Vec::from_iter(&after.known - &before.known), [after.own.unwrap()]);
    assert!(after.known.is_superset(&before.known));
}

async fn a_copy_at_another_address_is_not_claimed(site: Site) {
    let database = site.open().await;
    database.add_first_mark(Some(true)).await.unwrap();
    site.run("UPDATE blobtend.marks SET address = 'the original'").await;
    assert_eq!(database.marks().await.unwrap().own, None);
    database.add_first_mark(Some(true)).await.unwrap();
    let marks = database.marks().await.unwrap();
    assert_eq!((marks.known.len(), marks.own.is_some(), marks.claim), (2, true, None));
}

async fn of_settings_set_once_at_once_one_stands(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    let [a, b, c] = ["1d", "2d", "3d"].map(|text| text.parse::<Retention>().unwrap());
    assert_eq!(one.setting::<Retention>().await.unwrap(), None);
    let (first, second) = tokio::try_join!(one.set_once(&a), other.set_once(&b)).unwrap();
    assert_eq!((first, one.setting().await.unwrap()), (second, Some(second)));
    one.set(&c).await.unwrap();
    assert_eq!(other.setting().await.unwrap(), Some(c));
}

async fn runs_are_found_newest_first_and_by_outcome(site: Site) {
    let database = site.open().await;
    let first = database.insert_run("sweep", "unfinished", &1, None).await.unwrap();
    let second = database.insert_run("sweep", "failed", &2, None).await.unwrap();
    let third = database.insert_run("erase", "done", &3, None).await.unwrap();
    database.update_run(first, "done", &10).await.unwrap();

    assert_eq!(database.runs(None, i64::MAX, 2).await.unwrap(), [(third, 3), (second, 2)]);
    assert_eq!(database.last_run("sweep", &["done"]).await.unwrap(), Some((first, 10)));
    assert_eq!(database.last_run("sweep", &["failed", "done"]).await.unwrap(), Some((second, 2)));
    assert_eq!(database.last_run::<u8>("sweep", &["unfinished"]).await.unwrap(), None);
}

async fn the_last_claim_stands_though_the_clock_stepped_back(site: Site) {
    let database = site.open().await;
    site.set_clock(day(9)).await;
    database.add_claimed_mark(true).await.unwrap();
    site.set_clock(day(0)).await;
    database.add_claimed_mark(false).await.unwrap();
    assert_eq!(database.marks().await.unwrap().claim, Some(Claim { at: day(0), exclusive: false }));
}
