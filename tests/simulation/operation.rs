//! What clients and operators do, through the library's public API alone.

use std::io::{Cursor, Read, Seek};
use std::sync::OnceLock;

use blobtend::{
    Blobtend, Claimant, Control, Error, ErrorKind, ImportOptions, KeyPatterns, Moment, ObjectKey, OwnerId,
    Pointer, ReconcileOptions, Result, RetireOptions, RevertOptions, Revision, Run, Settings, SlotHandle,
};
use blobtend_domain::RunId;
use blobtend_testkit::png;

use crate::exports::Export;
use crate::ledger::Place;
use crate::old_application::{KEY_PATTERN, TEMPLATE};

#[derive(Debug, Clone)]
pub enum Operation {
    Upload {
        target: Target,
        image: u32,
    },
    /// Under an idempotency key, and sent again after a failure.
    RepeatedUpload {
        target: Target,
        image: u32,
    },
    /// The link is used again for `images[1]` while the upload is being completed.
    DirectUpload {
        target: Target,
        images: [u32; 2],
        completes: bool,
    },
    Select {
        target: Target,
        key: ObjectKey,
    },
    Clear {
        target: Target,
    },
    Delete {
        owner: OwnerId,
        key: ObjectKey,
    },
    Erase {
        owner: OwnerId,
    },
    Import {
        table: Export,
    },
    SetLegacy,
    Backfill,
    Retire,
    Claim {
        exclusive: bool,
        /// Without one, the last claim's stays.
        with_pattern: bool,
        /// It is imported first.
        last_table: Option<Export>,
    },
    Receipt {
        owner: OwnerId,
    },
    Restore {
        keys: Vec<String>,
    },
    RestoreRun {
        run: RunId,
    },
    EmptyTrash {
        run: Option<RunId>,
    },
    Revert {
        position: u64,
        owner: Option<OwnerId>,
    },
    RetryQueue,
    Sweep,
    Reconcile {
        allow_unknown: Option<u64>,
        reports: bool,
    },
}

#[derive(Debug, Clone)]
pub struct Target {
    pub place: Place,
    pub expects: Expects,
}

#[derive(Debug, Clone, Copy)]
pub enum Expects {
    Current,
    Revision(u64),
    Any,
}

#[derive(Debug)]
pub enum Answer {
    Pointer(Pointer),
    /// Both completions of a direct upload succeeded.
    Twice(Pointer, Pointer),
    /// With its report, if one was asked for.
    Run(Box<Run>, String),
    /// So many slots were moved.
    Moved(u64),
    /// So many files were copied back by a restore, an import or a revert, and so many things else done:
    /// files that failed for a restore, and slots moved for the others.
    Undone {
        restored: u64,
        others: u64,
    },
    Receipt {
        is_complete: bool,
    },
    Done,
}

/// How far an upload has come, beside an erase of its owner.
#[derive(Default)]
pub struct Progress {
    pub has_begun: OnceLock<()>,
    /// An erase that came after its beginning was committed by this position.
    pub erased_by: OnceLock<u64>,
}

