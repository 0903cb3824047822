use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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
