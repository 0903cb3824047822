//! Follows links as a browser would: a store's over HTTP, and blobtend's own through the library.

use blobtend::{Blobtend, DirectUpload};

use super::Call;

/// `None` if the link is refused.
pub async fn fetch(blobtend: &Blobtend, url: &str) -> Option<Vec<u8>> {
    match url.strip_prefix("/links/") {
        Some(token) => Some(blobtend.follow_link(token).await.ok()?.0.bytes().await.unwrap().into()),
        None => {
            let answer = Call::to("GET", url).attempt().await.unwrap();
            (answer.status == 200).then_some(answer.body)
        }
    }
}

pub async fn send(blobtend: &Blobtend, upload: &DirectUpload, bytes: impl Into<Vec<u8>>) {
    let bytes = bytes.into();
    match upload.url.strip_prefix("/links/") {
        Some(token) => blobtend.staging_link(token).await.unwrap().put(bytes.into()).await.unwrap(),
        None => {
            let put = Call::to("PUT", &upload.url).body(bytes);
            let put = upload.headers.iter().fold(put, |put, (name, value)| put.header(name, value));
            let answer = put.attempt().await.unwrap();
            assert!(matches!(answer.status, 200 | 201), "the PUT was refused{answer}");
        }
    }
}
