//! What every database must do. Each test runs on SQLite and, with `--ignored`, on PostgreSQL,
//! both directly and through PgBouncer.
#![cfg(test)]

/// Makes a test for each database out of each `async fn(Site)`.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                super::$test(crate::site::Site::sqlite()).await;
            })+
        }

        mod postgres {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs the PostgreSQL server of .ci/services"]
            async fn $test() {
                super::$test(crate::site::Site::postgres()).await;
            })+
        }

        mod pgbouncer {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs the PgBouncer of .ci/services"]
            async fn $test() {
                super::$test(crate::site::Site::pgbouncer()).await;
            })+
        }
    };
}

mod append;
mod batches;
mod chain;
mod commands;
mod cqrs;
mod dropped;
mod groups;
mod jobs;
mod location;
mod migrations;
mod objects;
mod once;
mod pooler;
mod queue;
mod records;
mod site;
mod writers;
