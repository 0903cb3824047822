//! What every store must do, and what only one kind must.
//!
//! To add a store, implement [`site::Site`] for it and give it a line in `on_every_store`.
#![cfg(test)]

/// Makes a test for each store out of each `async fn(impl Site)`.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {
        on_every_store!(@on directory, tempfile::tempdir().unwrap(), cfg(test), $($test)+);
        on_every_store!(@on s3, blobtend_testkit::S3::start(), cfg(test), $($test)+);
        on_every_store!(@on quirky_s3, crate::site::quirky_s3(), cfg(test), $($test)+);
        on_every_store!(@on gcs, blobtend_testkit::Gcs::start(), cfg(test), $($test)+);
        on_every_store!(@on in_memory, object_store::memory::InMemory::new(), cfg(test), $($test)+);
        on_every_store!(
            @on azurite, blobtend_testkit::Azurite::create(), ignore = "needs the Azurite server of .ci/services",
            $($test)+
        );
        on_every_store!(
            @on minio, blobtend_testkit::Minio::create(), ignore = "needs the MinIO server of .ci/services",
            $($test)+
        );
    };
    (@on $store:ident, $site:expr, $attribute:meta, $($test:ident)+) => {
        mod $store {
            $(#[tokio::test]
            #[$attribute]
            async fn $test() {
                super::$test($site).await;
            })+
        }
    };
}

mod azure;
mod bookkeeping;
mod conditions;
mod copies;
mod copies_on_disk;
mod copies_refused;
mod copies_served;
mod custom;
mod gcs;
mod links;
mod objects;
mod proof;
mod s3_listing;
mod s3_removal;
mod s3_retries;
mod s3_settings;
mod s3_unlisted;
mod scan;
mod signing;
mod site;
mod slow_reader;
mod spool;
