//! Lists many key ranges at once.
//!
//! The scan starts as one range. Whenever a page comes back and there is room for more requests,
//! the rest of its range is cut into pieces. There is room as long as parallel requests are
//! answered about as quickly as the first one alone, so a store that gains nothing sees few.

use std::time::{Duration, Instant};

use blobtend_domain::Prefix;
use futures::stream::{BoxStream, Fuse};
use futures::{Stream, StreamExt};
use tokio::task::{JoinError, JoinSet};

use super::{Landmarks, Span, Spans, bounds, guess};
use crate::backend::Pages;
use crate::error::Result;
use crate::s3::S3;
use crate::{Error, Listed, Store};

/// Bounds memory: each range holds one page.
const MAX_WIDTH: usize = 80;
/// How many requests are tried for each that the store has shown it can serve at once.
const GROWTH: f64 = 6.0;
/// A cut wastes up to a page, so no piece is made shorter than this many landmarks.
const MIN_PIECE: usize = 3;

/// MinIO walks its disks anew for each range, and walks on after the range has ended, which slows
/// this scan and the next. Ranges pay there only if it is at least this far away.
const DISTANT: Duration = Duration::from_millis(15);

struct Range {
    pages: Pages,
    /// Everything up to here has been listed.
    after: String,
    up_to: String,
    /// Whether a page has been read, so that nothing may equal `after` any more.
    has_offset: bool,
    /// Keys listed since the last landmark.
    unexplained: u64,
}

struct Fetched {
    range: Range,
    page: Option<Result<Vec<Listed>>>,
    latency: Duration,
    /// The requests under way when this one started, itself included.
    company: usize,
}

struct Scan {
    store: Store,
    folder: String,
    coming_landmarks: Fuse<BoxStream<'static, Landmarks>>,
    landmarks: Landmarks,
    landmarks_left: usize,
    fetches: JoinSet<Fetched>,
    lone_latency: Option<Duration>,
    /// A running average of how many requests the store really serves at once.
    gain: f64,
    max_width: usize,
}

pub(super) fn scan(
    store: Store,
    folder: &Prefix,
    landmarks: impl Stream<Item = Landmarks> + Send + 'static,
) -> Spans {
    let (after, up_to) = bounds(folder);
    let everything = Range { pages: store.list(&after), after, up_to, has_offset: false, unexplained: 0 };
    let mut scan = Scan {
        store,
        folder: folder.as_str().to_owned(),
        coming_landmarks: landmarks.boxed().fuse(),
        landmarks: Landmarks::default(),
        landmarks_left: 0,
        fetches: JoinSet::new(),
        lone_latency: None,
        gain: 1.0,
        max_width: MAX_WIDTH,
    };
    scan.fetch(vec![everything]);
    let step = |mut scan: Scan| async { Ok(scan.next_span().await?.map(|span| (span, scan))) };
    futures::stream::try_unfold(scan, step).boxed()
}

impl Scan {
    async fn next_span(&mut self) -> Result<Option<Span>> {
        let Some(fetched) = self.next_page().await else { return Ok(None) };
        let Fetched { mut range, page, latency, company } =
            fetched.map_err(|why| Error::failed("list", why))?;
        let (span, goes_on) = range.accept(page.transpose()?)?;

        let passed = self.landmarks_in(&span.after, &span.up_to).len();
        self.landmarks_left = self.landmarks_left.saturating_sub(passed);
        if goes_on {
            range.unexplained = if passed > 0 { 0 } else { range.unexplained + span.listed.len() as u64 };
            if self.lone_latency.is_none() && self.is_nearby_minio().await {
                self.max_width = 1;
            }
            self.observe(latency, company);
            let cuts = self.cuts(&range, &span.listed);
            let mut pieces = range.cut_at(cuts, |after| self.store.list_after(&self.folder, Some(after)));
            for piece in
                pieces.iter_mut().filter(|piece| self.landmarks.keys.binary_search(&piece.after).is_ok())
            {
                piece.unexplained = 0;
            }
            self.fetch(pieces);
        }
        Ok(Some(span))
    }

    /// Takes in landmarks meanwhile. It waits for the first, as cuts would otherwise be guessed.
    async fn next_page(&mut self) -> Option<Result<Fetched, JoinError>> {
        loop {
            let may_go_on = !self.landmarks.keys.is_empty() || self.coming_landmarks.is_done();
            tokio::select! {
                biased;
                part = self.coming_landmarks.next(), if !self.coming_landmarks.is_done() => {
                    if let Some(Landmarks { keys, spacing }) = part {
                        self.landmarks_left += keys.len();
                        self.landmarks.keys.extend(keys);
                        self.landmarks.spacing = spacing;
                    }
                }
                fetched = self.fetches.join_next(), if may_go_on => return fetched,
            }
        }
    }

