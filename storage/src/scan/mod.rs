//! A whole prefix, as sorted pieces that can each be compared with the database on their own.

mod guess;
mod ranges;
mod whole;

use blobtend_domain::Prefix;
use futures::stream::{self, BoxStream};
use futures::{Stream, TryStreamExt};

use crate::backend::Pages;
use crate::error::Result;
use crate::{Error, Listed, Sorted, Spool, Store};

/// Everything that the store holds in `(after, up_to]`, in byte order.
///
/// A scan's spans come in any order. Together they cover the prefix exactly once.
#[derive(Debug)]
pub struct Span {
    pub after: String,
    pub up_to: String,
    pub listed: Vec<Listed>,
}

pub type Spans = BoxStream<'static, Result<Span>>;

/// Keys that are expected in the store, evenly spaced: good places to cut a listing into ranges.
/// Wrong ones cost time, never correctness.
#[derive(Debug, Clone, Default)]
pub struct Landmarks {
    /// In byte order.
    pub keys: Vec<String>,
    /// How many keys are expected from one to the next.
    pub spacing: u64,
}

impl Landmarks {
    /// A little under a page, so that a range of whole gaps ends inside its last page.
    const GAP: u64 = 990;
    const MOST: u64 = 4_096;

    /// The spacing to use for so many keys.
    pub fn spacing_for(keys: u64) -> u64 {
        Self::GAP * keys.div_ceil(Self::GAP * Self::MOST).max(1)
    }
}

impl Store {
    /// Whether [`scan_ranges`](Self::scan_ranges) is worth trying.
    pub fn lists_ranges(&self) -> bool {
        self.backend.takes_offset()
    }

    /// Lists many ranges at once. It ends with [`Disordered`](crate::Error::Disordered) if the
    /// store turns out not to list in order; the spans so far are then worthless.
    ///
    /// The landmarks come in parts, each after the last, so that the scan need not wait for all.
    pub fn scan_ranges(&self, landmarks: impl Stream<Item = Landmarks> + Send + 'static) -> Spans {
        ranges::scan(self.clone(), self.prefix(), landmarks)
    }

    /// Lists in one stream, trusting nothing about its order. `on_page` hears each page's length.
    pub async fn scan_whole(&self, on_page: impl Fn(usize)) -> Result<Spans> {
        whole::scan(self, on_page).await
    }

    /// Everything in a folder, in byte order, by the fastest way that the store allows.
    pub async fn sorted_listing(&self, folder: &Prefix, on_page: impl Fn(usize)) -> Result<Sorted<Listed>> {
        if self.lists_ranges() {
            let spans = ranges::scan(self.clone(), folder, stream::empty());
            match sort(Box::pin(spans.map_ok(|span| span.listed)), &on_page).await {
                Err(Error::Disordered) => {}
                sorted => return sorted,
            }
        }
        sort(self.list(folder.as_str()), on_page).await
    }

    /// Bounds that enclose every key under the prefix, as `(after, up_to]`.
    pub fn bounds(&self) -> (String, String) {
        bounds(self.prefix())
    }
}

fn bounds(folder: &Prefix) -> (String, String) {
    (folder.as_str().to_owned(), format!("{}{}", folder.as_str(), char::MAX))
}

async fn sort(mut pages: Pages, on_page: impl Fn(usize)) -> Result<Sorted<Listed>> {
    let mut spool = Spool::default();
    while let Some(page) = pages.try_next().await? {
        on_page(page.len());
        page.into_iter().try_for_each(|entry| spool.push(entry))?;
    }
    spool.into_sorted()
}
