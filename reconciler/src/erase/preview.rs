//! What an erase would take, and what it would leave.

use blobtend_domain::{Event, ObjectKey, OwnerId};
use serde::Serialize;

use super::job::{report, request};
use super::receipt::Receipt;
use super::search::Search;
use crate::judge::{Rules, Task};
use crate::observe::rules;
use crate::reconciler::{Reconciler, enter};
use crate::run::{Control, Kind, Run, Steer, Stopped};

/// What an erase would do now. The run's `orphans` counts the keys, and `unsure` names what would stay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErasePreview {
    /// Its record.
    #[serde(flatten)]
    pub run: Run,
    /// The first 1,000 keys that it would remove.
    pub keys: Vec<ObjectKey>,
    /// The owner's copies in the trash, which it would purge.
    pub in_trash: u64,
}

/// Changes nothing.
pub async fn preview_erase(
    reconciler: &Reconciler,
    owner: &OwnerId,
    control: &Control,
) -> Result<ErasePreview, Stopped> {
    let (context, mut journal) = reconciler.start(Kind::DryErase, Some(owner), control).await?;
    let (mut keys, mut in_trash) = (Vec::new(), 0);
    let work = async {
        let (database, findings) = (context.database, &mut journal.findings);
        let (request, legacy_key) = request(&context, owner).await?;
        let Some(outcome) = database.rehearse(&[request]).await?.pop() else { return Ok(()) };
        report(owner, &outcome, findings)?;
        let deleted = outcome.events.iter().filter(|event| matches!(event, Event::Deleted { .. }));
        keys.extend(deleted.map(|event| event.key().clone()));

        let rules = rules(&context, enter(&context, findings).await?).await?;
        let rules = Rules { task: Task::Erase { owner: owner.clone(), written_by: None }, ..rules };
        let (avatar, facts) = (outcome.avatar, outcome.facts);
        let search = Search { owner: owner.clone(), avatar, facts, legacy_key, written_by: None };
        let plan;
        (plan, journal.run.unsure) = search.run(&context, rules, findings).await?;
        for orphan in plan.into_orphans()? {
            let orphan = orphan?;
            // The search finds a legacy object that the command would have deleted.
            if !keys.contains(&orphan.nominee.key) {
                orphan.report(findings)?;
                keys.extend((keys.len() < Receipt::MAX_KEYS).then_some(orphan.nominee.key));
            }
        }
        keys.truncate(Receipt::MAX_KEYS);
        in_trash = database.trash_totals(Some(owner)).await?.files;
        Ok(())
    };
    let result = control.supervise(work).await;
    Ok(ErasePreview { run: journal.close(result).await?, keys, in_trash })
}
