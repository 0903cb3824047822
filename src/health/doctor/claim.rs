//! Would a run be allowed to remove bytes? Asking writes nothing.

use blobtend_reconciler::Ownership;
use blobtend_storage::Store;

use super::Grade;
use super::chart::{Chart, in_time};
use super::database::Found;

const CLAIM: &str = "claim";
const VACANT: &str = "the prefix is empty, so the first write claims it";
const HOW_TO_CLAIM: &str = "make sure that this is the database that knows those images: `blobtend reconcile --dry-run`, then `blobtend claim`";
const UNCHECKED: &str = "fix the failures above, then run `blobtend doctor` again";

pub(super) async fn check(database: &Found, store: Option<Store>, chart: &mut Chart) {
    let verdict = match (database.usable(), store) {
        (Some(database), Some(store)) => {
            in_time(Ownership { database, store: &store }.check()).await.map(|proof| match proof {
                Ok(Some(claim)) => Ok(claim.in_words()),
                Ok(None) => Ok(VACANT),
                Err(unproved) => Err(unproved.to_string()),
            })
        }
        (None, Some(store)) if database.is_new() => in_time(store.is_vacant()).await.map(|is_vacant| {
            let occupied = || format!("{} holds objects that this new database does not know", store.place());
            is_vacant.then_some(VACANT).ok_or_else(occupied)
        }),
        _ => return chart.skip(&[CLAIM], "it takes both the database and the store"),
    };
    match verdict {
        Ok(verdict) => chart.judge(CLAIM, verdict, HOW_TO_CLAIM),
        Err(why) => chart.flag(CLAIM, Grade::Failed, why, UNCHECKED),
    }
}
