//! Rows of cells: CSV with any usual separator, and the aligned tables of database shells.

use std::io::Read;

use csv::StringRecord;

use super::cells::{is_decoration, is_named};
use super::lines::{NO_SEPARATOR, Records, builder};
use super::row::{Columns, Row, TableError};
use crate::Result;

/// In the order of how seldom each stands inside a cell.
const SEPARATORS: [u8; 5] = [b'\t', NO_SEPARATOR, b',', b';', b'|'];

/// Where the cells are. [`NO_SEPARATOR`] stands for an aligned table.
pub(super) struct Layout {
    separator: u8,
    /// The header, or the first row of a file without one.
    first: StringRecord,
    has_header: bool,
    owner: usize,
    key: usize,
    slot: Option<usize>,
}

impl Layout {
    /// The layout of a table that starts with this line, if one does.
    pub fn of(line: &str, columns: &Columns) -> Result<Option<Self>, TableError> {
        let number = |name: &str| name.parse::<usize>().ok()?.checked_sub(1);
        let has_header = number(&columns.owner).is_none() || number(&columns.key).is_none();
        for separator in SEPARATORS {
            let record =
                builder(separator).from_reader(line.as_bytes()).into_records().next().and_then(Result::ok);
            let first = cells(separator, record.unwrap_or_default());
            let places = |name: &str| -> Vec<usize> {
                let fits = |(n, cell): &(usize, &str)| {
                    number(name).map_or_else(|| is_named(cell, name), |wanted| wanted == *n)
                };
                first.iter().enumerate().filter(fits).map(|(n, _)| n).collect()
            };
            if places(&columns.owner).is_empty() || places(&columns.key).is_empty() {
                continue;
            }
            let only = |name: &str| match places(name)[..] {
                [place] => Ok(place),
                ref places => Err(TableError::Column { name: name.to_owned(), count: places.len() }),
            };
            let slot =
                columns.slot.as_deref().or((has_header && !places("slot").is_empty()).then_some("slot"));
            let (owner, key, slot) =
                (only(&columns.owner)?, only(&columns.key)?, slot.map(only).transpose()?);
            return Ok(Some(Self { separator, first, has_header, owner, key, slot }));
        }
        Ok(None)
    }

    pub fn read(self, text: impl Read, each: &mut impl FnMut(Row) -> Result<()>) -> Result<()> {
        let (mut records, mut has_begun) = (Records::new(text, self.separator), false);
        while let Some((line, record)) = records.next()? {
            if is_decoration(record.as_slice()) {
                continue;
            }
            let cells = cells(self.separator, record);
            let is_first = self.is_like_the_first(&cells);
            has_begun |= is_first;
            // Exports that were joined repeat their header.
            if has_begun && !(is_first && self.has_header) {
                each(Row { is_unterminated: records.ran_out(), ..self.row(line, &cells)? })?;
            }
        }
        // A quote in a title has swallowed the header.
        if has_begun { Ok(()) } else { Err(TableError::OpenQuote(1).into()) }
    }

    fn is_like_the_first(&self, cells: &StringRecord) -> bool {
        [self.owner, self.key].into_iter().all(|place| cells.get(place) == self.first.get(place))
    }

    /// Refuses what would hide other rows' keys, and so leave their images unprotected.
    fn check_shape(&self, line: u64, cells: &StringRecord) -> Result<(), TableError> {
        let [owner, key] = [self.owner, self.key].map(|place| cells.get(place).unwrap_or_default().trim());
        let has_lines = |cell: &str| cell.contains(['\n', '\r']);
        // Shells do not quote between tabs or bars, so two stray quotes would join the rows between.
        let has_rows = |cell: &str| {
            matches!(self.separator, b'\t' | b'|')
                && has_lines(cell)
                && cell.contains(char::from(self.separator))
        };
        let has_name =
            |place| self.first.get(place).is_some_and(|name| cells.iter().any(|cell| is_named(cell, name)));
        if has_lines(owner) || has_lines(key) || cells.iter().any(has_rows) {
            Err(TableError::OpenQuote(line))
        } else if self.separator == NO_SEPARATOR && owner.is_empty() && !key.is_empty() {
            Err(TableError::Wrapped(line))
        } else if self.has_header && has_name(self.owner) && has_name(self.key) {
            Err(TableError::SecondHeader(line))
        } else {
            Ok(())
        }
    }

    fn row(&self, line: u64, cells: &StringRecord) -> Result<Row, TableError> {
        self.check_shape(line, cells)?;
        let (owner, key) = (cells.get(self.owner), cells.get(self.key));
        let slot = self.slot.map_or(Some(""), |place| cells.get(place));
        let has_extras = cells.iter().skip(self.first.len()).any(|cell| !cell.trim().is_empty());
        Ok(match (owner, slot, key) {
            // `psql` and `mysql` double a backslash between tabs, and spreadsheets do not.
            (Some(owner), ..) if self.separator == b'\t' && owner.contains('\\') && owner != r"\N" => {
                Row::malformed(
                    line,
                    "a backslash in its owner id may be an escape; export it as CSV".into(),
                    cells.iter(),
                )
            }
            (Some(owner), Some(slot), Some(key)) if !has_extras => Row::untyped(line, owner, slot, key),
            _ => {
                let reason = format!("it has {} cells where the table has {}", cells.len(), self.first.len());
                // The key itself may hold the separator.
                let separator = char::from(self.separator).to_string();
                let pairs: Vec<_> =
                    cells.iter().zip(cells.iter().skip(1)).map(|(a, b)| [a, b].join(&separator)).collect();
                Row::malformed(line, reason, cells.iter().chain(pairs.iter().map(String::as_str)))
            }
        })
    }
}

fn cells(separator: u8, record: StringRecord) -> StringRecord {
    if separator != NO_SEPARATOR {
        return record;
    }
    // Bars count only with a space on each side, which keeps `auth0|5f7c` whole.
    let line = format!(" {} ", record.as_slice().replace('│', "|"));
    let inner = record.as_slice().starts_with(['|', '│']).then(|| line.trim().trim_matches('|'));
    inner.unwrap_or(&line).split(" | ").map(str::trim).collect()
}
