//! Lets concurrent callers share a statement.
//!
//! There is no timer. A lone question is asked at once, and those that arrive while every lane is
//! busy go together into the next statement. None joins a statement that has already begun, so an
//! answer is never older than its question.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use super::connect::LOCK_TIMEOUT;
use crate::error::Result;

/// Questions in one statement.
const BATCH: usize = 256;
/// Questions without an answer. Further callers wait for room.
const ROOM: usize = 16 * BATCH;
/// For one statement. It is longer than any wait for a lock.
const LONGEST: Duration = LOCK_TIMEOUT.saturating_add(Duration::from_secs(15));

type Reply<A> = oneshot::Sender<Result<A>>;

/// Gathers questions `Q` that each have an answer `A`. Clones share one queue.
pub(crate) struct Together<Q, A> {
    queue: Arc<Mutex<Queue<Q, A>>>,
    room: Arc<Semaphore>,
}

struct Queue<Q, A> {
    waiting: VecDeque<(Q, Reply<A>)>,
    lanes: usize,
    busy_lanes: usize,
    /// The questions in the lanes' batches.
    under_way: usize,
}

/// The right to run statements until the queue is empty.
struct Lane<Q, A> {
    queue: Arc<Mutex<Queue<Q, A>>>,
    is_busy: bool,
    /// The size of its batch.
    taken: usize,
}

impl<Q: Send + 'static, A: Send + 'static> Together<Q, A> {
    /// At most `lanes` batches are under way at once.
    pub fn new(lanes: usize) -> Self {
        let queue = Queue { waiting: VecDeque::new(), lanes, busy_lanes: 0, under_way: 0 };
        Self { queue: Arc::new(Mutex::new(queue)), room: Arc::new(Semaphore::new(ROOM)) }
    }

    /// `answer_all` answers a batch in order, or fails it whole. Any caller's may be used for any
    /// question, so all must pass the same. It runs on a task of its own, and is dropped only if
    /// every caller in its batch has gone.
    pub async fn ask<F>(&self, question: Q, answer_all: impl Fn(Vec<Q>) -> F + Send + 'static) -> Result<A>
    where
        F: Future<Output = Result<Vec<Result<A>>>> + Send,
    {
        let _room = self.room.acquire().await;
        let (reply, answer) = oneshot::channel();
        if let Some(mut lane) = self.join(question, reply) {
            tokio::spawn(async move {
                while let Some((questions, replies)) = lane.next_batch() {
                    deliver(answer_all(questions), replies).await;
                    // Those just answered may ask again. Left for the next lane, they would split
                    // the callers into more batches than there are lanes.
                    tokio::task::yield_now().await;
                }
            });
        }
        answer.await.unwrap_or_else(|_| Err(sqlx::Error::WorkerCrashed.into()))
    }

    /// Gives a lane if one is free.
    fn join(&self, question: Q, reply: Reply<A>) -> Option<Lane<Q, A>> {
        let mut queue = lock(&self.queue);
        if queue.waiting.len() >= ROOM {
            queue.waiting.retain(|(_, reply)| !reply.is_closed());
        }
        queue.waiting.push_back((question, reply));
        (queue.busy_lanes < queue.lanes).then(|| {
            queue.busy_lanes += 1;
            Lane { queue: self.queue.clone(), is_busy: true, taken: 0 }
        })
    }
}

async fn deliver<A>(answers: impl Future<Output = Result<Vec<Result<A>>>>, mut replies: Vec<Reply<A>>) {
    let all_gone = async {
        for reply in &mut replies {
            reply.closed().await;
        }
    };
    // Otherwise a connection that never answers would keep its lane for ever.
    let answers = tokio::select! {
        biased;
        answers = answers => answers,
        () = all_gone => return,
        () = tokio::time::sleep(LONGEST) => Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()).into()),
    };
    let answers = answers.unwrap_or_else(|error| replies.iter().map(|_| Err(error.clone())).collect());
    for (reply, answer) in replies.into_iter().zip(answers) {
        let _ = reply.send(answer);
    }
}

