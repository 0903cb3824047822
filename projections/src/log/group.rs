//! Group commit: the commands of concurrent callers share one load and one append.

use std::sync::Arc;

use blobtend_domain::{Digest, ObjectKey, OwnerId, Scope, Slot};

use super::execute::MAX_LOST_ROUNDS;
use super::load::Wanted;
use super::rounds::rounds;
use super::waiting::Question;
use super::{Loaded, Outcome, Request};
use crate::error::Result;
use crate::{Counter, Database, Error};

impl Database {
    /// Executes a command, in one commit with whichever others are waiting. A caller that goes away
    /// may still have its command committed.
    pub async fn execute_one(&self, request: Request) -> Result<Outcome> {
        let turn = self.groups.turn_of(&request.owner);
        let _turn = turn.lock().await;
        // Replaying a whole owner can take long, and would hold up the rest of a batch.
        if request.command.scope() == Scope::Whole {
            return self.execute(&[request]).await.pop().unwrap_or(Err(Error::Contended));
        }
        let request = Arc::new(request);
        for lost_rounds in 0..=MAX_LOST_ROUNDS {
            self.back_off(lost_rounds).await;
            let database = self.clone();
            let attempt = move |requests| database.clone().attempt_group(requests);
            match self.groups.commands.ask(request.clone(), attempt).await {
                Err(Error::Contended) => {}
                result => return result,
            }
        }
        Err(Error::Contended)
    }

    /// Counts a conflict, in one commit with whichever others are waiting.
    pub async fn count_conflict(&self) -> Result<()> {
        let database = self.clone();
        self.groups.conflicts.ask((), move |conflicts| database.clone().count_group(conflicts.len())).await
    }

    pub(super) async fn load_together(
        &self,
        owner: &OwnerId,
        slot: Option<&Slot>,
        keys: &[&ObjectKey],
        answer: Option<Digest>,
    ) -> Result<Loaded> {
        let (database, keys) = (self.clone(), keys.iter().copied().cloned().collect());
        let question = Question { owner: owner.clone(), slot: slot.cloned(), keys, answer };
        self.groups.loads.ask(question, move |questions| database.clone().load_group(questions)).await
    }

    /// A command that must wait for another is answered [`Error::Contended`], like a stale one.
    async fn attempt_group(self, requests: Vec<Arc<Request>>) -> Result<Vec<Result<Outcome>>> {
        let mut answers: Vec<_> = requests.iter().map(|_| Err(Error::Contended)).collect();
        let round = rounds(requests.iter().map(Arc::as_ref)).into_iter().next().unwrap_or_default();
        let mut parts = vec![round.as_slice()];
        while let Some(part) = parts.pop() {
            match self.attempt(&part.iter().map(|&n| &*requests[n]).collect::<Vec<_>>()).await {
                Ok(results) => part.iter().zip(results).for_each(|(&n, result)| answers[n] = result),
                // Halved until the command that the database will not take stands alone.
                Err(error) if error.is_about_a_row() && part.len() > 1 => {
                    parts.extend(part.chunks(part.len().div_ceil(2)));
                }
                Err(error) => part.iter().for_each(|&n| answers[n] = Err(error.clone())),
            }
        }
        Ok(answers)
    }

    async fn load_group(self, questions: Vec<Question>) -> Result<Vec<Result<Loaded>>> {
        self.load_all(&questions.iter().map(Question::wanted).collect::<Vec<_>>()).await
    }

    async fn count_group(self, conflicts: usize) -> Result<Vec<Result<()>>> {
        self.add_to(Counter::Conflicts, conflicts).await.map(|()| vec![Ok(()); conflicts])
    }
}

impl Question {
    fn wanted(&self) -> Wanted<'_> {
        let (scope, keys) = (Scope::Narrow(self.slot.as_ref()), self.keys.iter().collect());
        Wanted {
            answer: self.answer,
            protection: !self.keys.is_empty(),
            ..Wanted::new(&self.owner, scope, keys)
        }
    }
}
