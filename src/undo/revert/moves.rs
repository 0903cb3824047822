//! Which slots have changed since some moment, and who changed them.

use blobtend_domain::{Actor, Event, EventType, Invalid, Moment, ObjectKey, OwnerId, Revision, Slot, Time};
use blobtend_projections::{Database, HistoryQuery, Recorded};
use blobtend_reconciler::{Control, Phase, Steer};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use super::report::RevertOptions;
use crate::{Blobtend, Result};

const EVENTS_AT_ONCE: usize = 4_000;

/// What is later than this is to be undone.
pub(super) struct Cut {
    pub time: Time,
    /// If the moment is a position: the end of its commit.
    position: Option<u64>,
    moment: Moment,
    pub read_as: String,
}

/// One change of a slot. Sorts by slot, oldest first.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Move {
    pub owner: OwnerId,
    pub slot: Slot,
    pub sequence: u64,
    pub revision: Revision,
    /// What the slot showed after it.
    pub key: Option<ObjectKey>,
    /// The actor, unless their changes are to be undone.
    pub by_another: Option<String>,
}

impl Cut {
    pub async fn at(blobtend: &Blobtend, moment: Moment) -> Result<Self> {
        let (database, read_as) = (blobtend.db(), moment.in_words());
        let Some(position) = moment.position() else {
            let time = moment.end().unwrap_or(Time::MAX_UTC);
            if time > database.now().await? {
                let why = format!(
                    "is {read_as}, which is still to come; give a time of day with its zone, or an earlier date"
                );
                return Err(Invalid::new("time", why).into());
            }
            return Ok(Self { time, position: None, moment, read_as });
        };
        blobtend.check_reached(moment).await?;
        let (time, end) = match database.events_after(position.saturating_sub(1), 1).await?.pop() {
            Some(event) if position > 0 => {
                (event.time, database.end_of_commit(&event.owner, event.sequence).await?.1)
            }
            _ => (Time::MIN_UTC, 0),
        };
        Ok(Self { time, position: Some(end), moment, read_as })
    }

    fn is_before(&self, event: &Recorded) -> bool {
        self.position.map_or(event.time > self.time, |position| event.position > position)
    }
}

pub(super) async fn since(
    database: &Database,
    cut: &Cut,
    options: &RevertOptions,
    control: &Control,
) -> Result<Sorted<Move>> {
    control.begin(Phase::Reading);
    let mut query = HistoryQuery {
        owner: options.owner.clone(),
        types: vec![EventType::Selected, EventType::Superseded],
        since: Some(cut.moment),
        limit: Some(EVENTS_AT_ONCE),
        ..HistoryQuery::default()
    };
    let mut moves = Spool::default();
    loop {
        control.check()?;
        let events = database.search(&query).await?;
        control.advance(events.len());
        let later = events.iter().filter(|event| cut.is_before(event));
        later.filter_map(|event| Move::of(event, options)).try_for_each(|it| moves.push(it))?;
        let Some(last) = events.get(EVENTS_AT_ONCE - 1) else { return Ok(moves.into_sorted()?) };
        query = query.continued_from(last);
    }
}

impl Move {
    fn of(
        Recorded { owner, sequence, metadata, event, .. }: &Recorded,
        options: &RevertOptions,
    ) -> Option<Self> {
        let (revision, key) = match event {
            Event::Selected { revision, key, .. } => (*revision, Some(key.clone())),
            Event::Superseded { revision, .. } => (*revision, None),
            _ => return None,
        };
        let is_another =
            |actor: &Actor| *actor != metadata.actor && Some(actor) != metadata.on_behalf_of.as_ref();
        let by_another = options.actor.as_ref().is_some_and(is_another).then(|| metadata.actor.to_string());
        Some(Self {
            owner: owner.clone(),
            slot: event.settled_slot()?.clone(),
            sequence: *sequence,
            revision,
            key,
            by_another,
        })
    }
}
