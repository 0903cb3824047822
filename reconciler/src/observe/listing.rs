//! Lists the prefix, and puts each name beside what the database knows of it.

use std::sync::Arc;

use blobtend_domain::{Standing, Time};
use blobtend_projections::{Database, Known, KnownPage};
use blobtend_storage::{Landmarks, Listed, Span, Spans};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};

use super::confirm::{Doubt, Suspect, differs};
use super::log::{add_origins, add_protections, ask_the_log};
use crate::error::Result;
use crate::judge::{Evidence, InLog, InStore, Rules};
use crate::run::{Context, Phase, Steer, spawn};

const SPANS_AT_ONCE: usize = 6;
/// The database finds these in about the time that a distant store takes for a page.
const LANDMARKS_AT_ONCE: usize = 200;

/// The whole prefix, in pieces that come in any order.
pub(crate) struct Listing {
    pieces: BoxStream<'static, Result<Piece>>,
    merger: Merger,
    rest: Option<Span>,
}

#[derive(Default)]
pub(crate) struct Piece {
    pub listed: u64,
    /// Selected, and listed as they were verified. That is nearly all, so they are only counted.
    pub live: u64,
    /// Selected, and not listed so.
    pub suspects: Vec<Suspect>,
    pub others: Vec<Evidence>,
    /// The names of copies, which are not judged.
    pub trash: Vec<String>,
    /// What is left of a span in which the database knows more keys than it returns at once.
    rest: Option<Span>,
}

#[derive(Clone)]
struct Merger {
    database: Database,
    rules: Arc<Rules>,
    asked_at: Time,
}

impl Listing {
    /// Many ranges at once. It fails as `Disordered` if the store turns out not to list in order.
    pub async fn in_ranges(context: &Context<'_>, rules: &Rules) -> Self {
        context.control.begin(Phase::Listing);
        Self::of(context, rules, context.store.scan_ranges(landmarks(context).await))
    }

    pub async fn as_one_stream(context: &Context<'_>, rules: &Rules) -> Result<Self> {
        context.control.begin(Phase::Listing);
        let spans = context.store.scan_whole(|listed| context.control.advance(listed)).await?;
        context.control.begin(Phase::Listing);
        Ok(Self::of(context, rules, spans))
    }

    fn of(context: &Context<'_>, rules: &Rules, spans: Spans) -> Self {
        let merger = Merger {
            database: context.database.clone(),
            rules: Arc::new(rules.clone()),
            asked_at: context.started_at,
        };
        let each = merger.clone();
        let pieces = spans.err_into().map_ok(move |span| spawn(each.clone().merge(span)));
        Self { pieces: pieces.try_buffer_unordered(SPANS_AT_ONCE).boxed(), merger, rest: None }
    }

    pub async fn next(&mut self) -> Result<Option<Piece>> {
        let mut piece = match self.rest.take() {
            Some(rest) => Some(spawn(self.merger.clone().merge(rest)).await?),
            None => self.pieces.try_next().await?,
        };
        self.rest = piece.as_mut().and_then(|piece| piece.rest.take());
        Ok(piece)
    }
}

impl Merger {
    /// Merges a span with the projection's rows for the same range. Both are in byte order.
    async fn merge(self, mut span: Span) -> Result<Piece> {
        let Self { database, rules, asked_at } = &self;
        let page = database.known_between(&span.after, &span.up_to).await?;
        let (rows, mut piece) = (page.rows()?, Piece::default());
        if let Some(last) = rows.get(KnownPage::FULL - 1) {
            let listed =
                span.listed.split_off(span.listed.partition_point(|entry| entry.name.as_str() <= last.key));
            piece.rest = Some(Span { after: last.key.to_owned(), up_to: span.up_to, listed });
        }
        piece.listed = span.listed.len() as u64;

        let (mut listing, mut unprojected) = (span.listed.into_iter().peekable(), Vec::new());
        for known in &rows {
            let before = std::iter::from_fn(|| listing.next_if(|entry| entry.name.as_str() < known.key));
            unprojected.extend(before.map(Evidence::listed));
            piece.add(known, listing.next_if(|entry| entry.name == known.key))?;
        }
        unprojected.extend(listing.map(Evidence::listed));

        let is_trash = |key: &mut Evidence| rules.prefix.split_trash(&key.name).is_some();
        piece.trash.extend(unprojected.extract_if(.., is_trash).map(|copy| copy.name));
        piece.listed -= piece.trash.len() as u64;

        add_origins(database, rules, &mut piece.others).await?;
        ask_the_log(database, &mut unprojected, *asked_at).await?;
        piece.others.append(&mut unprojected);
        add_protections(database, &mut piece.others).await?;
        Ok(piece)
    }
}

impl Piece {
    fn add(&mut self, known: &Known<'_>, listed: Option<Listed>) -> Result<()> {
        let doubt = match (known.standing, &listed) {
            (Standing::Selected, None) => Doubt::Absent,
            (Standing::Selected, Some(listed))
                if listed.is_regular && differs(listed, known.size, known.etag) =>
            {
                Doubt::Differs
            }
            (Standing::Selected, Some(listed)) if listed.is_regular => {
                self.live += 1;
                return Ok(());
            }
            _ => {
                let (owner, log) = (Some(known.owner.parse()?), InLog::projected(known));
                self.others.push(Evidence {
                    owner,
                    log,
                    ..Evidence::new(known.key.to_owned(), InStore::from(listed))
                });
                return Ok(());
            }
        };
        let size = listed.map_or(0, |listed| listed.size);
        self.suspects.push(Suspect { key: known.key.parse()?, owner: known.owner.parse()?, size, doubt });
        Ok(())
    }
}

/// They only make the scan faster. If the database is failing, the first span will say so.
async fn landmarks(context: &Context<'_>) -> impl Stream<Item = Landmarks> + use<> {
    let (database, (after, up_to)) = (context.database.clone(), context.store.bounds());
    let totals = database.totals().await.unwrap_or_default();
    let spacing = Landmarks::spacing_for(totals.live + totals.unselected);
    futures::stream::unfold(Some(after), move |after| {
        let (database, up_to) = (database.clone(), up_to.clone());
        async move {
            let after = after?;
            let find =
                async move { Ok(database.every_nth_key(&after, &up_to, spacing, LANDMARKS_AT_ONCE).await?) };
            let keys = spawn(find).await.ok()?;
            let goes_on_after = keys.get(LANDMARKS_AT_ONCE - 1).cloned();
            Some((Landmarks { keys, spacing }, goes_on_after))
        }
    })
}
