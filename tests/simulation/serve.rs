//! One step: a call reaches the database or the store, or fails to, and the promises are checked.

use blobtend::Event;
use blobtend::object_store::{ObjectMeta, Result};
use blobtend_domain::Reason;
use bytes::Bytes;
use rand::RngExt;
use rand::seq::SliceRandom;
use sqlx::SqliteConnection;
use tokio::sync::oneshot::Sender;

use crate::bucket::{is_bookkeeping, is_trash};
use crate::line::{Call, Loan};
use crate::old_application::is_foreign;
use crate::process::Role;
use crate::site::Site;
use crate::store::{broken, denied, not_found};
use crate::tally::{Fault, Reached};
use crate::world::World;

impl World<'_> {
    pub fn serve(&mut self, role: Role, index: usize) {
        (self.step, self.tally.steps) = (self.step + 1, self.tally.steps + 1);
        let call = self.process(role).waiting.remove(index).call;
        self.note(format_args!("{role:?}: {call}"));
        match call {
            Call::Sql(statement, reply) => self.run_sql(role, &statement, reply),
            Call::Put(key, bytes, reply) => send(reply, self.put(role, key, bytes)),
            Call::Get(key, reply) => {
                let is_answered = !self.strikes(Fault::StoreRefuses);
                let is_deleted = self.oracle.ledger.deleted_at(&key).is_some() || is_trash(&key);
                self.process(role).heard.unreadable += u64::from(is_deleted && !is_answered);
                if is_answered {
                    self.note_a_look(role, &key);
                    let is_free = !self.bucket.objects.contains_key(&key);
                    self.copies.note_a_look(role, &key, is_free);
                    let is_gone = is_free && self.trash.is_on_its_way(&key);
                    self.process(role).heard.found_gone += u64::from(is_gone);
                }
                send(reply, is_answered.then(|| self.bucket.objects.get(&key).cloned()));
            }
            Call::Copy(order, reply) => send(reply, Some(self.copy(role, order))),
            Call::Delete(key, reply) => send(reply, Some(self.delete(role, &key))),
            Call::List(folder, reply) => send(reply, self.list(role, &folder)),
        }
        self.process(role).settle();
        self.oracle.check_pointers(&self.bucket, &self.application);
    }

    fn run_sql(&mut self, role: Role, statement: &str, reply: Sender<SqliteConnection>) {
        let is_append = statement == "append";
        if self.strikes(Fault::DatabaseRefuses) {
            return;
        }
        let loses_answer =
            self.strikes(if is_append { Fault::CommitAnswerLost } else { Fault::StatementAnswerLost });
        let now = self.now + self.skew;
        self.site(role).set_clock(now);
        reply.send(self.site(role).connection.take().unwrap()).unwrap();
        let process = self.process(role);
        process.line.state().loan = Loan::Out { loses_answer };
        process.run_tasks();
        let Loan::Back(connection) = std::mem::take(&mut process.line.state().loan) else {
            panic!("the connection was not given back");
        };
        self.site(role).connection = Some(connection);

        if is_append && role != Role::Rival {
            for (owner, event) in self.oracle.ledger.catch_up(&mut self.sites.original, &self.bucket) {
                self.note(format_args!("  {owner}: {event:?}"));
                self.check_undoing(role, &owner, &event);
                match event {
                    Event::Deleted { reason: Reason::Unrecorded, key, .. } if is_foreign(key.as_str()) => {
                        self.tally.reach(Reached::PatternKeyDeleted)
                    }
                    Event::Deleted { reason: Reason::Unrecorded, .. } => {
                        self.tally.reach(Reached::UnrecordedKeyDeleted)
                    }
                    Event::Deleted { reason: Reason::Superseded, key, .. }
                        if !self.application.has_stopped
                            && self.oracle.ledger.was_dropped_by_an_import(key.as_str()) =>
                    {
                        self.tally.reach(Reached::ReplacedImportDeleted)
                    }
                    Event::Deleted { reason: Reason::Erased, .. } => self.oracle.check_erased(&owner),
                    _ => {}
                }
            }
        }
        if role != Role::Rival {
            self.follow_the_queue(role, statement);
        }
        self.note_what_is_vouched_for(role);
    }

    fn site(&mut self, role: Role) -> &mut Site {
        if role == Role::Rival { &mut self.sites.rival } else { &mut self.sites.original }
    }

    fn put(&mut self, role: Role, key: String, bytes: Bytes) -> Option<()> {
        if self.strikes(Fault::StoreRefuses) {
            return None;
        }
        if role == Role::Rival && !is_bookkeeping(&key) {
            self.oracle.rivals_objects.insert(key.clone());
        }
        if self.strikes(Fault::LatePut) {
            self.late_puts.push((key, bytes));
            return None;
        }
        self.bucket.put(&key, bytes, self.now);
        (!self.strikes(Fault::PutAnswerLost)).then_some(())
    }

    fn delete(&mut self, role: Role, key: &str) -> Result<()> {
        if is_bookkeeping(key) {
            return self.remove(key).map(drop);
        }
        if is_trash(key) {
            self.check_purge(role, key);
            return self.remove(key).map(drop);
        }
        let is_overtaken = self.is_overtaken(role, key);
        self.oracle.check_removal(role, key, is_overtaken);
        self.check_copy_is_whole(role, key);
        self.check_loss(role, key);
        if self.strikes(Fault::KeyDenied) {
            self.denied.insert(key.to_owned());
        }
        let answer = if self.denied.contains(key) { Err(denied(key)) } else { self.remove(key) };
        let Ok(was_there) = answer else {
            self.tally.reach(Reached::RemovalFailed);
            self.process(role).heard.failed += 1;
            return answer.map(drop);
        };
        self.tally.reach(Reached::ImageRemoved);
        self.process(role).heard.confirmed += 1;
        *self.oracle.confirmed.entry(key.to_owned()).or_default() += 1;
        // Some stores say that a key was already gone, and some do not.
        if was_there || self.random.random() { Ok(()) } else { Err(not_found(key)) }
    }

    fn remove(&mut self, key: &str) -> Result<bool> {
        if self.strikes(Fault::StoreRefuses) {
            return Err(broken());
        }
        let was_there = self.bucket.remove(key);
        if self.strikes(Fault::DeleteAnswerLost) { Err(broken()) } else { Ok(was_there) }
    }

    fn list(&mut self, role: Role, folder: &str) -> Option<Vec<Result<ObjectMeta>>> {
        if self.strikes(Fault::StoreRefuses) {
            return None;
        }
        // Nothing can tell databases apart by marks and seals that the store hides.
        // Nor can it tell a prefix that is listed as empty from one that it may claim by itself.
        let may_lie = if is_bookkeeping(folder) {
            !self.weather.has_other_databases()
        } else {
            self.is_claimed || !self.application.exists()
        };
        let is_stale = may_lie && self.strikes(Fault::StaleListing);
        self.process(role).heard.had_a_stale_listing |= is_stale;
        let mut entries =
            self.bucket.list(folder, if is_stale { self.random.random_range(1..12) } else { 0 });
        if may_lie && self.strikes(Fault::ShortListing) {
            entries.retain(|_| self.random.random_bool(0.6));
        }
        if self.strikes(Fault::ShuffledListing) {
            entries.extend(entries.first().cloned());
            entries.shuffle(&mut self.random);
        }
        let mut listing: Vec<_> = entries.into_iter().map(Ok).collect();
        if self.strikes(Fault::CutListing) {
            listing.truncate(self.random.random_range(0..=listing.len()));
            listing.push(Err(broken()));
        }
        Some(listing)
    }
}

/// Without an answer, the caller sees its connection break.
fn send<T>(reply: Sender<T>, answer: Option<T>) {
    if let Some(answer) = answer {
        let _ = reply.send(answer);
    }
}
