//! Idempotency keys: what makes two requests the same, and how a repeat gets the first answer.

use blobtend_domain::{Actor, Command, Expected, IdempotencyKey};
use blobtend_projections::{Answer, Metadata, Once, Pointer};

use super::idempotency::{Idempotency, pointer_in};
use crate::{Error, Result, SlotHandle};

impl SlotHandle {
    /// A repeat of a change under this key changes nothing and gets the first answer, be it a
    /// pointer or a refusal. Another change under it is [`Error::KeyReused`]. A key is its actor's
    /// own, and holds for at least 24 hours. A failure, or a file that is refused, does not use it up.
    pub fn idempotency_key(self, key: IdempotencyKey) -> Self {
        Self { idempotency: Idempotency::Key(key), ..self }
    }

    /// Every change through this handle is the same request, whoever sends it and whatever its
    /// bytes. `name` is blobtend's own, and takes the place of any caller's key.
    pub(crate) fn once_under(self, name: &str) -> Self {
        let once = Once::internal(name, &[self.owner.as_str(), self.slot.as_str()]);
        Self { idempotency: Idempotency::Known(once), ..self }
    }

    /// Settles which request a caller's key stands for. An expectation counts only if it was given:
    /// the one that is read from the slot differs for a repeat.
    pub(crate) fn asked_to(self, operation: &str, subject: &str) -> Self {
        let Idempotency::Key(key) = &self.idempotency else { return self };
        let Metadata { actor, on_behalf_of, .. } = self.blobtend.metadata();
        let expected = match self.expected {
            None => String::new(),
            Some(Expected::Any) => "any".to_owned(),
            Some(Expected::Revision(revision)) => revision.to_string(),
        };
        let user = on_behalf_of.as_ref().map_or("", Actor::as_str);
        let request = [operation, self.owner.as_str(), self.slot.as_str(), &expected, user, subject];
        Self { idempotency: Idempotency::Known(Once::new(&actor, key, &request)), ..self }
    }

    pub(crate) fn once(&self) -> Option<&Once> {
        if let Idempotency::Known(once) = &self.idempotency { Some(once) } else { None }
    }

    pub(crate) async fn first_answer(&self) -> Result<Option<Answer>> {
        let Some(once) = self.once() else { return Ok(None) };
        Ok(self.blobtend.db().first_answer(&self.owner, once).await?)
    }

    /// Gives the first answer if there is one, and otherwise does `work`, which must commit through
    /// this handle.
    pub(crate) async fn unless_answered(
        &self,
        work: impl Future<Output = Result<Pointer>>,
    ) -> Result<Pointer> {
        match self.first_answer().await? {
            Some(answer) => pointer_in(answer),
            None => self.settle(work.await).await,
        }
    }

    /// Ends a request that had no answer when it began, so that its repeats are told the same.
    pub(crate) async fn settle(&self, result: Result<Pointer>) -> Result<Pointer> {
        match result {
            // It may have been met before the commit, and so not be kept yet.
            Err(Error::Refused(refusal)) if self.once().is_some() => {
                self.commit(Command::Refuse(refusal)).await
            }
            // A twin may have finished meanwhile, and changed what this one needed.
            Err(error) => self.first_answer().await.ok().flatten().map_or(Err(error), pointer_in),
            Ok(pointer) => Ok(pointer),
        }
    }
}

#[cfg(test)]
mod tests {
    use blobtend_testkit::png;

    use crate::{Blobtend, Error, Settings, Upload};

    #[tokio::test]
    async fn an_upload_under_a_name_of_blobtends_own_has_one_answer_whatever_its_bytes_or_actor() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).display().to_string();
        std::fs::create_dir(path("objects")).unwrap();
        let settings = Settings {
            database: path("events.db").parse().unwrap(),
            store: Some(path("objects").parse().unwrap()),
            store_options: Some(Default::default()),
            ..Settings::default()
        };
        let (blobtend, owner) = (Blobtend::open(settings).await.unwrap(), "42".parse().unwrap());
        let begun = blobtend.avatar(&owner).begin_upload().await.unwrap();
        let slot = |actor: &str| blobtend.acting_as(actor.parse().unwrap()).avatar(&owner).once_under("id");
        let complete = async |actor, seed| {
            let upload = Upload::resumed(slot(actor), begun.expected(), begun.erasures());
            upload.store(png(seed)).await.unwrap().commit().await.unwrap()
        };

        let first = complete("ann", 1).await;

        assert_eq!(complete("bob", 2).await, first);
        let without_bytes = slot("ann").unless_answered(async { Err(Error::NoLegacyTemplate) }).await;
        assert_eq!(without_bytes.unwrap(), first);
        assert_eq!(blobtend.history(&owner).await.unwrap().len(), 3);
    }
}
