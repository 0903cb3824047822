//! The in-memory S3 server, as object_store and plain HTTP see it.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod faults;
mod listing;
mod objects;
mod versions;

use blobtend_testkit::S3;
use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use reqwest::Method;

/// A client that never retries, so that each fault shows.
fn client(s3: &S3) -> AmazonS3 {
    let no_retries = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_url(s3.url());
    for (name, value) in s3.env() {
        builder = builder.with_config(name.to_lowercase().parse().unwrap(), value);
    }
    builder.with_retry(no_retries).build().unwrap()
}

async fn send(s3: &S3, method: Method, path: &str, body: &str) -> reqwest::Response {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = http.request(method, format!("{}{path}", s3.endpoint()));
    request.body(body.to_owned()).send().await.unwrap()
}

async fn fetch(s3: &S3, path: &str) -> String {
    send(s3, Method::GET, path, "").await.text().await.unwrap()
}

/// The raw text of each `tag` element.
fn texts<'a>(xml: &'a str, tag: &str) -> Vec<&'a str> {
    let opening = format!("<{tag}>");
    let tails = xml.split(&opening).skip(1);
    tails.map(|tail| tail.split('<').next().unwrap()).collect()
}
