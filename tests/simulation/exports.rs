//! The tables that an operator imports. Not all are fresh, whole, or the right one.

use blobtend::Time;
use chrono::TimeDelta;
use rand::RngExt;

use crate::old_application::{TEAM, Table};
use crate::operation::Operation;
use crate::world::World;

#[derive(Debug, Clone)]
pub struct Export {
    pub rows: Table,
    pub taken: Time,
    /// When it is handed to blobtend, which is told this truthfully.
    pub age: TimeDelta,
    pub flaw: Option<Flaw>,
}

#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    Stale,
    CutShort,
    /// It has the second table alone, in which most rows have no image.
    Foreign,
}

impl Export {
    pub fn csv(&self) -> String {
        self.rows.iter().fold("owner,key\n".to_owned(), |csv, (owner, key)| format!("{csv}{owner},{key}\n"))
    }
}

impl World<'_> {
    /// The whole table, as it is now.
    pub fn export(&mut self) -> Export {
        let rows = self.application.table.clone();
        let export = Export { rows, taken: self.now, age: TimeDelta::zero(), flaw: None };
        self.application.exports.push(export.clone());
        export
    }

    pub fn any_export(&mut self) -> Export {
        let earlier = self.application.exports.clone();
        let fresh = self.export();
        match self.random.random_range(0..8) {
            0 if !earlier.is_empty() => {
                let stale = self.pick(&earlier);
                Export { age: self.now - stale.taken, flaw: Some(Flaw::Stale), ..stale }
            }
            1 => {
                let length = self.random.random_range(0..fresh.rows.len());
                let rows = fresh.rows.into_iter().take(length).collect();
                Export { rows, flaw: Some(Flaw::CutShort), ..fresh }
            }
            2 => {
                let without_images = ["club", "crew", "guild"].map(|owner| (owner, String::new()));
                let rows = fresh.rows.into_iter().filter(|row| row.0 == TEAM).chain(without_images).collect();
                Export { rows, flaw: Some(Flaw::Foreign), ..fresh }
            }
            _ => fresh,
        }
    }

    /// An exclusive claim is true only once the application has stopped, and its last table is in.
    pub fn claim(&mut self, exclusive: bool, with_pattern: bool) -> Operation {
        let last_table = (exclusive && self.application.exists()).then(|| self.export());
        Operation::Claim { exclusive, with_pattern, last_table }
    }
}
