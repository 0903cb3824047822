//! `docs/safety.md` rests its promises on tests, so those must exist.

use std::fs;
use std::path::Path;

const FOLDERS: [&str; 6] =
    ["tests", "domain/tests", "projections/tests", "reconciler/tests", "storage/tests", "images/tests"];

#[test]
fn every_test_that_the_manual_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources: String = FOLDERS.iter().map(|folder| sources_in(&root.join(folder))).collect();
    let manual = fs::read_to_string(root.join("docs/safety.md")).unwrap();
    let is_a_test = |code: &&str| {
        code.matches('_').count() >= 2 && code.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
    };
    let named: Vec<_> = manual.split('`').skip(1).step_by(2).filter(is_a_test).collect();

    let absent: Vec<_> = named.iter().filter(|name| !sources.contains(&format!("fn {name}("))).collect();
    assert!(!named.is_empty() && absent.is_empty(), "no such tests: {absent:?}");
}

fn sources_in(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| sources_in(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => fs::read_to_string(path).unwrap(),
        Err(_) => String::new(),
    }
}
