//! Sorts any number of items in bounded memory, through one unnamed temporary file.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::{Serialize, de::DeserializeOwned};

use crate::Error;
use crate::error::Result;

/// Items held before a sorted run goes to disk. Fewer than this never touch it.
const RUN: usize = 1 << 15;
/// Items of each run that are held while merging.
const BLOCK: usize = 1 << 6;

#[derive(Debug)]
pub struct Spool<T> {
    held: Vec<T>,
    file: Option<File>,
    runs: Vec<Run<T>>,
}

/// A sorted run: some items in memory, then blocks of the file, as offset and length.
#[derive(Debug)]
struct Run<T> {
    items: VecDeque<T>,
    blocks: VecDeque<(u64, usize)>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { held: Vec::new(), file: None, runs: Vec::new() }
    }
}

impl<T: Ord + Serialize + DeserializeOwned> Spool<T> {
    pub fn push(&mut self, item: T) -> Result<()> {
        self.held.push(item);
        if self.held.len() == RUN { self.spill().map_err(temporary_file) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.held.sort_unstable();
        let mut blocks = VecDeque::new();
        for block in self.held.chunks(BLOCK) {
            let bytes = postcard::to_stdvec(block).map_err(io::Error::other)?;
            blocks.push_back((file.stream_position()?, bytes.len()));
            file.write_all(&bytes)?;
        }
        self.held.clear();
        self.runs.push(Run { items: VecDeque::new(), blocks });
        Ok(())
    }

    pub fn into_sorted(mut self) -> Result<Sorted<T>> {
        self.held.sort_unstable();
        self.runs.push(Run { items: self.held.into(), blocks: VecDeque::new() });
        let mut sorted = Sorted { file: self.file, runs: self.runs, heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }
}

/// A spool's items, smallest first.
#[derive(Debug)]
pub struct Sorted<T> {
    file: Option<File>,
    runs: Vec<Run<T>>,
    heads: BinaryHeap<Reverse<(T, usize)>>,
}

impl<T: Ord + DeserializeOwned> Sorted<T> {
    pub fn peek(&self) -> Option<&T> {
        self.heads.peek().map(|Reverse((item, _))| item)
    }

    /// The next items, at most so many. Empty at the end.
    pub fn next_batch(&mut self, limit: usize) -> Result<Vec<T>> {
        self.by_ref().take(limit).collect()
    }

    /// Like [`next_batch`](Self::next_batch), but goes on, up to `bound`, while the next item
    /// belongs with the last.
    pub fn next_groups(
        &mut self,
        limit: usize,
        bound: usize,
        belongs: impl Fn(&T, &T) -> bool,
    ) -> Result<Vec<T>> {
        let mut batch = self.next_batch(limit)?;
        while batch.len() < bound
            && batch.last().zip(self.peek()).is_some_and(|(last, next)| belongs(last, next))
        {
            batch.extend(self.next().transpose()?);
        }
        Ok(batch)
    }

    /// The next item, if it passes the test.
    pub fn next_if(&mut self, test: impl FnOnce(&T) -> bool) -> Result<Option<T>> {
        if self.peek().is_some_and(test) { self.next().transpose() } else { Ok(None) }
    }

    fn advance(&mut self, index: usize) -> Result<()> {
        let run = &mut self.runs[index];
        if run.items.is_empty()
            && let Some((file, block)) = self.file.as_mut().zip(run.blocks.pop_front())
        {
            run.items = read_block(file, block).map_err(temporary_file)?;
        }
        self.heads.extend(run.items.pop_front().map(|item| Reverse((item, index))));
        Ok(())
    }
}

impl<T: Ord + DeserializeOwned> Iterator for Sorted<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let Reverse((item, run)) = self.heads.pop()?;
        Some(self.advance(run).map(|()| item))
    }
}

fn read_block<T: DeserializeOwned>(
    file: &mut File,
    (offset, length): (u64, usize),
) -> io::Result<VecDeque<T>> {
    let mut bytes = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

fn temporary_file(why: io::Error) -> Error {
    Error::failed(format!("use a temporary file in {} (set TMPDIR)", std::env::temp_dir().display()), why)
}
