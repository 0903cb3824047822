//! `completions`.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use serde::Serialize;

use crate::args::grammar::Cli;
use crate::terminal::output::View;

const NAME: &str = "blobtend";

#[derive(Serialize)]
pub struct Completions {
    script: String,
}

pub fn script(shell: Shell) -> Completions {
    let whole = Cli::command();
    // clap_complete would offer hidden commands too.
    let offered = whole.get_subcommands().filter(|command| !command.is_hide_set());
    let mut grammar = Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(offered);
    // Not straight to stdout, as it panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, NAME, &mut script);
    Completions { script: String::from_utf8_lossy(&script).into_owned() }
}

impl View for Completions {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.script.as_bytes())
    }
}
