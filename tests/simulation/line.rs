//! All that a process can reach: a line on which its calls wait for the scheduler.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use blobtend::object_store::{ObjectMeta, Result};
use blobtend_projections::Simulator;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use rand::RngExt;
use sqlx::SqliteConnection;
use tokio::sync::oneshot::{self, Receiver, Sender};

use crate::bucket::Object;
use crate::world::Random;

/// A call whose sender is dropped fails, as if its connection broke.
pub enum Call {
    Sql(String, Sender<SqliteConnection>),
    Put(String, Bytes, Sender<()>),
    Get(String, Sender<Option<Object>>),
    Copy(Order, Sender<Result<()>>),
    Delete(String, Sender<Result<()>>),
    List(String, Sender<Vec<Result<ObjectMeta>>>),
}

/// A copy to make.
#[derive(Clone)]
pub struct Order {
    pub from: String,
    pub to: String,
    pub only_if_free: bool,
}

#[derive(Clone)]
pub struct Line(Arc<Mutex<State>>);

pub struct State {
    pub calls: Vec<Call>,
    pub loan: Loan,
    random: Random,
}

/// Where the database's one connection is.
#[derive(Default)]
pub enum Loan {
    #[default]
    None,
    Out {
        loses_answer: bool,
    },
    Back(SqliteConnection),
}

impl Line {
    pub fn new(random: Random) -> Self {
        Self(Arc::new(Mutex::new(State { calls: Vec::new(), loan: Loan::None, random })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn call<T>(&self, call: impl FnOnce(Sender<T>) -> Call) -> Receiver<T> {
        let (reply, answer) = oneshot::channel();
        self.state().calls.push(call(reply));
        answer
    }
}

impl Simulator for Line {
    fn borrow(&self, statement: &str) -> BoxFuture<'static, sqlx::Result<SqliteConnection>> {
        let turn = self.call(|reply| Call::Sql(statement.to_owned(), reply));
        turn.map(|connection| connection.map_err(|_| connection_broke())).boxed()
    }

    fn give_back(&self, connection: SqliteConnection) -> sqlx::Result<()> {
        match std::mem::replace(&mut self.state().loan, Loan::Back(connection)) {
            Loan::Out { loses_answer: true } => Err(connection_broke()),
            _ => Ok(()),
        }
    }

    fn random(&self) -> u128 {
        self.state().random.random()
    }
}

fn connection_broke() -> sqlx::Error {
    sqlx::Error::Io(std::io::ErrorKind::ConnectionReset.into())
}

impl Call {
    pub fn name(&self) -> (&'static str, &str) {
        match self {
            Self::Sql(statement, _) => ("SQL", statement),
            Self::Put(key, ..) => ("PUT", key),
            Self::Get(key, _) => ("GET", key),
            Self::Copy(order, _) => ("COPY TO", &order.to),
            Self::Delete(key, _) => ("DELETE", key),
            Self::List(folder, _) => ("LIST", folder),
        }
    }

    pub fn is_abandoned(&self) -> bool {
        match self {
            Self::Sql(_, reply) => reply.is_closed(),
            Self::Put(.., reply) => reply.is_closed(),
            Self::Get(_, reply) => reply.is_closed(),
            Self::Copy(_, reply) => reply.is_closed(),
            Self::Delete(_, reply) => reply.is_closed(),
            Self::List(_, reply) => reply.is_closed(),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, subject) = self.name();
        write!(f, "{verb} {:.120}", subject.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Line")
    }
}
