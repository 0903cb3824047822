//! How `doctor`'s findings read as text.

use std::io::{self, Write};

use blobtend::{Checkup, Diagnosis, Grade};

use crate::Exit;
use crate::terminal::output::View;

impl View for Diagnosis {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for Checkup { name, result, detail, fix, .. } in &self.checks {
            let result = match result {
                Grade::Ok => "ok",
                Grade::Warning => "warning",
                Grade::Failed => "FAILED",
                Grade::Skipped => "skipped",
            };
            writeln!(out, "{result:<8} {name:<20} {detail}")?;
            fix.iter().try_for_each(|fix| writeln!(out, "{:29} fix: {fix}", ""))?;
        }
        Ok(())
    }

    fn exit(&self) -> Exit {
        if self.ok { Exit::Done } else { Exit::Failed }
    }
}
