//! Aborts the multipart uploads that other programs began under the prefix and abandoned. Their parts
//! are stored and billed, and show in no listing. Images do not depend on this, so no error of the store
//! stops the run.

use blobtend_storage::{Removal, Store, Unfinished};

use super::pace::{Backlog, Pace};
use crate::error::{Error, Result};
use crate::judge::Neighbours;
use crate::own::Ownership;
use crate::run::{Context, Findings, Steer};

/// Finds and counts them.
pub(crate) async fn abandoned_uploads(
    context: &Context<'_>,
    neighbours: &Neighbours,
    findings: &mut Findings,
) -> Result<Vec<Unfinished>> {
    context.control.check()?;
    let found = context.store.uploads_begun_by(context.retention.cutoff(context.now())).await;
    let mut abandoned = found.inspect_err(|why| findings.needs.push(may_remain(why))).unwrap_or_default();
    abandoned.retain(|upload| neighbours.holding(upload.key().as_str()).is_none());
    findings.counts.abandoned_uploads = abandoned.len() as u64;
    Ok(abandoned)
}

pub(crate) async fn abort_uploads(
    context: &Context<'_>,
    uploads: &[Unfinished],
    pace: &mut Pace<'_>,
    findings: &mut Findings,
) -> Result<()> {
    let mut refusal = None;
    for batch in uploads.chunks(Store::REMOVAL_BATCH) {
        match abort(context, batch, pace, &mut findings.counts.aborted_uploads).await {
            Err(Error::Store(why)) => {
                refusal = Some(why.to_string());
                break;
            }
            first => refusal = refusal.or(first?),
        }
    }
    findings.needs.extend(refusal.map(may_remain));
    Ok(())
}

/// Returns the first refusal.
async fn abort(
    context: &Context<'_>,
    uploads: &[Unfinished],
    pace: &mut Pace<'_>,
    aborted: &mut u64,
) -> Result<Option<String>> {
    let (mut backlog, mut refusal) = (Backlog::new(uploads.to_vec(), 1), None);
    while !backlog.is_empty() {
        let portion = pace.next_portion(&mut backlog).await?;
        let permit = Ownership::of(context).permit(portion.iter().map(Unfinished::key)).await?;
        pace.sending(portion.len());
        let (answers, mut put_off) = (context.store.abort(&permit.proof, &portion).await?, Vec::new());
        for (upload, answer) in portion.into_iter().zip(answers) {
            match answer {
                Removal::Removed | Removal::Hidden => *aborted += 1,
                Removal::Failed(why) => drop(refusal.get_or_insert(why)),
                Removal::Throttled | Removal::Unsent => put_off.push(upload),
                // Finished or aborted by someone else.
                Removal::Absent | Removal::Changed => {}
            }
        }
        pace.put_back(&mut backlog, put_off).await?;
    }
    Ok(refusal)
}

fn may_remain(why: impl std::fmt::Display) -> String {
    format!(
        "abandoned multipart uploads may remain ({why}); aborting them takes s3:ListBucketMultipartUploads and \
         s3:AbortMultipartUpload"
    )
}
