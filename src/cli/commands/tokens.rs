//! `token`.

use std::io::{self, Write};

use blobtend::{Actor, NewToken, Role, TokenRecord};
use clap::Subcommand;

use crate::session::Session;
use crate::terminal::output::View;
use crate::views::time;
use crate::{Exit, Failure};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it, this once
    Create {
        /// Whom history names for the token's commands
        name: Actor,
        /// reader (pointers and images), writer (also commands), auditor (also history; changes
        /// nothing) or admin (everything, and erase)
        #[arg(long)]
        role: Role,
    },
    /// List the tokens' names, revoked ones too
    List,
    /// Make a token stop working on every replica
    Revoke {
        /// As `token list` prints it
        name: Actor,
    },
}

pub async fn run(session: &Session, action: Token) -> Result<Exit, Failure> {
    match action {
        Token::Create { name, role } => session.show(&session.open().await?.create_token(&name, role).await?),
        Token::List => session.show(&session.open_existing().await?.tokens().await?),
        Token::Revoke { name } => session.show(&session.open_existing().await?.revoke_token(&name).await?),
    }
}

impl View for NewToken {
    /// Alone, so that `$(blobtend token create …)` is the token.
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", self.token)
    }
}

impl View for TokenRecord {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{:<7}  created {}  {}", self.role, time(self.created_at), self.name)?;
        self.revoked_at.iter().try_for_each(|at| write!(out, "  (revoked {})", time(*at)))?;
        writeln!(out)
    }
}

impl View for Vec<TokenRecord> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_empty() {
            return writeln!(out, "No tokens. Make one with `blobtend token create NAME --role ROLE`.");
        }
        self.iter().try_for_each(|token| token.write(out))
    }
}
