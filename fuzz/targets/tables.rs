//! The rows of an import. An input is a table, or the middle of one.

#![no_main]

// The library's only way to this module leads through a database, which would be far too slow.
#[allow(unfulfilled_lint_expectations, reason = "nothing is public here")]
#[path = "../../src/adopt/import/table/mod.rs"]
mod table;

use std::io::{self, Read};

use table::{Columns, Row};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const LAST_KEY: &str = "avatars/last.jpg";
/// How a table starts, and its last row.
const FORMATS: [(&str, &str); 5] = [
    ("owner,key\n", "\nlast,avatars/last.jpg\n"),
    ("owner\tkey\n", "\nlast\tavatars/last.jpg\n"),
    ("owner|key\n", "\nlast|avatars/last.jpg\n"),
    (" owner | key\n", "\n last  | avatars/last.jpg\n"),
    ("{\"owner\":1,\"key\":null}\n", "\n{\"owner\":\"last\",\"key\":\"avatars/last.jpg\"}\n"),
];

// Setting up a CSV reader is slow, so an input gets only one of the checks.
libfuzzer_sys::fuzz_target!(|input: &[u8]| match input.len() % (FORMATS.len() + 2) {
    0 => a_pipe_gives_the_rows_of_a_file(input, &Columns::default()),
    1 => a_pipe_gives_the_rows_of_a_file(input, &Columns { owner: "1".into(), key: "2".into(), slot: None }),
    other => nothing_hides_the_last_row(input, FORMATS[other - 2]),
});

fn a_pipe_gives_the_rows_of_a_file(table: &[u8], columns: &Columns) {
    let rows = read(table, columns);
    assert_eq!(rows, read(Trickle(table), columns));

    let (rows, breaks) = (rows.unwrap_or_default(), table.iter().filter(|it| matches!(it, b'\n' | b'\r')));
    assert!(rows.is_sorted_by_key(|row| row.line));
    assert!(rows.last().is_none_or(|row| row.line <= breaks.count() as u64 + 1));
}

/// A key that is passed over in silence would look like an orphan.
fn nothing_hides_the_last_row(middle: &[u8], (start, last_row): (&str, &str)) {
    if let Ok(rows) = read(start.as_bytes().chain(middle).chain(last_row.as_bytes()), &Columns::default()) {
        assert!(rows.last().is_some_and(names_the_last_key), "{rows:?}");
    }
}

fn read(input: impl Read, columns: &Columns) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    let mut keep = |row| {
        rows.push(row);
        Ok(())
    };
    table::read(input, columns, &mut keep).map_err(|why| why.to_string())?;
    Ok(rows)
}

fn names_the_last_key(row: &Row) -> bool {
    let fragments = row.target.as_ref().err().map_or(&[][..], |fault| &fault.fragments);
    // A refused row keeps only so many.
    fragments.len() == 64 || row.value.iter().chain(fragments).any(|value| value == LAST_KEY)
}

struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(7).read(buffer)
    }
}
