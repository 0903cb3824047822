//! The command line. It only translates: arguments into library calls, and results into text or
//! JSON and an exit code.

mod args;
mod commands;
mod failure;
mod session;
mod terminal;
mod views;

use std::process::ExitCode;

use args::grammar::{Cli, Command};
use commands::{
    adoption, audit, cleanup, completions, demo, history, images, protect, questions, rebuild, records,
    retry, tokens, undo,
};
use failure::{Exit, Failure};
use session::Session;
use terminal::output::Output;
use terminal::person::start_logging;

/// A scan allocates two small strings for each key, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let result = Cli::read().and_then(|cli| {
        start_logging(cli.log_level(), cli.global.log_format);
        let runtime = tokio::runtime::Runtime::new().map_err(|why| Failure::io("start", why))?;
        let result = runtime.block_on(run(cli));
        // An interrupted command may have left a thread waiting for input.
        runtime.shutdown_background();
        result
    });
    let exit = result
        .unwrap_or_else(|failure| Output::guess().failure(&failure.without_secrets(std::env::args_os())));
    ExitCode::from(exit as u8)
}

async fn run(Cli { global, command }: Cli) -> Result<Exit, Failure> {
    let session = Session::new(global.settings(), Output { json: global.json });
    let changes_a_pointer = matches!(
        command,
        Command::Upload { .. }
            | Command::Select { .. }
            | Command::Clear { .. }
            | Command::Erase { dry_run: false, .. }
    );
    let result = session.until_interrupted(dispatch(command, &session)).await;
    if changes_a_pointer && result.is_ok() {
        retry::leave_running(&session).await;
    }
    session.close().await;
    result
}

async fn dispatch(command: Command, session: &Session) -> Result<Exit, Failure> {
    match command {
        Command::Demo { folder } => demo::run(session, &folder).await,
        Command::Upload { change, file } => images::upload(session, change, &file).await,
        Command::Select { change, key } => {
            session.show(&change.on(session.open_existing().await?).select(&key).await?)
        }
        Command::Clear { change } => session.show(&change.on(session.open_to_clean().await?).clear().await?),
        Command::Show { target, at } => {
            let slot = target.on(session.open_existing().await?);
            match at {
                Some(moment) => session.show(&slot.pointer_at(&moment).await?),
                None => session.show(&slot.pointer().await?),
            }
        }
        Command::Download { target, output } => images::download(session, target, output).await,
        Command::History(args) => history::run(session, args).await,
        Command::Explain { key } => session.show(&session.open_existing().await?.explain(&key).await?),
        Command::Receipt { owner, after } => questions::receipt(session, &owner, after).await,
        Command::Reconcile(options) => cleanup::reconcile(session, options).await,
        Command::Sweep => cleanup::sweep(session).await,
        Command::Erase { owner, dry_run: true, .. } => cleanup::preview_erase(session, &owner).await,
        Command::Trash { action } => undo::trash(session, action).await,
        Command::Restore(args) => undo::restore(session, args).await,
        Command::Revert(args) => undo::revert(session, args).await,
        Command::Protect { action } => protect::run(session, action).await,
        Command::Erase { owner, yes, .. } => cleanup::erase(session, &owner, yes).await,
        Command::Claim(terms) => cleanup::claim(session, terms).await,
        Command::Import(options) => adoption::import(session, options).await,
        Command::Legacy(action) => adoption::legacy(session, action).await,
        #[cfg(feature = "server")]
        Command::Serve(args) => commands::serve::run(session, *args).await,
        Command::Token(action) => tokens::run(session, action).await,
        Command::Audit(action) => audit::run(session, action).await,
        Command::Doctor => session.show(&blobtend::Blobtend::doctor(&session.settings).await),
        Command::Rebuild { without_seals } => rebuild::run(session, without_seals).await,
        Command::RetryOverdue => retry::run(session).await,
        Command::Status => session.show(&session.open_existing().await?.status().await?),
        Command::Runs { limit } => session.show(&session.open_existing().await?.runs(limit).await?),
        Command::Queue { action } => records::queue(session, action).await,
        Command::Config { action } => records::config(session, action).await,
        Command::Completions { shell } => session.show(&completions::script(shell)),
    }
}
