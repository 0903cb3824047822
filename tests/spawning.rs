//! A program runs long jobs on tasks of its own, which takes futures that are `Send`.

use blobtend::{
    Blobtend, Claimant, Control, Error, ExportFormat, ReconcileOptions, RetireOptions, Settings,
    StoreOptions, VerifyOptions,
};

#[tokio::test]
async fn every_long_job_can_be_spawned() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let settings = Settings {
        database: path("events.db").parse().unwrap(),
        store: Some(path("objects").parse().unwrap()),
        store_options: Some(StoreOptions::default()),
        ..Settings::default()
    };
    std::fs::create_dir(path("objects")).unwrap();
    let (blobtend, control) = (Blobtend::open(settings.clone()).await.unwrap(), Control::default());
    let jobs = async move {
        Blobtend::doctor(&settings).await;
        Blobtend::preview(settings.clone(), ReconcileOptions::dry_run(), &control).await?;
        Claimant::open(settings).await?.stakes(&control).await?;
        blobtend.reconcile(ReconcileOptions::default(), &control).await?;
        blobtend.rebuild(&control).await?;
        blobtend.verify(VerifyOptions::default()).await?;
        blobtend.export(ExportFormat::Csv, std::io::sink()).await?;
        let options = RetireOptions { dry_run: false, limit: 1, even_if_overwritten: false, report: None };
        blobtend.retire(options, &control).await
    };

    let last = tokio::spawn(jobs).await.unwrap();

    assert!(matches!(last, Err(Error::NoLegacyTemplate)), "{last:?}");
}
