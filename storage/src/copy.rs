//! Copies to the trash and back: look at the source, copy, and look at the copy.

use blobtend_domain::ObjectKey;
use futures::TryStreamExt;
use http::HeaderMap;

use crate::error::Result;
use crate::http::back_off;
use crate::{Error, Store};

/// About six seconds of waiting for a copy that the store has only begun.
const MAX_LOOKS_WHILE_PENDING: u32 = 8;
/// Not every store says that a copy is pending, or shows a new object at once.
const MAX_LOOKS: u32 = 4;

/// The file that a copy was made of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Original {
    /// In bytes.
    pub size: u64,
    /// Without its quotes.
    pub etag: Option<String>,
    /// Whether its own ACL lets anyone read it. For a copy back, what was asked for.
    pub is_public: bool,
}

/// What came of copying one key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Copied {
    /// The store confirmed the copy, and a fresh look at it showed the original's size.
    Whole(Original),
    /// There is no such source.
    Absent,
    /// The source has another ETag than the one that was given, or changed during the copy.
    Changed,
    /// Only for a copy back: the name holds a file, which was left alone.
    Taken,
    /// The store is overloaded, which is no fault of this key.
    Throttled,
    /// This key's own failure: the cause, and the next step.
    Failed(String),
}

/// One copy to make.
#[derive(Debug, Clone)]
pub(crate) struct Order {
    pub from: ObjectKey,
    pub to: ObjectKey,
    pub way: Way,
}

#[derive(Debug, Clone)]
pub(crate) enum Way {
    ToTrash { etag: Option<String> },
    Back { is_public: bool },
}

/// Why a copy goes no further.
pub(crate) enum Stop {
    Key(Copied),
    Store(Error),
}

pub(crate) type Step<T> = Result<T, Stop>;

/// An object, as far as a copy cares.
pub(crate) struct Look {
    pub size: u64,
    pub etag: Option<String>,
    pub headers: HeaderMap,
    pub unfinished: Option<Unfinished>,
}

/// The state of an object that the store itself is still to fill, or has failed to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfinished {
    Pending,
    Abandoned,
}

/// The requests that a copy is made of, on a store that is reached by requests.
pub(crate) trait Copier {
    async fn look(&self, key: &ObjectKey) -> Step<Option<Look>>;

    async fn is_public(&self, _: &ObjectKey) -> Step<bool> {
        Ok(false)
    }

    /// Asks for a copy of exactly this source. Success does not yet show that it is whole.
    async fn send(&self, order: &Order, source: &Look) -> Step<()>;
}

impl Store {
    /// How many copies to have under way at once on this kind of store.
    pub fn copies_at_once(&self) -> usize {
        self.backend.copies_at_once()
    }

    /// Overwrites `to` if an earlier attempt left something there. The copy is never made public.
    pub async fn copy_to_trash(
        &self,
        from: &ObjectKey,
        to: &ObjectKey,
        etag: Option<&str>,
    ) -> Result<Copied> {
        self.copy(from, to, Way::ToTrash { etag: etag.map(str::to_owned) }).await
    }

    /// Never overwrites: looks first, and also sends the store's own condition where it has one.
    pub async fn copy_back(&self, from: &ObjectKey, to: &ObjectKey, is_public: bool) -> Result<Copied> {
        self.copy(from, to, Way::Back { is_public }).await
    }

    async fn copy(&self, from: &ObjectKey, to: &ObjectKey, way: Way) -> Result<Copied> {
        if from == to {
            return Ok(Copied::Failed("a file is no copy of itself; choose another name".into()));
        }
        let copied = match self.backend.copy(Order { from: from.clone(), to: to.clone(), way }).await {
            Ok(original) => Copied::Whole(original),
            Err(Stop::Key(copied)) => copied,
            Err(Stop::Store(error)) => return Err(error),
        };
        // A look does not tell a lost key from a lost bucket, or a key's fault from an expired token.
        if matches!(copied, Copied::Absent | Copied::Failed(_)) {
            self.list(&self.prefix().bookkeeping()).try_next().await?;
        }
        Ok(copied)
    }
}

impl Order {
    pub fn is_back(&self) -> bool {
        matches!(self.way, Way::Back { .. })
    }

    pub fn makes_public(&self) -> bool {
        matches!(self.way, Way::Back { is_public: true })
    }

    /// Whether a source with this ETag is the one that was meant.
    pub fn accepts(&self, found: Option<&str>) -> bool {
        // A store that unpacks an object as it serves it gives the same ETag as a weak one.
        let strong = |etag| str::trim_start_matches(etag, "W/\"");
        match (&self.way, found) {
            (Way::ToTrash { etag: Some(given) }, Some(found)) => strong(given.as_str()) == strong(found),
            _ => true,
        }
    }

