//! The store, as `explain` asks it. One that fails only adds a note, and the log answers alone.

use std::time::Duration;

use blobtend_storage::Store;

use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Witness<'a> {
    /// `None` once it has failed.
    store: Option<&'a Store>,
    has_answered: bool,
    pub note: Option<String>,
}

impl<'a> Witness<'a> {
    pub fn new(store: &'a Result<Store, String>) -> Self {
        Self {
            store: store.as_ref().ok(),
            has_answered: false,
            note: store.as_ref().err().map(|why| alone(why)),
        }
    }

    /// `None` if the store fails, now or earlier.
    pub async fn ask<T, F: Future<Output = Result<T>>>(
        &mut self,
        question: impl FnOnce(&'a Store) -> F,
    ) -> Result<Option<T>> {
        let Some(store) = self.store else { return Ok(None) };
        let why = match tokio::time::timeout(PATIENCE, question(store)).await {
            Ok(Err(Error::Store(why))) => why.to_string(),
            Ok(answer) => {
                self.has_answered = true;
                return answer.map(Some);
            }
            Err(_) => format!("it gave no answer in {} seconds", PATIENCE.as_secs()),
        };
        self.store = None;
        self.note = Some(match self.has_answered {
            true => format!("The store failed before every check was made: {why}."),
            false => alone(&why),
        });
        Ok(None)
    }
}

fn alone(why: &str) -> String {
    format!("The store could not be asked, so this is the log's word alone: {why}.")
}
