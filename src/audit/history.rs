//! Reading what happened.

use blobtend_domain::{Invalid, Moment, OwnerId};
use blobtend_projections::{HistoryQuery, Recorded};

use crate::{Blobtend, Result};

impl Blobtend {
    /// Every event of an owner, oldest first.
    pub async fn history(&self, owner: &OwnerId) -> Result<Vec<Recorded>> {
        Ok(self.db().history(owner, 0, usize::MAX).await?)
    }

    /// The events that pass a query's filters, in position order. To read many, set a limit and go on
    /// with [`HistoryQuery::continued_from`].
    pub async fn search_history(&self, query: &HistoryQuery) -> Result<Vec<Recorded>> {
        if let Some((since, until)) = query.since.zip(query.until)
            && (since.start().zip(until.end()).is_some_and(|(start, end)| start > end)
                || since.position().zip(until.position()).is_some_and(|(first, last)| first > last))
        {
            let why = format!("from {since} until {until} ends before it begins; swap the two");
            return Err(Invalid::new("range", why).into());
        }
        for moment in [query.since, query.until].into_iter().flatten() {
            self.check_reached(moment).await?;
        }
        Ok(self.db().search(query).await?)
    }

    /// A number beyond the log was probably not meant as a position.
    pub(crate) async fn check_reached(&self, moment: Moment) -> Result<()> {
        let Some(position) = moment.position() else { return Ok(()) };
        let last = self.db().last_position().await?;
        if position <= last {
            return Ok(());
        }
        let why = format!(
            "{position} is beyond the log, which ends at {last}; if a date was meant, write it as 2027-03-03"
        );
        Err(Invalid::new("position", why).into())
    }
}
