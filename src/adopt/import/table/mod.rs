//! Reads a pointer table as `psql`, `mysql`, `sqlite3` and spreadsheets export it.

mod cells;
mod delimited;
mod json;
mod lines;
mod row;

use std::io::{Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Result;
use delimited::Layout;
pub(super) use row::Row;
pub use row::{Columns, TableError};

/// The header, or the first JSON object, must be within this many bytes of the start.
const HEAD: u64 = 64 << 10;

pub(super) fn read(
    input: impl Read,
    columns: &Columns,
    each: &mut impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut head = Vec::new();
    text.by_ref().take(HEAD).read_to_end(&mut head).map_err(TableError::from)?;
    let start = String::from_utf8_lossy(&head).into_owned();
    let text = Cursor::new(head).chain(text);

    let lines = || start.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    if lines().next().is_none() {
        return Err(TableError::Empty.into());
    }
    for line in lines() {
        if json::starts_rows(line) {
            return json::read(text, columns, each);
        }
        if let Some(layout) = Layout::of(line, columns)? {
            return layout.read(text, each);
        }
    }
    Err(TableError::NoHeader { owner: columns.owner.clone(), key: columns.key.clone() }.into())
}
