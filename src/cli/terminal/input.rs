use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use crate::Failure;

/// A file that the user named, or standard input for `-`.
pub fn open(file: &Path) -> Result<Box<dyn Read + Send>, Failure> {
    let unreadable = |why| Failure::bad_file("read", file, why);
    match file.to_str() {
        Some("-") => Ok(Box::new(io::stdin())),
        _ if file.is_dir() => Err(unreadable(io::ErrorKind::IsADirectory.into())),
        _ => Ok(Box::new(File::open(file).map_err(unreadable)?)),
    }
}

/// The whole seconds since what [`open`] reads was last written. Zero for a pipe, or a date in the future.
pub fn age(file: &Path) -> Duration {
    let metadata = if file == Path::new("-") { stdin_metadata() } else { fs::metadata(file) };
    let age = metadata.ok().filter(Metadata::is_file).and_then(|file| file.modified().ok()?.elapsed().ok());
    Duration::from_secs(age.unwrap_or_default().as_secs())
}

fn stdin_metadata() -> io::Result<Metadata> {
    #[cfg(unix)]
    let stdin = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?;
    #[cfg(windows)]
    let stdin = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned()?;
    File::from(stdin).metadata()
}