impl<Q, A> Lane<Q, A> {
    /// Frees the lane under the same lock that found the queue empty, so no question is stranded.
    fn next_batch(&mut self) -> Option<(Vec<Q>, Vec<Reply<A>>)> {
        let mut queue = lock(&self.queue);
        queue.under_way -= self.taken;
        // A batch's callers come back together, so lanes that began uneven would stay so, and the
        // database would idle while the large one is prepared.
        let share = (queue.waiting.len() + queue.under_way).div_ceil(queue.lanes).min(BATCH);
        let waiting = std::iter::from_fn(|| queue.waiting.pop_front());
        let batch: (Vec<_>, Vec<_>) = waiting.filter(|(_, reply)| !reply.is_closed()).take(share).unzip();
        self.taken = batch.0.len();
        self.is_busy = self.taken > 0;
        queue.under_way += self.taken;
        queue.busy_lanes -= usize::from(!self.is_busy);
        self.is_busy.then_some(batch)
    }
}

impl<Q, A> Drop for Lane<Q, A> {
    /// After a panic, or when a runtime ends, those who wait get an error and do not hang.
    fn drop(&mut self) {
        if self.is_busy {
            let mut queue = lock(&self.queue);
            queue.busy_lanes -= 1;
            queue.under_way -= self.taken;
            if queue.busy_lanes == 0 {
                queue.waiting.clear();
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<Q, A> Clone for Together<Q, A> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), room: self.room.clone() }
    }
}

impl<Q, A> std::fmt::Debug for Together<Q, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Together")
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::{JoinHandle, yield_now};

    use super::*;

    /// Answers each question with its whole batch, when the gate lets a batch through.
    async fn ask(
        together: &Together<usize, Vec<usize>>,
        gate: &Arc<Semaphore>,
        question: usize,
    ) -> JoinHandle<Vec<usize>> {
        let (together, gate) = (together.clone(), gate.clone());
        let answer_all = move |batch: Vec<usize>| {
            let gate = gate.clone();
            async move {
                gate.acquire().await.unwrap().forget();
                Ok(batch.iter().map(|_| Ok(batch.clone())).collect())
            }
        };
        let caller = tokio::spawn(async move { together.ask(question, answer_all).await.unwrap() });
        for _ in 0..4 {
            yield_now().await;
        }
        caller
    }

    #[tokio::test]
    async fn those_who_arrive_during_a_statement_share_the_next_up_to_a_bound() {
        let (together, gate, mut callers) = (Together::new(1), Arc::new(Semaphore::new(0)), Vec::new());
        for question in 0..BATCH + 2 {
            callers.push(ask(&together, &gate, question).await);
        }
        gate.add_permits(3);
        assert_eq!(callers.remove(0).await.unwrap(), [0]);
        assert_eq!(callers.remove(0).await.unwrap(), Vec::from_iter(1..=BATCH));
        assert_eq!(callers.pop().unwrap().await.unwrap(), [BATCH + 1]);
    }

    #[tokio::test]
    async fn a_lane_leaves_the_others_their_share() {
        let (together, gate, mut callers) = (Together::new(2), Arc::new(Semaphore::new(0)), Vec::new());
        for question in 0..9 {
            callers.push(ask(&together, &gate, question).await);
        }
        gate.add_permits(9);
        assert_eq!(callers.remove(2).await.unwrap(), [2, 3, 4, 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_statement_that_hangs_fails_and_frees_its_lane_though_its_caller_waits() {
        let together = Together::<bool, ()>::new(1);
        let answer_all = |hangs: Vec<bool>| async move {
            if hangs[0] { std::future::pending().await } else { Ok(vec![Ok(())]) }
        };
        assert!(together.ask(true, answer_all).await.is_err());
        assert!(together.ask(false, answer_all).await.is_ok());
    }

    #[tokio::test]
    async fn callers_who_leave_free_their_lane_and_hurt_nobody() {
        let (together, gate, mut callers) = (Together::new(1), Arc::new(Semaphore::new(0)), Vec::new());
        for question in 0..4 {
            callers.push(ask(&together, &gate, question).await);
        }
        // One before its statement, one alone in a statement that hangs, one in a shared statement.
        for leaver in [1, 0, 2] {
            callers[leaver].abort();
            for _ in 0..4 {
                yield_now().await;
            }
        }
        gate.add_permits(1);
        assert_eq!(callers.pop().unwrap().await.unwrap(), [2, 3]);
    }
}
