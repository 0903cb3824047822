//! The listening thread, and each request's way through counts, faults and latency.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, State};
use axum::http::header::{CONTENT_LENGTH, DATE, RETRY_AFTER};
use axum::response::Response;
use axum::serve::IncomingStream;
use futures::{StreamExt, stream};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::api::{self, Error, Reply};
use super::bucket::Bucket;
use super::{Action, Op, Quirks, Request};

/// Room for a client that opens a connection for each of many ranges at once.
const BACKLOG: u32 = 1024;

type Hook = Box<dyn FnMut(&Request) -> Action + Send>;

/// What the test and the server's thread both reach.
#[derive(Default)]
pub struct Shared {
    pub bucket: Mutex<Bucket>,
    pub quirks: Mutex<Arc<Quirks>>,
    pub hook: Mutex<Option<Hook>>,
    pub counts: Mutex<HashMap<Op, usize>>,
    pub speaks_gcs: bool,
}

pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

impl Server {
    pub fn start(shared: Arc<Shared>) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        let (listening, is_listening) = std::sync::mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(async {
                let router = Router::new().fallback(handle).with_state(shared);
                let service = router.into_make_service_with_connect_info::<Connection>();
                tokio::spawn(axum::serve(socket.listen(BACKLOG).unwrap(), service).into_future());
                listening.send(()).unwrap();
                stopped.await.ok();
            });
        });
        is_listening.recv().expect("the S3 server should start");
        let running = Some((stop, thread));
        Self { address, running }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

/// A second handle on a request's socket, as axum gives a handler no way to hang up.
#[derive(Clone)]
struct Connection(Arc<TcpStream>);

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(incoming: IncomingStream<'_, TcpListener>) -> Self {
        let socket = TcpStream::from(incoming.io().as_fd().try_clone_to_owned().unwrap());
        socket.set_nodelay(true).ok();
        Self(Arc::new(socket))
    }
}

impl Connection {
    fn hang_up(&self) -> Response {
        self.0.shutdown(Shutdown::Both).ok();
        Response::default()
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: axum::extract::Request,
) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else {
        return connection.hang_up();
    };
    // A task of its own, as a real store finishes the work of a client that has gone.
    let outcome = tokio::spawn(respond(shared.clone(), Request::parse(head, body)));
    let Ok(Some(mut response)) = outcome.await else {
        return connection.hang_up();
    };
    let date = api::http_date(shared.bucket.lock().unwrap().now());
    response.headers_mut().insert(DATE, date.parse().unwrap());
    response
}

/// `None` drops the connection.
async fn respond(shared: Arc<Shared>, request: Request) -> Option<Response> {
    let (ordinal, action) = shared.admit(&request);
    let work = shared.work(&request, ordinal);
    let reply = match action {
        Action::Pass => work.await,
        Action::Fail { status, code, retry_after } => {
            Reply::from(Error(status, code)).optional_header(RETRY_AFTER, retry_after)
        }
        Action::Answer(body) => Reply::new(200).body(body),
        Action::AddHeader(name, value) => work.await.header(name, value),
        Action::DisconnectBefore => return None,
        Action::DisconnectAfter => {
            work.await;
            return None;
        }
        Action::CutBody => return Some(cut_short(work.await)),
        Action::Delay(delay) => {
            sleep(delay).await;
            work.await
        }
        Action::HoldBefore(gate) => {
            gate.pass().await;
            work.await
        }
        Action::HoldAfter(gate) => {
            let reply = work.await;
            gate.pass().await;
            reply
        }
    };
    Some(reply.0.map(Body::from))
}

impl Shared {
    /// Counts the request. Returns its place among those of its kind, and the hook's verdict.
    fn admit(&self, request: &Request) -> (usize, Action) {
        let ordinal = {
            let mut counts = self.counts.lock().unwrap();
            *counts.entry(request.op).and_modify(|n| *n += 1).or_insert(1)
        };
        let mut hook = self.hook.lock().unwrap();
        let action = hook.as_mut().map_or(Action::Pass, |hook| hook(request));
        (ordinal, action)
    }

    async fn work(&self, request: &Request, ordinal: usize) -> Reply {
        let quirks = self.quirks.lock().unwrap().clone();
        if let Some(latency) = quirks.latency.get(&request.op) {
            sleep(*latency).await;
        }
        let mut bucket = self.bucket.lock().unwrap();
        let perform = if self.speaks_gcs { api::gcs::perform } else { api::perform };
        perform(&mut bucket, request, &quirks, ordinal).unwrap_or_else(Reply::from)
    }
}

fn cut_short(Reply(mut response): Reply) -> Response {
    let length = response.body().len();
    let headers = response.headers_mut();
    headers.entry(CONTENT_LENGTH).or_insert(length.into());
    response.map(|body| {
        let first_half = stream::iter([Ok(body.slice(..length / 2))]);
        let failure = stream::once(async {
            // hyper sends what it has buffered only when the body makes it wait.
            tokio::task::yield_now().await;
            Err(io::Error::other("cut short by the test"))
        });
        Body::from_stream(first_half.chain(failure))
    })
}