    async fn is_nearby_minio(&mut self) -> bool {
        let is_minio = self.store.backend.as_s3().is_some_and(S3::is_minio);
        let Some(probe) = self.store.probe().ok().filter(|_| is_minio) else { return false };
        for _ in 0..2 {
            // Any answer times the round trip, a refusal too.
            if tokio::time::timeout(DISTANT, self.store.head(probe.key())).await.is_ok() {
                return true;
            }
        }
        false
    }

    fn fetch(&mut self, ranges: Vec<Range>) {
        let company = self.fetches.len() + ranges.len();
        for mut range in ranges {
            self.fetches.spawn(async move {
                let started = Instant::now();
                let page = range.pages.next().await;
                Fetched { range, page, latency: started.elapsed(), company }
            });
        }
    }

    fn observe(&mut self, latency: Duration, company: usize) {
        let speed = self.lone_latency.get_or_insert(latency).div_duration_f64(latency).min(1.0);
        self.gain += (speed * company as f64 - self.gain) / 2.0;
    }

    /// Where to cut what is left of a range, whose last page is given.
    fn cuts(&self, range: &Range, page: &[Listed]) -> Vec<String> {
        let width = ((self.gain * GROWTH) as usize).clamp(1, self.max_width);
        let room = width.saturating_sub(self.fetches.len() + 1);
        let ahead = self.landmarks_in(&range.after, &range.up_to);
        if room == 0 {
            return Vec::new();
        }
        if range.unexplained >= self.landmarks.spacing + 2 * page.len() as u64 {
            // The store holds far more here than was expected.
            let next = ahead.first().filter(|next| **next < range.up_to);
            let mut cuts = guess::cuts(page, &self.folder, next.unwrap_or(&range.up_to));
            cuts.extend(next.cloned());
            return evenly(&cuts, room.min(cuts.len()));
        }
        let fair_share = (ahead.len() * width).div_ceil(self.landmarks_left.max(1));
        let pieces = fair_share.min(room + 1).min(ahead.len() / MIN_PIECE);
        evenly(ahead, pieces.saturating_sub(1))
    }

    fn landmarks_in(&self, after: &str, up_to: &str) -> &[String] {
        let [from, to] =
            [after, up_to].map(|bound| self.landmarks.keys.partition_point(|key| key.as_str() <= bound));
        self.landmarks.keys.get(from..to).unwrap_or_default()
    }
}

impl Range {
    /// Turns the next page, or the end of the listing, into a span. Says if the range goes on.
    fn accept(&mut self, page: Option<Vec<Listed>>) -> Result<(Span, bool)> {
        let has_ended = page.is_none();
        let mut listed = page.unwrap_or_default();
        let starts_early = self.has_offset && listed.first().is_some_and(|first| first.name <= self.after);
        if starts_early || !listed.is_sorted_by(|a, b| a.name < b.name) {
            return Err(Error::Disordered);
        }
        let reached = listed.last().map_or(&self.after, |last| &last.name);
        let goes_on = !has_ended && *reached < self.up_to;
        let up_to = if goes_on { reached } else { &self.up_to }.clone();
        listed.truncate(listed.partition_point(|entry| entry.name <= up_to));
        self.has_offset |= !listed.is_empty();
        let after = std::mem::replace(&mut self.after, up_to.clone());
        Ok((Span { after, up_to, listed }, goes_on))
    }

    fn cut_at(mut self, mut cuts: Vec<String>, list_after: impl Fn(&str) -> Pages) -> Vec<Self> {
        // The pieces cover the range exactly once, whatever the cuts are.
        cuts.retain(|cut| self.after < *cut && *cut < self.up_to);
        cuts.sort();
        cuts.dedup();
        let mut pieces = Vec::new();
        for after in cuts.into_iter().rev() {
            let up_to = std::mem::replace(&mut self.up_to, after.clone());
            let pages = list_after(&after);
            pieces.push(Self { pages, after, up_to, has_offset: true, unexplained: self.unexplained });
        }
        pieces.push(self);
        pieces
    }
}

/// So many of these keys, chosen to leave pieces of about one length.
fn evenly(keys: &[String], count: usize) -> Vec<String> {
    (1..=count)
        .filter_map(|n| keys.get((n * (keys.len() + 1) / (count + 1)).saturating_sub(1)))
        .cloned()
        .collect()
}
