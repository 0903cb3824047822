//! `upload` and `download`: images to and from files.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use blobtend::Error;
use blobtend::images::{self, MAX_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::args::slots::{Change, Target};
use crate::session::Session;
use crate::terminal::output::to_stdout;
use crate::{Exit, Failure};

pub async fn upload(session: &Session, mut change: Change, file: &Path) -> Result<Exit, Failure> {
    let pointer = match session.open_existing().await {
        Ok(blobtend) => {
            let upload = change.on(blobtend).begin_upload().await?;
            upload.store(read(file).await?).await?.commit().await?
        }
        Err(Error::NoDatabase(_)) => {
            // A bad image must not leave a new database behind.
            let image = images::prepare(&read(file).await?).map_err(Error::from)?;
            // When this command began, every slot was at revision 0.
            change.if_revision = change.if_revision.or((!change.last_wins).then_some(0));
            change.on(session.open().await?).upload(image.bytes).await?
        }
        Err(error) => return Err(error.into()),
    };
    session.show(&pointer)
}

/// Reads one byte past the limit at most, which is enough for the check to refuse it.
async fn read(file: &Path) -> Result<Vec<u8>, Failure> {
    let reading = async {
        let source: Box<dyn AsyncRead + Unpin> = if file == "-" {
            Box::new(tokio::io::stdin())
        } else {
            Box::new(tokio::fs::File::open(file).await?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).await.map(|_| bytes)
    };
    reading.await.map_err(|why| Failure::bad_file("read", file, why))
}

pub async fn download(session: &Session, target: Target, file: Option<PathBuf>) -> Result<Exit, Failure> {
    let file = file.filter(|file| file != "-");
    if file.is_none() && (session.output.json || io::stdout().is_terminal()) {
        return Err(Failure::Usage(
            "an image cannot go to a terminal or beside JSON; name a file with -o".into(),
        ));
    }
    let (pointer, bytes) = target.on(session.open_existing().await?).download().await?;
    match file {
        Some(file) => {
            session.check_output(&file)?;
            std::fs::write(&file, &bytes).map_err(|why| Failure::bad_file("write", &file, why))?;
            session.show(&pointer)
        }
        None => to_stdout(|out| out.write_all(&bytes)).map(|()| Exit::Done),
    }
}
