//! A directory as a store. Nothing is listed, copied or removed through a symbolic link below the prefix.

mod copy;
mod walk;

use std::path::{Path, PathBuf};
use std::{fs, io, sync::Arc};

use async_trait::async_trait;
use blobtend_domain::{ObjectKey, Prefix, Time};
use object_store::local::LocalFileSystem;

use crate::backend::{Backend, Opened, Pages};
use crate::copy::{Order, Original, Step};
use crate::error::Result;
use crate::proof::Deadline;
use crate::{Error, Removal, Target};

#[derive(Clone)]
struct Directory {
    root: PathBuf,
    /// The prefix's own folder. It may be a link: the marks inside it prove whose it is.
    top: PathBuf,
}

pub(crate) fn open(root: &Path, prefix: &Prefix) -> Result<Opened> {
    let action = || format!("open the directory {}", root.display());
    // A volume that is not mounted must not pass for an empty store.
    fs::read_dir(root).map_err(|why| Error::failed(action(), why))?;
    let objects = LocalFileSystem::new_with_prefix(root).map_err(|error| Error::caused(action(), &error))?;
    Ok((Arc::new(objects.with_fsync(true)), backend(root, prefix)))
}

pub(crate) fn backend(root: &Path, prefix: &Prefix) -> Arc<dyn Backend> {
    Arc::new(Directory { root: root.to_owned(), top: root.join(prefix.as_str()) })
}

/// Whether a key that was found is also spelt so on the disk. Searching folders is slow, and needed
/// only where letter case is ignored.
pub(crate) async fn is_exact(root: &Path, key: &ObjectKey) -> Result<bool> {
    let path = root.join(key.as_str());
    let name = path.file_name().unwrap_or_default();
    for spelling in [name.to_ascii_uppercase(), name.to_ascii_lowercase()] {
        if tokio::fs::try_exists(path.with_file_name(spelling)).await.is_ok_and(|exists| !exists) {
            return Ok(true);
        }
    }
    spells(root, key).await
}

/// Whether the folders on the way to a key list each part of it in this very spelling.
async fn spells(root: &Path, key: &ObjectKey) -> Result<bool> {
    let (mut folder, name) = (root.to_owned(), key.to_string());
    let search = tokio::task::spawn_blocking(move || {
        for part in name.split('/') {
            let names = fs::read_dir(&folder)?.map(|entry| entry.map(|entry| entry.file_name()));
            if !names.collect::<io::Result<Vec<_>>>()?.iter().any(|name| name == part) {
                return Ok(false);
            }
            folder.push(part);
        }
        io::Result::Ok(true)
    });
    match search.await.unwrap_or_else(|why| Err(why.into())) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(false),
        found => found.map_err(|why| Error::failed(format!("look for {key}"), why)),
    }
}

#[async_trait]
impl Backend for Directory {
    fn list(&self, folder: &str, _: Option<&str>) -> Pages {
        walk::pages(self.clone(), folder.to_owned())
    }

    fn takes_offset(&self) -> bool {
        false
    }

    async fn remove(&self, targets: &[&Target], deadline: Deadline) -> Result<Vec<Removal>> {
        let (directory, targets) = (self.clone(), Vec::from_iter(targets.iter().copied().cloned()));
        let remove = move |target: &Target| match directory.remove_file(target, deadline) {
            Ok(answer) => answer,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Removal::Absent,
            Err(error) => Removal::Failed(error.to_string()),
        };
        let removing = tokio::task::spawn_blocking(move || targets.iter().map(remove).collect());
        removing.await.map_err(|why| Error::failed("remove files", why))
    }

    async fn copy(&self, order: Order) -> Step<Original> {
        let directory = self.clone();
        let copying = tokio::task::spawn_blocking(move || directory.copy_file(&order));
        copying.await.map_err(|why| Error::failed("copy files", why))?
    }

    fn copies_at_once(&self) -> usize {
        32
    }

    fn tells_absence(&self) -> bool {
        true
    }

    fn now(&self) -> Option<Time> {
        Some(chrono::Utc::now())
    }
}

impl Directory {
    fn remove_file(&self, target: &Target, deadline: Deadline) -> io::Result<Removal> {
        let path = self.root.join(target.key.as_str());
        if let Some(link) = self.link_on_the_way(&path)? {
            return Err(io::Error::other(format!("{} is a symbolic link", link.display())));
        }
        if let Some(etag) = &target.etag
            && *etag != walk::etag(&path.symlink_metadata()?)
        {
            return Ok(Removal::Changed);
        }
        if deadline.has_passed() {
            return Ok(Removal::Unsent);
        }
        fs::remove_file(&path)?;
        // An empty folder would still name its owner. `remove_dir` fails on any other.
        let _ = self.below_top(&path).skip(1).try_for_each(fs::remove_dir);
        Ok(Removal::Removed)
    }

    fn link_on_the_way<'a>(&self, path: &'a Path) -> io::Result<Option<&'a Path>> {
        for step in self.below_top(path) {
            if step.symlink_metadata()?.is_symlink() {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    /// A path and its parents, up to but not including the prefix's folder, or else the root.
    fn below_top<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let top = if path.starts_with(&self.top) { &self.top } else { &self.root };
        path.ancestors().take_while(move |step| step.starts_with(top) && step != top)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_spelling_on_the_disk_counts() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("users/ann")).unwrap();
        fs::write(root.path().join("users/ann/a.jpg"), "").unwrap();
        for (name, expected) in
            [("users/ann/a.jpg", true), ("users/Ann/a.jpg", false), ("users/ann/A.jpg", false)]
        {
            assert_eq!(spells(root.path(), &name.parse().unwrap()).await, Ok(expected), "{name}");
        }
    }
}
