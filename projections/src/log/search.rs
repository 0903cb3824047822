//! Finds events by owner, slot, type, actor and time.
//!
//! A search walks the log, or one owner's events, a block at a time, so that no statement's work
//! grows with the log.

use std::ops::RangeInclusive;

use blobtend_domain::{Actor, EventType, Moment, OwnerId, Slot, Time};

use super::history::{Recorded, SELECT, recorded};
use crate::Database;
use crate::error::Result;

/// The divisor in the index `events_by_time`.
const BLOCK: u64 = 16_384;

/// An event is found if it passes every filter that is set.
#[derive(Debug, Default, Clone)]
pub struct HistoryQuery {
    /// Only this owner's events.
    pub owner: Option<OwnerId>,
    /// Every event of the keys that this slot has ever pointed at.
    pub slot: Option<Slot>,
    /// Any of these; empty for all.
    pub types: Vec<EventType>,
    /// Also matches `on_behalf_of`.
    pub actor: Option<Actor>,
    /// Inclusive. A date is the start of that day.
    pub since: Option<Moment>,
    /// Inclusive. A date is the end of that day.
    pub until: Option<Moment>,
    /// Only later positions.
    pub after: Option<u64>,
    /// Only earlier positions.
    pub before: Option<u64>,
    /// Turns the order round.
    pub newest_first: bool,
    /// The most events to give.
    pub limit: Option<usize>,
}

impl HistoryQuery {
    /// The same search, going on from the last event of a page.
    pub fn continued_from(&self, last: &Recorded) -> Self {
        let mut next = self.clone();
        *(if self.newest_first { &mut next.before } else { &mut next.after }) = Some(last.position);
        next
    }

    /// The positions in question, as `(after, up_to]`.
    fn positions(&self, head: u64) -> (u64, u64) {
        let since = self.since.and_then(Moment::position).map(|first| first.saturating_sub(1));
        let ends = [self.before.map(|next| next.saturating_sub(1)), self.until.and_then(Moment::position)];
        (self.after.max(since).unwrap_or(0), ends.into_iter().flatten().fold(head, u64::min))
    }

    fn times(&self) -> Option<RangeInclusive<Time>> {
        let (since, until) = (self.since.and_then(Moment::start), self.until.and_then(Moment::end));
        since.or(until).map(|_| since.unwrap_or(Time::MIN_UTC)..=until.unwrap_or(Time::MAX_UTC))
    }
}

impl Database {
    /// The events that pass the filters, in the order of the log.
    pub async fn search(&self, query: &HistoryQuery) -> Result<Vec<Recorded>> {
        let (mut after, mut up_to) = query.positions(self.last_position().await?);
        if after >= up_to {
            return Ok(Vec::new());
        }
        let mut blocks = match (&query.owner, query.times()) {
            (None, Some(times)) => self.blocks_with_times(blocks_of(after, up_to), times).await?,
            (None, None) => blocks_of(after, up_to).collect(),
            (Some(owner), _) => {
                (after, up_to) =
                    (self.sequence_at(owner, after).await?, self.sequence_at(owner, up_to).await?);
                blocks_of(after, up_to).collect()
            }
        };
        if query.newest_first {
            blocks.reverse();
        }
        let (mut found, limit) = (Vec::new(), query.limit.unwrap_or(usize::MAX));
        for block in blocks {
            if found.len() == limit {
                break;
            }
            let places = (block * BLOCK).max(after + 1)..=(block * BLOCK + BLOCK - 1).min(up_to);
            found.extend(self.search_among(query, places, limit - found.len()).await?);
        }
        Ok(found)
    }

    /// `places` are sequences if the query names an owner, and otherwise positions.
    async fn search_among(
        &self,
        query: &HistoryQuery,
        places: RangeInclusive<u64>,
        limit: usize,
    ) -> Result<Vec<Recorded>> {
        let (whose, place) = match query.owner {
            Some(_) => ("aggregate_id = $1", "sequence"),
            None => ("$1 IS NULL", "position"),
        };
        let direction = if query.newest_first { "DESC" } else { "" };
        // As a subquery, a time is parsed once and not for each row.
        let sql = format!(
            "{SELECT} WHERE {whose} AND {place} BETWEEN $2 AND $3
               AND time BETWEEN (SELECT $4::timestamptz) AND (SELECT $5::timestamptz)
               AND ($6 = '[]' OR event_type IN (SELECT value FROM jsonb_array_elements_text($6::jsonb)))
               AND ($7 IS NULL OR $7 IN (coalesce(metadata ->> 'actor', $8), metadata ->> 'on_behalf_of'))
               AND ($9 IS NULL OR (SELECT true FROM blobtend.events AS moved
                    WHERE moved.object_key = events.object_key AND event_type = 'Selected'
                      AND concat(moved.aggregate_id, '\x1f', settled_slot) = concat(events.aggregate_id, '\x1f', $9) LIMIT 1))
             ORDER BY {place} {direction} LIMIT $10"
        );
        let times = query.times().unwrap_or(Time::MIN_UTC..=Time::MAX_UTC);
        let statement = (self.sql(&sql).maybe_text(query.owner.as_ref()))
            .integer(*places.start())
            .integer(*places.end())
            .time(comparable(*times.start()))
            .time(comparable(*times.end()))
            .json(&query.types)
            .maybe_text(query.actor.as_ref())
            .text(Actor::default())
            .maybe_text(query.slot.as_ref())
            .integer(limit);
        statement.all().await?.into_iter().map(recorded).collect()
    }

    /// One index lookup for each block. Times are not in position order, as a clock can be set
    /// back, so no block is passed over on its neighbours' word.
    async fn blocks_with_times(
        &self,
        blocks: RangeInclusive<u64>,
        times: RangeInclusive<Time>,
    ) -> Result<Vec<u64>> {
        let sql = format!(
            "WITH RECURSIVE blocks(n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM blocks WHERE n < $2)
             SELECT n FROM blocks WHERE $4::timestamptz >= (
                SELECT min(time) FROM blobtend.events WHERE position / {BLOCK} = n AND time >= $3::timestamptz)
             ORDER BY n"
        );
        let statement = (self.sql(&sql).integer(*blocks.start()).integer(*blocks.end()))
            .time(comparable(*times.start()))
            .time(comparable(*times.end()));
        Ok(statement.column().await?.into_iter().map(i64::unsigned_abs).collect())
    }
}

fn blocks_of(after: u64, up_to: u64) -> RangeInclusive<u64> {
    (after + 1) / BLOCK..=up_to / BLOCK
}

/// SQLite compares times as text, so a year must have four digits.
pub(super) fn comparable(time: Time) -> Time {
    const END_OF_9999: Time = Time::from_timestamp(253_402_300_799, 0).unwrap();
    time.clamp(Time::UNIX_EPOCH, END_OF_9999)
}
