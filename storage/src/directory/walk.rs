//! Lists a directory on several threads, which share the entries of its top folder.

use std::fs::{self, DirEntry, Metadata, ReadDir};
use std::sync::{Mutex, PoisonError};
use std::{io, thread};

use blobtend_domain::Time;
use futures::StreamExt;
use tokio::sync::mpsc::{self, Sender};

use super::Directory;
use crate::backend::{Pages, believable};
use crate::error::Result;
use crate::{Error, Listed};

/// More than the cores, as a cold or remote disk keeps each thread waiting.
const THREADS: usize = 8;
const PAGE: usize = 1_000;

pub(super) fn pages(directory: Directory, folder: String) -> Pages {
    let (sender, mut receiver) = mpsc::channel(THREADS);
    tokio::task::spawn_blocking(move || {
        let path = directory.root.join(folder.trim_end_matches('/'));
        let walk = || match directory.link_on_the_way(&path)? {
            None => walk_in_parallel(fs::read_dir(&path)?, &folder, &sender),
            Some(_) => Ok(()),
        };
        // A folder that is gone is empty, but a volume that is gone must not pass for empty.
        if let Err(why) = directory.root.metadata().and_then(|_| unless_gone(walk())) {
            let _ = sender.blocking_send(Err(Error::caused(format!("list {}", path.display()), &why)));
        }
    });
    futures::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}

fn walk_in_parallel(top: ReadDir, folder: &str, pages: &Sender<Result<Vec<Listed>>>) -> io::Result<()> {
    let top = Mutex::new(top);
    let next = || top.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        let mut walker = Walker { page: Vec::new(), pages };
        walker.walk(std::iter::from_fn(next), folder)?;
        walker.send()
    };
    thread::scope(|scope| {
        let workers = (0..THREADS).map(|_| thread::Builder::new().spawn_scoped(scope, work));
        let workers = workers.collect::<io::Result<Vec<_>>>()?;
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|_| Err(io::Error::other("a thread died"))))
    })
}

struct Walker<'a> {
    page: Vec<Listed>,
    pages: &'a Sender<Result<Vec<Listed>>>,
}

impl Walker<'_> {
    fn walk(&mut self, entries: impl Iterator<Item = io::Result<DirEntry>>, folder: &str) -> io::Result<()> {
        for entry in entries {
            unless_gone(entry.and_then(|entry| self.visit(&entry, folder)))?;
        }
        Ok(())
    }

    fn visit(&mut self, entry: &DirEntry, folder: &str) -> io::Result<()> {
        let name = format!("{folder}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            let inside = fs::read_dir(entry.path())
                .map_err(|why| io::Error::new(why.kind(), format!("{name}: {why}")))?;
            return self.walk(inside, &(name + "/"));
        }
        let metadata = entry.metadata()?;
        self.page.push(Listed {
            name,
            size: metadata.len(),
            modified: modified(&metadata).and_then(believable),
            etag: Some(etag(&metadata)),
            is_regular: metadata.is_file(),
        });
        if self.page.len() == PAGE { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> io::Result<()> {
        let page = std::mem::take(&mut self.page);
        self.pages.blocking_send(Ok(page)).map_err(|_| io::Error::other("nobody is reading the listing"))
    }
}

/// Other runs remove files while this one walks.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn modified(metadata: &Metadata) -> Option<Time> {
    let since_epoch = metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Time::from_timestamp_micros(since_epoch.as_micros().try_into().ok()?)
}

/// The ETag that object_store gives the same file.
pub(super) fn etag(metadata: &Metadata) -> String {
    let modified = modified(metadata).unwrap_or_default();
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    let inode = 0;
    format!("{inode:x}-{:x}-{:x}", modified.timestamp_micros(), metadata.len())
}
