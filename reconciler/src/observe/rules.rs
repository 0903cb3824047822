//! Reads what holds for every key.

use blobtend_domain::{Prefix, Retention, Sharing, Time};
use blobtend_projections::{Claim, Database, Imports};

use crate::error::Result;
use crate::judge::{Neighbours, Rules};
use crate::run::Context;

/// Without a claim, they are the rules that a plain `claim` would bring.
pub(crate) async fn rules(context: &Context<'_>, claim: Option<Claim>) -> Result<Rules> {
    let Context { database, store, retention, started_at, .. } = *context;
    let rules = rules_of(database, store.prefix(), retention, started_at, claim).await?;
    Ok(Rules { now: context.now(), clock_lead: started_at - context.now(), ..rules })
}

/// By the database alone, at its time `now`.
pub(crate) async fn rules_of(
    database: &Database,
    prefix: &Prefix,
    retention: Retention,
    now: Time,
    claim: Option<Claim>,
) -> Result<Rules> {
    let neighbours: Neighbours = database.setting().await?.unwrap_or_default();
    let sharing = match claim {
        _ if neighbours.above.is_some() => Sharing::default(),
        Some(Claim { exclusive: true, .. }) => Sharing::Exclusive,
        // A claim is a person's word that the database knows what is in use. Where the application
        // has a table of its own, only an export of that table can tell.
        _ => match database.setting().await? {
            Some(Imports { complete_as_of }) => Sharing::Shared { known_as_of: complete_as_of },
            None => Sharing::Shared { known_as_of: Some(claim.map_or(now, |claim| claim.at)) },
        },
    };
    Ok(Rules {
        prefix: prefix.clone(),
        patterns: database.setting().await?.unwrap_or_default(),
        legacy: database.setting().await?,
        neighbours,
        sharing,
        retention,
        now,
        ..Rules::default()
    })
}