impl Operation {
    pub async fn perform(
        self,
        blobtend: &Blobtend,
        settings: Settings,
        progress: &Progress,
    ) -> Result<Answer> {
        let (control, ran) = (&Control::default(), |run| Answer::Run(Box::new(run), String::new()));
        Ok(match self {
            Self::Upload { target, image } => {
                let upload = target.on(blobtend).begin_upload().await?;
                progress.has_begun.get_or_init(|| ());
                Answer::Pointer(upload.store(png(image)).await?.commit().await?)
            }
            Self::RepeatedUpload { target, image } => {
                let slot = target.on(blobtend).idempotency_key(format!("request-{image}").parse()?);
                Answer::Pointer(match slot.upload(png(image)).await {
                    Err(error) if error.kind() == ErrorKind::Failed => slot.upload(png(image)).await?,
                    answer => answer?,
                })
            }
            Self::DirectUpload { target, images, completes } => {
                upload_directly(blobtend, &target, images, completes, progress).await?
            }
            Self::Select { target, key } => Answer::Pointer(target.on(blobtend).select(&key).await?),
            Self::Clear { target } => Answer::Pointer(target.on(blobtend).clear().await?),
            // Through the default slot it would consult a cache that expires in real time.
            Self::Delete { owner, key } => {
                blobtend.avatar(&owner).slot("banner".parse()?).delete(&key).await.map(|_| Answer::Done)?
            }
            Self::Erase { owner } => ran(blobtend.erase(&owner, control).await?),
            Self::Import { table } => import(settings, &table).await?,
            Self::Receipt { owner } => {
                Answer::Receipt { is_complete: blobtend.receipt(&owner).await?.is_some_and(|it| it.complete) }
            }
            Self::Restore { keys } => restored(&blobtend.restore(&keys, false, control).await?.run),
            Self::RestoreRun { run } => restored(&blobtend.restore_run(run, false, control).await?.run),
            Self::EmptyTrash { run } => ran(blobtend.empty_trash(run, control).await?),
            Self::Revert { position, owner } => {
                let options = RevertOptions { owner, ..RevertOptions::default() };
                let done = blobtend.revert(&Moment::Position(position), options, control).await?;
                Answer::Undone { restored: done.restored, others: done.reverted }
            }
            Self::SetLegacy => blobtend.set_legacy(TEMPLATE.parse()?, control).await.map(|_| Answer::Done)?,
            Self::Backfill => Answer::Moved(blobtend.backfill(u64::MAX, control).await?.copied),
            Self::Retire => {
                let options =
                    RetireOptions { dry_run: false, limit: 10, even_if_overwritten: false, report: None };
                ran(blobtend.retire(options, control).await?)
            }
            Self::Claim { exclusive, with_pattern, last_table } => {
                if let Some(table) = last_table {
                    import(settings.clone(), &table).await?;
                }
                let mut claimant = Claimant::open(settings).await?;
                if with_pattern {
                    claimant = claimant.key_patterns(KeyPatterns(vec![KEY_PATTERN.parse().unwrap()]));
                }
                claimant.claim(exclusive).await.map(|_| Answer::Done)?
            }
            Self::RetryQueue => blobtend.retry_removals(None).await.map(|_| Answer::Done)?,
            Self::Sweep => ran(blobtend.sweep(control).await?),
            Self::Reconcile { allow_unknown, reports } => {
                let (file, mut text) = (reports.then(|| tempfile::tempfile().unwrap()), String::new());
                let report = file.as_ref().map(|file| Box::new(file.try_clone().unwrap()) as _);
                let options = ReconcileOptions { allow_unknown, report, ..ReconcileOptions::default() };
                let run = blobtend.reconcile(options, control).await?;
                if let Some(mut file) = file {
                    file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
                }
                Answer::Run(Box::new(run), text)
            }
        })
    }

    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Upload { target, .. }
            | Self::RepeatedUpload { target, .. }
            | Self::DirectUpload { target, .. }
            | Self::Select { target, .. }
            | Self::Clear { target } => Some(target),
            _ => None,
        }
    }

    pub fn table(&self) -> Option<&Export> {
        match self {
            Self::Import { table } => Some(table),
            Self::Claim { last_table, .. } => last_table.as_ref(),
            _ => None,
        }
    }

    /// No two operations send the same.
    pub fn images(&self) -> &[u32] {
        match self {
            Self::Upload { image, .. } | Self::RepeatedUpload { image, .. } => std::slice::from_ref(image),
            Self::DirectUpload { images, .. } => images,
            _ => &[],
        }
    }
}

fn restored(run: &Run) -> Answer {
    Answer::Undone { restored: run.counts.restored, others: run.counts.failed }
}

async fn import(settings: Settings, table: &Export) -> Result<Answer> {
    let options = ImportOptions { age: table.age.to_std().unwrap(), ..ImportOptions::default() };
    let done = Blobtend::import(settings, Cursor::new(table.csv()), options, &Control::default()).await?;
    Ok(Answer::Undone { restored: done.restored, others: done.imported })
}

async fn upload_directly(
    blobtend: &Blobtend,
    target: &Target,
    [first, second]: [u32; 2],
    completes: bool,
    progress: &Progress,
) -> Result<Answer> {
    let (owner, upload) = (target.place.0.parse()?, target.on(blobtend).start_direct_upload().await?);
    progress.has_begun.get_or_init(|| ());
    let token = upload.url.strip_prefix("/links/").ok_or(Error::BadLink)?;
    let put = |image| async move { blobtend.staging_link(token).await?.put(png(image).into()).await };
    put(first).await?;
    if !completes {
        return Ok(Answer::Done);
    }
    let (once, _) = futures::join!(blobtend.complete_direct_upload(&owner, &upload.id), put(second));
    match (once, blobtend.complete_direct_upload(&owner, &upload.id).await) {
        (Ok(once), Ok(again)) => Ok(Answer::Twice(once, again)),
        (once, again) => once.or(again).map(Answer::Pointer),
    }
}

impl Target {
    fn on(&self, blobtend: &Blobtend) -> SlotHandle {
        let (owner, slot) = &self.place;
        let slot = blobtend.avatar(&owner.parse().unwrap()).slot(slot.parse().unwrap());
        match self.expects {
            Expects::Current => slot,
            Expects::Revision(revision) => slot.if_revision(Revision(revision)),
            Expects::Any => slot.last_wins(),
        }
    }
}
