//! What every request shares.

use std::sync::OnceLock;

use super::HttpOptions;
use super::counts::Metrics;
use super::intake::Intakes;
use super::problem::{Answer, Problem};
use crate::{Blobtend, Control};

#[derive(Debug)]
pub(super) struct App {
    /// Empty until the database has been reached once. From then on its pool reconnects by itself.
    pub blobtend: OnceLock<Blobtend>,
    pub options: HttpOptions,
    pub intakes: Intakes,
    pub metrics: Metrics,
    /// Stopped when the server is to shut down.
    pub stopping: Control,
}

impl App {
    pub fn blobtend(&self) -> Answer<&Blobtend> {
        self.blobtend.get().ok_or_else(|| Problem::unavailable("the database has not been reached yet"))
    }
}
