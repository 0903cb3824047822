//! The files in `tests/fixtures`.

use std::fs;
use std::path::PathBuf;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(folder().join(name)).unwrap()
}

/// Every image, with its name, in a fixed order.
pub fn all_fixtures() -> Vec<(String, Vec<u8>)> {
    let mut files: Vec<_> = fs::read_dir(folder())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| [".jpg", ".png", ".webp", ".gif"].iter().any(|ending| name.ends_with(ending)))
        .map(|name| (name.clone(), fixture(&name)))
        .collect();
    assert!(!files.is_empty());
    files.sort();
    files
}
