//! The fixtures on real servers.

use blobtend_testkit::{Minio, Postgres};
use sqlx::{Connection, Executor, PgConnection};

#[tokio::test]
#[ignore = "needs .ci/services start"]
async fn a_clone_has_the_rows_and_collation_of_an_original_in_use() -> sqlx::Result<()> {
    let original = Postgres::create_en_us();
    let mut session = PgConnection::connect(&original.url()).await?;
    let fill = "CREATE TABLE names AS SELECT unnest(ARRAY['B', 'a']) AS name";
    session.execute(fill).await?;

    let clone = Postgres::clone_of(&original);
    let mut session = PgConnection::connect(&clone.url()).await?;
    let first = sqlx::query_scalar::<_, String>("SELECT min(name) FROM names");
    assert_eq!(first.fetch_one(&mut session).await?, "a");
    Ok(())
}

#[tokio::test]
#[ignore = "needs .ci/services start"]
async fn a_database_is_dropped_even_while_in_use() -> sqlx::Result<()> {
    let database = Postgres::create();
    let url = database.url();
    let _session = PgConnection::connect(&url).await?;
    drop(database);
    assert!(PgConnection::connect(&url).await.is_err());
    Ok(())
}

#[test]
#[ignore = "needs .ci/services start"]
fn a_bucket_keeps_awkward_keys() {
    let minio = Minio::create();
    let key = "a/é ~+%20#.png";
    minio.put(key, "bytes");
    assert_eq!(minio.keys(), [key]);
    assert_eq!(minio.get(key).unwrap(), b"bytes");
    assert_eq!(minio.get("a"), None);
}
