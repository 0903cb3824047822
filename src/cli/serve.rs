//! `serve`.

use std::io::{self, Write};
use std::net::SocketAddr;

use blobtend::http::Server;
use blobtend::{LeaseTime, Schedule, Timetable};
use clap::Args;
use serde::Serialize;
use tokio::net::TcpListener;

use crate::output::View;
use crate::terminal::Session;
use crate::{Exit, Failure};

#[derive(Args)]
pub struct Serve {
    /// The IP address and port to answer on; port 0 takes a free one
    #[arg(long, env = "BLOBTEND_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// When to sweep: an interval such as 5min, a cron expression in UTC, or off
    #[arg(long, env = "BLOBTEND_SWEEP", value_name = "WHEN", default_value_t = Timetable::default().sweep)]
    sweep: Schedule,
    /// When to reconcile, in the same forms
    #[arg(long, env = "BLOBTEND_RECONCILE", value_name = "WHEN", default_value_t = Timetable::default().reconcile)]
    reconcile: Schedule,
    /// Let each reconcile also delete orphans that the log does not know, if there are at most N
    #[arg(long, value_name = "N")]
    allow_unknown: Option<u64>,
    /// How long this replica may be silent before another takes over its job
    #[arg(long, env = "BLOBTEND_LEASE", value_name = "TIME", default_value_t)]
    lease: LeaseTime,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.strip_prefix("localhost:").map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
    text.parse().map_err(|_| "must be an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

#[derive(Serialize)]
struct Listening {
    address: SocketAddr,
}

pub async fn run(session: &Session, args: Serve) -> Result<Exit, Failure> {
    let Serve { listen, sweep, reconcile, allow_unknown, lease } = args;
    let cannot_listen = |why| Failure::io(format_args!("listen on {listen}"), why);
    let serve = async {
        // First, so that a port that is taken leaves no new database behind.
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let timetable = Timetable { sweep, reconcile, allow_unknown, lease };
        let server = Server::new(session.settings.clone(), timetable).await?;
        session.show(&Listening { address: listener.local_addr().map_err(cannot_listen)? })?;
        server.run(listener, &session.control).await?;
        Ok(Exit::Done)
    };
    session.see_through(serve).await
}

impl View for Listening {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "Listening on http://{}", self.address)
    }
}
