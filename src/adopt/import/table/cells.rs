//! What a row's cells mean, whatever the file's format.

use std::sync::LazyLock;

use blobtend_domain::{OwnerId, Slot};
use regex::Regex;

use super::row::{Fault, Row};

/// Of a malformed row, as what may be its key.
const MAX_FRAGMENTS: usize = 64;

/// What spreadsheets make of an id.
static MANGLED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"\d([.,]\d+)?[eE]\+\d+",                    // 1.2E+11
        r"\d+[.,]0{1,2}",                            // 42.0
        r"[1-9]\d{0,2}([,.' \u{a0}\u{202f}]\d{3})+", // 1,234
        r"[\u{ff10}-\u{ff19}]+",                     // full-width digits
        r#"=".*""#,                                  // a formula that keeps leading zeros
        r"#[A-Z/0]+[!?]|#N/A|NaN",
    ];
    Regex::new(&format!("^({})$", forms.join("|"))).ok()
});

/// The rules and footers that database shells print around rows.
static DECORATION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^[\s+|=:`\-\u{2500}-\u{257f}]*$|^\s*(\(\d+ rows?\)|```\w+|COPY \d+|\d+ rows? in set.*|Time: [\d.]+ ms.*)\s*$").ok()
});

pub(super) fn is_decoration(line: &str) -> bool {
    DECORATION.as_ref().is_some_and(|decoration| decoration.is_match(line))
}

/// Letter case, spaces and dashes do not count.
pub(super) fn is_named(cell: &str, name: &str) -> bool {
    fn plain(text: &str) -> impl Iterator<Item = char> {
        text.trim()
            .chars()
            .flat_map(char::to_lowercase)
            .map(|c| if matches!(c, ' ' | '-' | '\u{a0}') { '_' } else { c })
    }
    plain(cell).eq(plain(name))
}

/// Enough for any key as a URL's path. What goes past it is a query, or no reference at all.
fn start_of(cell: &str) -> String {
    cell[..cell.floor_char_boundary(4_096)].to_owned()
}

fn reference(cell: &str) -> Option<String> {
    unless_null(cell).map(start_of)
}

fn unless_null(cell: &str) -> Option<&str> {
    let trimmed = cell.trim();
    let is_null = trimmed.is_empty() || trimmed.eq_ignore_ascii_case("null") || trimmed == r"\N";
    (!is_null).then_some(cell)
}

impl Row {
    pub(super) fn new(line: u64, owner: &str, slot: &str, value: &str) -> Self {
        let fault = |reason| Fault { owner: start_of(owner), reason, fragments: Vec::new() };
        Self {
            line,
            target: target(owner, slot).map_err(fault),
            value: reference(value),
            is_unterminated: false,
        }
    }

    /// For cells that do not say whether they are text or numbers.
    pub(super) fn untyped(line: u64, owner: &str, slot: &str, value: &str) -> Self {
        let mut row = Self::new(line, owner, slot, value);
        if MANGLED.as_ref().is_some_and(|mangled| mangled.is_match(owner.trim())) {
            let reason = "the owner id looks as if a spreadsheet has reformatted it; export it again, or as a \
                          JSON string if it is right";
            row.target = Err(Fault { owner: start_of(owner), reason: reason.into(), fragments: Vec::new() });
        }
        row
    }

    pub(super) fn malformed<'a>(
        line: u64,
        reason: String,
        fragments: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        // A wide row has too many to keep, so those that look most like keys come first.
        let looks = |text: &str| (text.contains('/'), text.contains('.'));
        let ranks = [(true, true), (true, false), (false, true), (false, false)];
        let likeliest =
            ranks.into_iter().flat_map(|rank| fragments.clone().filter(move |it| looks(it) == rank));
        let fragments = likeliest.filter_map(reference).take(MAX_FRAGMENTS).collect();
        Self {
            line,
            target: Err(Fault { owner: String::new(), reason, fragments }),
            value: None,
            is_unterminated: false,
        }
    }
}

fn target(owner: &str, slot: &str) -> Result<(OwnerId, Slot), String> {
    let owner = unless_null(owner).ok_or("it has no owner")?.trim();
    let parse = || {
        let owner: OwnerId = owner.parse()?;
        owner.check_not_reserved()?;
        let named = unless_null(slot).map(str::trim).filter(|slot| !is_named(slot, Slot::default().as_str()));
        Ok((owner, named.map_or_else(|| Ok(Slot::default()), str::parse)?))
    };
    parse().map_err(|invalid: blobtend_domain::Invalid| invalid.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_only_the_start_of_a_long_cell() {
        let long = "é".repeat(100_000);
        for row in [Row::untyped(1, &long, "", &long), Row::untyped(1, "42", &long, "")] {
            assert!(format!("{row:?}").len() < 10_000);
        }
    }
}
