//! `serve`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use blobtend::http::{HttpOptions, Origin, Server};
use blobtend::{Invalid, LeaseTime, LinkLifetime, PublicUrl, Schedule, Settings, Timetable};
use clap::Args;
use serde::Serialize;
use tokio::net::TcpListener;

use crate::session::Session;
use crate::terminal::output::View;
use crate::{Exit, Failure};

#[derive(Args)]
pub struct Serve {
    /// The IP address and port to answer on; port 0 takes a free one
    #[arg(long, env = "BLOBTEND_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// Where browsers reach this service, for its own links [default: http:// and each request's Host]
    #[arg(long, env = "BLOBTEND_BASE_URL", value_name = "URL")]
    base_url: Option<PublicUrl>,
    /// Sites whose pages may call the API, such as https://app.example.com [default: none]
    #[arg(long, env = "BLOBTEND_ALLOWED_ORIGINS", value_name = "ORIGIN,…", value_delimiter = ',')]
    allowed_origins: Vec<Origin>,
    /// How long a link to an image works [default: 15min]
    #[arg(long, env = "BLOBTEND_LINK_LIFETIME", value_name = "TIME")]
    link_lifetime: Option<LinkLifetime>,
    /// Give out blobtend's own links even if the store can sign, for a store that browsers cannot reach
    #[arg(long, env = "BLOBTEND_OWN_LINKS", value_parser = clap::builder::BoolishValueParser::new())]
    own_links: bool,
    /// How long a client may be silent. Behind a load balancer, set it above the balancer's idle timeout
    #[arg(long, env = "BLOBTEND_CLIENT_TIMEOUT", value_name = "TIME", default_value = "30s", value_parser = patience)]
    client_timeout: Duration,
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

fn patience(text: &str) -> Result<Duration, Invalid> {
    blobtend_domain::parse_timeout("client timeout", text)
}

#[derive(Serialize)]
struct Listening {
    address: SocketAddr,
}

pub async fn run(session: &Session, args: Serve) -> Result<Exit, Failure> {
    let Serve { listen, sweep, reconcile, allow_unknown, lease, .. } = args;
    let Serve { base_url, allowed_origins, link_lifetime, own_links, client_timeout, .. } = args;
    let cannot_listen = |why| Failure::io(format_args!("listen on {listen}"), why);
    let serve = async {
        // First, so that a port that is taken leaves no new database behind.
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let timetable = Timetable { sweep, reconcile, allow_unknown, lease };
        let settings = Settings { link_lifetime, own_links, ..session.settings.clone() };
        let server =
            Server::new(settings, timetable, HttpOptions { base_url, allowed_origins, client_timeout })
                .await?;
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
