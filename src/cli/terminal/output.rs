//! Results go to stdout, as text or as one JSON value. Everything else goes to stderr.

use std::cell::Cell;
use std::error::Error;
use std::io::{self, BufWriter, Write};

use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Exit, Failure};

/// A value whose text is a view of the same thing that `--json` prints.
pub trait View: Serialize {
    fn write(&self, out: &mut dyn Write) -> io::Result<()>;

    fn exit(&self) -> Exit {
        Exit::Done
    }
}

/// A list that is written as it is read, once: it may have millions of items.
pub struct Streamed<T>(Cell<Option<Items<T>>>);

type Items<T> = Box<dyn Iterator<Item = io::Result<T>>>;

impl<T> Streamed<T> {
    pub fn new<E: Error + Send + Sync + 'static>(
        items: impl Iterator<Item = Result<T, E>> + 'static,
    ) -> Self {
        Self(Cell::new(Some(Box::new(items.map(|item| item.map_err(io::Error::other))))))
    }

    pub fn take(&self) -> impl Iterator<Item = io::Result<T>> {
        self.0.take().into_iter().flatten()
    }
}

impl<T: Serialize> Serialize for Streamed<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut array = to.serialize_seq(None)?;
        self.take().try_for_each(|item| array.serialize_element(&item.map_err(S::Error::custom)?))?;
        array.end()
    }
}

impl<T: Clone + Send + 'static> Streamed<T> {
    /// Asks for the page after each last item, while it is being written.
    pub fn paged<F>(mut page_after: impl FnMut(Option<T>) -> F + 'static) -> Self
    where
        F: Future<Output = blobtend::Result<Vec<T>>>,
    {
        let (runtime, mut last, mut page) = (tokio::runtime::Handle::current(), None, Vec::new().into_iter());
        Self::new(std::iter::from_fn(move || {
            if page.len() == 0 {
                match tokio::task::block_in_place(|| runtime.block_on(page_after(last.take()))) {
                    Ok(next) => (last, page) = (next.last().cloned(), next.into_iter()),
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().map(Ok)
        }))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// For when the arguments may not have parsed.
    pub fn guess() -> Self {
        Self { json: std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json") }
    }

    pub fn show(self, value: &impl View) -> Result<Exit, Failure> {
        to_stdout(|out| if self.json { write_json(out, value) } else { value.write(out) })?;
        Ok(value.exit())
    }

    pub fn failure(self, failure: &Failure) -> Exit {
        let (run, receipt) = match failure {
            Failure::Library(error) => (error.run(), None),
            Failure::ErasedInPart { error, receipt } => (error.run(), Some(&**receipt)),
            _ => (None, None),
        };
        // A second failure while reporting the first has nowhere to go.
        if self.json {
            let mut value = run.map_or_else(|| json!({}), |run| json!(run));
            (value["error"], value["code"]) = (json!(failure.to_string()), json!(failure.kind()));
            if let Some(receipt) = receipt {
                value["receipt"] = json!(receipt);
            }
            let _ = to_stdout(|out| write_json(out, &value));
        } else {
            let _ = run.filter(|run| run.counts.removed + run.counts.orphans > 0).map(|run| self.show(run));
            let _ = receipt.map(|receipt| self.show(receipt));
        }
        let _ = writeln!(io::stderr(), "error: {failure}");
        failure.exit()
    }
}

fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => Err(Failure::io("write the output", why)),
        _ => Ok(()),
    }
}
