//! A copy in a directory is a hard link, which leaves the original's ETag as it is.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::Directory;
use super::walk::etag;
use crate::copy::{Copied, Order, Original, Step, Stop};

/// A removal takes away each folder that it leaves empty, even one that was made a moment ago.
const MAX_ATTEMPTS: u32 = 8;
const UNFINISHED: &str = ".blobtend-copy-";

impl Directory {
    pub(super) fn copy_file(&self, order: &Order) -> Step<Original> {
        let (from, to) = (self.root.join(order.from.as_str()), self.root.join(order.to.as_str()));
        let source = self.regular_file(&from)?;
        let seen = etag(&source);
        if !order.accepts(Some(&seen)) {
            return Err(Copied::Changed.into());
        }
        let require_unchanged = || match etag(&self.regular_file(&from)?) {
            now if now == seen => Step::Ok(()),
            _ => Err(Copied::Changed.into()),
        };
        for attempt in 1.. {
            let placed = self.make_folders(&to).and_then(|()| place(&from, &to, &source, order.is_back()));
            require_unchanged()?;
            match placed {
                Ok(()) => break,
                Err(why) if why.kind() == ErrorKind::AlreadyExists && order.is_back() => {
                    return Err(Copied::Taken.into());
                }
                Err(why) if why.kind() == ErrorKind::NotFound && attempt < MAX_ATTEMPTS => {}
                Err(why) => return Err(failed(&to, &why)),
            }
        }
        let copy = self.sync_folders(&to).and_then(|()| to.symlink_metadata());
        match copy.map_err(|why| failed(&to, &why))?.len() {
            size if size == source.len() => {
                Ok(Original { size, etag: Some(seen), is_public: order.makes_public() })
            }
            size => Err(order.wrong_size(size, source.len())),
        }
    }

    fn regular_file(&self, path: &Path) -> Step<Metadata> {
        match self.link_on_the_way(path).and_then(|link| Ok((link, path.symlink_metadata()?))) {
            Ok((Some(link), _)) => Err(failed(path, &is_a_link(link))),
            Ok((None, found)) if found.is_file() => Ok(found),
            Ok((None, found)) if found.is_dir() => Err(Copied::Absent.into()),
            Ok(_) => Err(Stop::failed("it is not a regular file; move it by hand")),
            Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Err(Copied::Absent.into())
            }
            Err(why) => Err(failed(path, &why)),
        }
    }

    /// From the top down, so that nothing is made behind a link.
    fn make_folders(&self, file: &Path) -> io::Result<()> {
        let folders = Vec::from_iter(file.ancestors().skip(1).take_while(|folder| *folder != self.root));
        for folder in folders.into_iter().rev() {
            match fs::create_dir(folder) {
                Err(why) if why.kind() == ErrorKind::AlreadyExists => {}
                made => made?,
            }
            if folder.symlink_metadata()?.is_symlink() && !self.top.starts_with(folder) {
                return Err(is_a_link(folder));
            }
        }
        Ok(())
    }

    /// Also those that were there: whoever made one may not have synced it yet.
    fn sync_folders(&self, file: &Path) -> io::Result<()> {
        let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
        // Only Unix can open a folder.
        if cfg!(unix) { folders.try_for_each(|folder| File::open(folder)?.sync_all()) } else { Ok(()) }
    }
}

/// Whatever `to` holds is replaced in one step or not at all: it may be the last copy by now.
fn place(from: &Path, to: &Path, source: &Metadata, only_if_absent: bool) -> io::Result<()> {
    let folder = to.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut beside = tempfile::Builder::new();
    beside.prefix(UNFINISHED);
    match fs::hard_link(from, to) {
        Ok(()) => return Ok(()),
        Err(why) if why.kind() == ErrorKind::NotFound => return Err(why),
        Err(why) if why.kind() == ErrorKind::AlreadyExists && only_if_absent => return Err(why),
        Err(why) if why.kind() == ErrorKind::AlreadyExists => {
            if cfg!(unix) && etag(&to.symlink_metadata()?) == etag(source) {
                return Ok(());
            }
            if let Ok(link) = beside.make_in(folder, |name| fs::hard_link(from, name)) {
                let link = link.into_temp_path();
                // Dropped afterwards, as a rename onto another link of the same file does nothing.
                return fs::rename(&link, to);
            }
        }
        // Another mount, another user's file, or a disk without links.
        Err(_) => {}
    }
    let mut copy = beside.tempfile_in(folder)?;
    write_like(from, source, copy.as_file_mut())?;
    let placed = if only_if_absent { copy.persist_noclobber(to) } else { copy.persist(to) };
    Ok(placed.map(drop)?)
}

fn write_like(from: &Path, source: &Metadata, copy: &mut File) -> io::Result<()> {
    io::copy(&mut File::open(from)?, copy)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only a member may give it to a group.
        let _ = fchown(&*copy, None, Some(source.gid()));
        let _ = fchown(&*copy, Some(source.uid()), None);
    }
    copy.set_permissions(source.permissions())?;
    copy.set_modified(source.modified()?)?;
    copy.sync_all()
}

fn is_a_link(path: &Path) -> io::Error {
    io::Error::other(format!("{} is a symbolic link", path.display()))
}

fn failed(path: &Path, why: &io::Error) -> Stop {
    let next = match why.kind() {
        ErrorKind::PermissionDenied => "let this user read the file, and write in that folder",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room, and try again",
        _ => "put that right, or move the file by hand",
    };
    Stop::failed(format!("cannot copy at {}: {why}; {next}", path.display()))
}
