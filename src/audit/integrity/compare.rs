//! Merges the rows that the events give with those that the projections hold.

use std::iter::Peekable;

use blobtend_projections::{Projector, Rows};

use super::FindingKind;
use super::report::Findings;
use crate::Result;

pub(super) struct Tables {
    pub pointers: Table,
    pub objects: Table,
    pub totals: Table,
}

pub(super) struct Table {
    name: &'static str,
    /// How many leading columns are the primary key.
    key_columns: usize,
    owner_column: Option<usize>,
    rows: Peekable<Rows>,
}

impl Tables {
    pub fn new(pointers: Rows, objects: Rows, totals: Rows) -> Self {
        let table = |name, key_columns, owner_column, rows: Rows| Table {
            name,
            key_columns,
            owner_column,
            rows: rows.peekable(),
        };
        Self {
            pointers: table("pointers", 2, Some(0), pointers),
            objects: table("objects", 1, Some(1), objects),
            totals: table("totals", 0, None, totals),
        }
    }
}

impl Table {
    /// Rows must be expected in the table's order.
    pub fn expect(&mut self, expected: &str, findings: &mut Findings) -> Result<()> {
        if self.rows.next_if(|row| row.as_ref().is_ok_and(|row| row == expected)).is_some() {
            return Ok(());
        }
        let key_columns = self.key_columns;
        let order = |row: &str| columns(row).take(key_columns).cmp(columns(expected).take(key_columns));
        while let Some(row) = self.rows.next_if(|row| !row.as_ref().is_ok_and(|row| order(row).is_gt())) {
            let row = row?;
            if order(&row).is_eq() {
                return if row == expected {
                    Ok(())
                } else {
                    self.differs(Some(&row), Some(expected), findings)
                };
            }
            self.differs(Some(&row), None, findings)?;
        }
        self.differs(None, Some(expected), findings)
    }

    pub fn finish(&mut self, findings: &mut Findings) -> Result<()> {
        while let Some(row) = self.rows.next() {
            self.differs(Some(&row?), None, findings)?;
        }
        Ok(())
    }

    fn differs(&self, found: Option<&str>, expected: Option<&str>, findings: &mut Findings) -> Result<()> {
        let owner = expected.or(found).and_then(|row| columns(row).nth(self.owner_column?));
        let [found, expected] = [found, expected].map(|row| {
            row.map_or("no row".to_owned(), |row| format!("({})", row.replace(Projector::SEPARATOR, ", ")))
        });
        let detail = format!("`{}` has {found}, where the events give {expected}", self.name);
        findings.add(FindingKind::Projection, None, owner, detail)
    }
}

fn columns(row: &str) -> impl Iterator<Item = &str> {
    row.split(Projector::SEPARATOR)
}