    pub async fn carry_out(&self, store: &impl Copier) -> Step<Original> {
        let (source, is_public) = futures::join!(store.look(&self.from), self.prepare(store));
        let source = source?.ok_or(Copied::Absent)?;
        if !self.accepts(source.etag.as_deref()) {
            return Err(Copied::Changed.into());
        }
        match source.unfinished {
            Some(Unfinished::Pending) => {
                return Err(Stop::failed("the store is still writing it; try again later"));
            }
            Some(Unfinished::Abandoned) if self.is_back() => {
                return Err(Stop::failed(format!(
                    "{} is not a whole copy; restore the file from a backup",
                    self.from
                )));
            }
            _ => {}
        }
        let is_public = is_public?;
        match store.send(self, &source).await {
            Ok(()) => self.check(store, &source).await?,
            Err(Stop::Key(Copied::Failed(why))) => self.explain(store, &source, why).await?,
            Err(stop) => return Err(stop),
        }
        Ok(Original { size: source.size, etag: source.etag, is_public })
    }

    /// What can be asked beside the look at the source. Gives whether the file is public.
    async fn prepare(&self, store: &impl Copier) -> Step<bool> {
        match self.way {
            Way::ToTrash { .. } => store.is_public(&self.from).await,
            Way::Back { is_public } => match store.look(&self.to).await? {
                None => Ok(is_public),
                Some(there) => Err(self.in_the_way(&there)),
            },
        }
    }

    async fn check(&self, store: &impl Copier, source: &Look) -> Step<()> {
        let mut looks = 1;
        let copy = loop {
            let copy = store.look(&self.to).await?;
            let max_looks = match &copy {
                Some(Look { unfinished: None, size, .. }) if *size == source.size => return Ok(()),
                Some(Look { unfinished: Some(Unfinished::Pending), .. }) => MAX_LOOKS_WHILE_PENDING,
                _ => MAX_LOOKS,
            };
            if looks >= max_looks {
                break copy;
            }
            tokio::time::sleep(back_off(looks)).await;
            looks += 1;
        };
        self.require_unchanged(store, source).await?;
        Err(match copy {
            None => Stop::failed("the store confirmed the copy, and does not have it; try again"),
            Some(Look { unfinished: Some(state), .. }) => self.unfinished(state),
            Some(copy) => self.wrong_size(copy.size, source.size),
        })
    }

    /// A refusal does not say which condition failed, so both names get another look.
    async fn explain(&self, store: &impl Copier, source: &Look, why: String) -> Step<()> {
        self.require_unchanged(store, source).await?;
        let there = if self.is_back() { store.look(&self.to).await? } else { None };
        match there {
            // The answer was lost, and the repeated request met the copy that the first had made.
            Some(copy) if copy.etag.is_some() && copy.is_like(source) => Ok(()),
            Some(there) => Err(self.in_the_way(&there)),
            None => Err(Stop::failed(why)),
        }
    }

    async fn require_unchanged(&self, store: &impl Copier, source: &Look) -> Step<()> {
        let now = store.look(&self.from).await?.ok_or(Copied::Absent)?;
        if now.is_like(source) { Ok(()) } else { Err(Copied::Changed.into()) }
    }

    fn in_the_way(&self, there: &Look) -> Stop {
        there.unfinished.map_or(Copied::Taken.into(), |state| self.unfinished(state))
    }

    fn unfinished(&self, state: Unfinished) -> Stop {
        Stop::failed(match state {
            Unfinished::Pending => format!("the copy to {} is still pending; try again later", self.to),
            Unfinished::Abandoned => format!("the store gave up the copy to {}; {}", self.to, self.redo()),
        })
    }

    pub fn wrong_size(&self, found: u64, wanted: u64) -> Stop {
        Stop::failed(format!("the copy {} has {found} bytes, not {wanted}; {}", self.to, self.redo()))
    }

    fn redo(&self) -> &'static str {
        if self.is_back() { "remove it by hand, and try again" } else { "try again" }
    }
}

impl Look {
    fn is_like(&self, other: &Self) -> bool {
        (self.size, &self.etag, self.unfinished) == (other.size, &other.etag, other.unfinished)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Stop {
    pub fn failed(why: impl ToString) -> Self {
        Self::Key(Copied::Failed(why.to_string()))
    }
}

impl From<Copied> for Stop {
    fn from(copied: Copied) -> Self {
        Self::Key(copied)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}
