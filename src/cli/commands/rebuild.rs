//! `rebuild`.

use std::io::{self, Write};

use blobtend::Rebuilt;
use indicatif::HumanCount as Count;

use crate::session::Session;
use crate::terminal::output::View;
use crate::{Exit, Failure};

pub async fn run(session: &Session, without_seals: bool) -> Result<Exit, Failure> {
    let (blobtend, control) = (session.open_existing().await?, &session.control);
    let rebuild = async {
        if without_seals {
            blobtend.rebuild_without_seals(control).await
        } else {
            blobtend.rebuild(control).await
        }
    };
    session.show(&session.watch(rebuild).await?)
}

impl View for Rebuilt {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let [events, corrected, pointers, objects, totals] =
            [self.events, self.corrected, self.pointers, self.objects, self.totals].map(Count);
        write!(out, "Events read: {events}. ")?;
        match self.corrected {
            0 => writeln!(out, "The projections were right."),
            _ => writeln!(
                out,
                "Rows corrected: {corrected} (pointers {pointers}, objects {objects}, totals {totals})."
            ),
        }
    }
}
