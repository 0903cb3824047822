//! Cleanup without a listing: what the database already knows is due. Cheap enough to run every minute.

use blobtend_domain::{ObjectKey, Sharing};

use super::finish::carry_out;
use crate::error::Result;
use crate::hook::then_deliver_backlog;
use crate::judge::{Rules, Ruling, judge};
use crate::observe::{DueKeys, expired_uploads, look_at_all, rules};
use crate::plan::Plan;
use crate::reconciler::{Reconciler, enter};
use crate::run::{Context, Control, Kind, Run, Steer, Stopped, forget_idle_sweeps};

/// Removes what the log already knows is due, without listing the images.
pub async fn sweep(reconciler: &Reconciler, control: &Control) -> Result<Run, Stopped> {
    let (context, mut journal) = reconciler.start(Kind::Sweep, None, control).await?;
    let work = async {
        context.database.forget_old_answers().await?;
        let rules = rules(&context, enter(&context, &mut journal.findings).await?).await?;
        let mut plan = plan_due_keys(&context, &rules).await?;
        let (uploads, staged) = expired_uploads(&context).await?;
        staged.into_iter().try_for_each(|key| plan.consider(&rules, key).map(drop))?;
        carry_out(&context, plan, rules.sharing, reconciler.removal, &mut journal).await?;
        context.database.forget_uploads(&uploads).await?;
        forget_idle_sweeps(&context).await
    };
    let result = control.supervise(work).await;
    let result = then_deliver_backlog(reconciler, &context, result, &mut journal.findings).await;
    journal.close(result).await
}

/// Removes what is due in the queue. It deletes no key, so it does not depend on the caller's retention.
pub async fn retry(reconciler: &Reconciler, control: &Control) -> Result<Run, Stopped> {
    let (context, mut journal) = reconciler.start(Kind::Retry, None, control).await?;
    let work = async {
        enter(&context, &mut journal.findings).await?;
        carry_out(&context, Plan::default(), Sharing::default(), reconciler.removal, &mut journal)
            .await
            .map(drop)
    };
    let result = control.supervise(work).await;
    journal.close(result).await
}

/// What the judge keeps is left for `reconcile` to report.
async fn plan_due_keys(context: &Context<'_>, rules: &Rules) -> Result<Plan> {
    let (mut due, mut plan) = (DueKeys::all(context.database, rules), Plan::default());
    while let Some(mut page) = due.next().await? {
        context.control.check()?;
        page.retain(|key| matches!(judge(rules, key), Ruling::Go(_)));
        // Another program may have written such a name again, which only the store can tell.
        let (doubtful, sure): (Vec<_>, Vec<_>) =
            page.into_iter().partition(|key| rules.is_open_to_others(&key.name));
        let keys = doubtful.iter().map(|key| key.name.parse()).collect::<Result<Vec<ObjectKey>, _>>()?;
        let looks = look_at_all(context, &keys.iter().collect::<Vec<_>>()).await?;
        let seen = doubtful.into_iter().zip(looks).filter_map(|(mut key, seen)| {
            key.store = seen.ok()?;
            Some(key)
        });
        sure.into_iter().chain(seen).try_for_each(|key| plan.consider(rules, key).map(drop))?;
    }
    Ok(plan)
}
