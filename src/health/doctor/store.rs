//! Is it the right store, and does it allow what blobtend does there?

use blobtend_domain::Time;
use blobtend_reconciler::Home;
use blobtend_storage::{Place, Store, StoreLocation};

use super::Grade;
use super::chart::{Chart, can_create, in_time};
use super::database::Found;
use crate::handle::settings::open_store;
use crate::{Error, Settings};

const SETTINGS: &str = "store.settings";
const PERMISSIONS: [&str; 5] = ["store.put", "store.list", "store.get", "store.copy", "store.delete"];

pub(super) async fn check(settings: &Settings, database: &Found, chart: &mut Chart) -> Option<Store> {
    let store = open(settings, database, chart).await;
    match &store {
        Some(store) => {
            try_permissions(store, chart).await;
            try_extras(store, chart).await;
        }
        None => chart.skip(&PERMISSIONS, "there is no store to try"),
    }
    store
}

async fn open(settings: &Settings, database: &Found, chart: &mut Chart) -> Option<Store> {
    let home = match database.usable() {
        Some(database) => in_time(database.setting()).await.ok().flatten().map(|Home(home)| home),
        None => None,
    };
    if settings.store.is_none() && home.is_none() && !database.is_new() && database.usable().is_none() {
        chart.skip(&[SETTINGS], "the database did not say which store is its own; name it with --store");
        return None;
    }
    let fix = "set BLOBTEND_STORE and BLOBTEND_PREFIX, and the cloud's credentials, region and endpoint";
    let place =
        settings.place(home.as_ref()).map_err(|why| chart.flag(SETTINGS, Grade::Failed, why, fix)).ok()?;
    match (&place.store, home) {
        // No probe goes where this database does not belong.
        (_, Some(home)) if home != place => {
            let why = Error::Elsewhere { home: Box::new(home), asked: Box::new(place) };
            chart.flag(
                SETTINGS,
                Grade::Failed,
                why,
                "leave out --store and --prefix to use the database's own",
            );
            None
        }
        (StoreLocation::Directory(root), None) if !root.exists() => {
            let detail = can_create(root).map(|()| format!("{place} will be created at first use"));
            chart.judge(SETTINGS, detail, "create the directory, and let this user write in it");
            None
        }
        (location, _) => {
            let is_directory = matches!(location, StoreLocation::Directory(_));
            let fix = if is_directory { "mount the directory, and let this user read it" } else { fix };
            let store = open_store(settings, &place);
            chart.judge(SETTINGS, store.as_ref().map(Store::place), fix);
            store.ok()
        }
    }
}

async fn try_permissions(store: &Store, chart: &mut Chart) {
    let mut probe = match store.probe() {
        Ok(probe) => probe,
        Err(why) => return chart.flag(PERMISSIONS[0], Grade::Failed, why, "choose a shorter prefix"),
    };
    let results = [
        ("s3:PutObject", in_time(probe.put()).await),
        ("s3:ListBucket", in_time(probe.list()).await),
        ("s3:GetObject and s3:ListBucket", in_time(probe.get()).await),
        ("s3:GetObjectAcl, s3:GetObject and s3:PutObject", in_time(probe.copy()).await),
        ("s3:DeleteObject", in_time(probe.delete()).await),
    ];
    for (name, (action, result)) in PERMISSIONS.into_iter().zip(results) {
        chart.judge(name, result.map(|()| "allowed"), &how_to_allow(store.place(), action));
    }
}

/// Cleanup goes on without these, so they only warn. Aborting and removing cannot be tried harmlessly.
async fn try_extras(store: &Store, chart: &mut Chart) {
    let (StoreLocation::S3(_), Ok(probe)) = (&store.place().store, store.probe()) else { return };
    let uploads = in_time(store.uploads_begun_by(Time::UNIX_EPOCH)).await.map(drop);
    let versions = in_time(store.old_versions(std::slice::from_ref(probe.key()))).await.map(drop);
    for (name, result, fix) in [
        (
            "store.multipart",
            uploads,
            "to have abandoned uploads aborted, allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload",
        ),
        (
            "store.versions",
            versions,
            "on a versioned bucket, allow s3:ListBucketVersions and s3:DeleteObjectVersion",
        ),
    ] {
        match result {
            Ok(()) => chart.pass(name, "listing is allowed, or the store has none"),
            Err(why) => chart.flag(name, Grade::Warning, why, fix),
        }
    }
}

fn how_to_allow(place: &Place, action: &str) -> String {
    match place.store {
        StoreLocation::Directory(_) => {
            format!("let this user read and write {place}, and check that the disk has room")
        }
        _ => format!(
            "check the endpoint, the bucket's name and the credentials, and allow {action}, or this store's \
             equivalent, for {place}"
        ),
    }
}
