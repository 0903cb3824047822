use blobtend::{Place, Prefix};
use blobtend_storage::Store;
use futures::TryStreamExt;

use crate::{Bucket, Rig};

pub async fn measure(rig: &Rig, bucket: &Bucket) {
    let (keys, orphans) = (bucket.keys, bucket.fill(&rig.s3, rig.settings()).await);
    println!("{keys} keys, {orphans} orphans");
    rig.start();
    if !rig.setup.no_baseline {
        rig.time("serial listing", keys, list_serially(rig, keys)).await;
    }
    for _ in 0..3 {
        rig.time("dry run", keys, rig.run("reconcile --dry-run", &[("listed", keys), ("orphans", orphans)]))
            .await;
    }
    let whole_job = format!("reconcile --allow-unknown {orphans}");
    rig.time("whole job", keys, rig.run(&whole_job, &[("removed", orphans)])).await;
    assert_eq!(rig.s3.keys().iter().filter(|key| !key.contains(".blobtend")).count() as u64, keys - orphans);
}

async fn list_serially(rig: &Rig, expected: u64) -> Option<u64> {
    let place = Place { store: rig.s3.url().parse().unwrap(), prefix: Prefix::default() };
    let store = Store::open(place, &rig.s3.env().into_iter().collect()).unwrap();
    let count = |listed, page: Vec<_>| async move { Ok(listed + page.len() as u64) };
    assert!(store.list("avatars/").try_fold(0, count).await.unwrap() >= expected);
    None
}
