//! What a Rust service does with blobtend: `cargo run --example service -- photo.jpg`

use blobtend::{
    Blobtend, Control, DatabaseLocation, ErrorKind, OwnerId, ReconcileOptions, Settings, StoreLocation,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let photo = std::fs::read(std::env::args_os().nth(1).ok_or("name an image to upload")?)?;
    let folder = tempfile::tempdir()?;

    // In production: "postgres://…".parse()? and "s3://bucket".parse()?. Open once, and clone.
    let blobtend = Blobtend::open(Settings {
        database: DatabaseLocation::Sqlite(folder.path().join("events.db")),
        store: Some(StoreLocation::Directory(folder.path().join("objects"))),
        ..Settings::default()
    })
    .await?;

    let owner: OwnerId = "auth0|5f7c".parse()?;
    let avatar = blobtend.acting_as("profile-service".parse()?).avatar(&owner);

    // The edit form carries the revision that the user saw.
    let seen = avatar.pointer().await?.revision;
    let pointer = avatar.clone().if_revision(seen).upload(photo.clone()).await?;
    println!("uploaded: {}", serde_json::to_string(&pointer)?);

    // A second tab still has the old form.
    match avatar.clone().if_revision(seen).upload(photo.clone()).await {
        Err(error) if error.kind() == ErrorKind::Conflict => println!("second tab: {error}"),
        other => drop(other?),
    }

    // An owner can have any number of named slots.
    avatar.slot("banner".parse()?).upload(photo).await?;
    for recorded in blobtend.history(&owner).await? {
        println!("{:>2} {:<10} {}", recorded.position, recorded.event.name(), recorded.event.key());
    }

    // The scheduled job. The loser's object is inside the retention window, so it stays.
    let run = blobtend.reconcile(ReconcileOptions::default(), &Control::default()).await?;
    println!("reconciled: {} live, {} retained", run.counts.live, run.counts.retained);

    // The account is closed.
    let run = blobtend.erase(&owner, &Control::default()).await?;
    println!("erased: {} objects removed", run.counts.removed);
    blobtend.close().await;
    Ok(())
}
