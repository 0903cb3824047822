//! What a row's cells mean, whatever the file's format.

use std::sync::LazyLock;

use blobtend_domain::{OwnerId, Slot};
use regex::Regex;

use super::{Fault, Row};

/// `1.2E+11`, `42.0`, `1,234` and `="007"`: what spreadsheets make of an id.
static REFORMATTED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^(\d([.,]\d+)?[eE]\+\d+|\d+[.,]0{1,2}|[1-9]\d{0,2}([, \u{a0}\u{202f}']\d{3})+|=".*")$"#)
        .ok()
});

/// The rules and footers that database shells print around rows.
static DECORATION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^[\s+|=:\-\u{2500}-\u{257f}]*$|^\s*(\(\d+ rows?\)|COPY \d+|\d+ rows? in set.*|Time: [\d.]+ ms.*)\s*$").ok()
});

pub(super) fn is_decoration(line: &str) -> bool {
    DECORATION.as_ref().is_some_and(|decoration| decoration.is_match(line))
}

/// Letter case, spaces and dashes do not count.
pub(super) fn is_named(cell: &str, name: &str) -> bool {
    let plain = |text: &str| text.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_");
    cell == name || plain(cell) == plain(name)
}

fn unless_null(cell: &str) -> Option<&str> {
    let trimmed = cell.trim();
    let is_null = trimmed.is_empty() || trimmed.eq_ignore_ascii_case("null") || trimmed == r"\N";
    (!is_null).then_some(cell)
}

impl Row {
    pub(super) fn new(line: u64, owner: &str, slot: &str, value: &str) -> Self {
        let fault = |reason| Fault { owner: owner.to_owned(), reason, fragments: Vec::new() };
        Self {
            line,
            target: target(owner, slot).map_err(fault),
            value: unless_null(value).map(str::to_owned),
        }
    }

    pub(super) fn malformed<'a>(line: u64, reason: String, fragments: impl Iterator<Item = &'a str>) -> Self {
        let fragments = fragments.filter_map(unless_null).map(str::to_owned).collect();
        Self { line, target: Err(Fault { owner: String::new(), reason, fragments }), value: None }
    }
}

fn target(owner: &str, slot: &str) -> Result<(OwnerId, Slot), String> {
    let owner = unless_null(owner).ok_or("it has no owner")?.trim();
    if REFORMATTED.as_ref().is_some_and(|number| number.is_match(owner)) {
        return Err(
            "the owner id looks like a number that a spreadsheet has reformatted; export it as text".into()
        );
    }
    let parse = || {
        let owner: OwnerId = owner.parse()?;
        owner.check_not_reserved()?;
        Ok((owner, unless_null(slot).map_or_else(|| Ok(Slot::default()), |slot| slot.trim().parse())?))
    };
    parse().map_err(|invalid: blobtend_domain::Invalid| invalid.to_string())
}
