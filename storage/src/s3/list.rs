//! ListObjectsV2, read strictly: an answer that may be incomplete is an error, never a short list.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use chrono::DateTime;
use futures::StreamExt;
use http::Method;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape::unescape};

use super::client::{Call, Client};
use crate::Listed;
use crate::backend::{Pages, believable, plain_etag};
use crate::error::Result;

const ACTION: &str = "list";

type Malformed = Box<dyn std::error::Error>;

enum Cursor {
    After(Option<String>),
    Token(String),
    End,
}

pub(super) fn pages(client: Arc<Client>, folder: &str, after: Option<&str>) -> Pages {
    let folder: Arc<str> = folder.into();
    let next = move |cursor| next_page(client.clone(), folder.clone(), cursor);
    futures::stream::try_unfold(Cursor::After(after.map(str::to_owned)), next).boxed()
}

async fn next_page(
    client: Arc<Client>,
    folder: Arc<str>,
    cursor: Cursor,
) -> Result<Option<(Vec<Listed>, Cursor)>> {
    let (after, token) = match &cursor {
        Cursor::After(after) => (after.as_deref(), None),
        Cursor::Token(token) => (None, Some(token.as_str())),
        Cursor::End => return Ok(None),
    };
    let query = &[
        ("list-type", Some("2")),
        ("prefix", Some(&*folder)),
        ("start-after", after),
        ("continuation-token", token),
    ];
    let call = Call { action: ACTION, method: Method::GET, key: None, query, body: Bytes::new() };
    let response = client.send(call).await?.map_err(|refusal| client.error(ACTION, refusal))?;
    match read_page(response.body()) {
        Ok((_, Cursor::Token(next))) if Some(next.as_str()) == token => {
            Err(client.error(ACTION, "it repeats a page"))
        }
        Ok(page) => Ok(Some(page)),
        Err(why) => Err(client.error(ACTION, format!("its answer is not a whole S3 listing ({why})"))),
    }
}

/// A pull parser: on a large bucket, this is where a scan spends its time.
fn read_page(body: &[u8]) -> Result<(Vec<Listed>, Cursor), Malformed> {
    let mut xml = Reader::from_str(std::str::from_utf8(body)?);
    if next_child(&mut xml)?.is_none_or(|root| root.local_name().as_ref() != "ListBucketResult") {
        return Err("it is another document".into());
    }
    let (mut entries, mut is_truncated, mut token) = (Vec::new(), None, None);
    while let Some(element) = next_child(&mut xml)? {
        match element.local_name().as_ref() {
            "Contents" => entries.push(read_entry(&mut xml)?),
            "IsTruncated" => is_truncated = Some(text(&mut xml, &element)?.trim().to_lowercase().parse()?),
            "NextContinuationToken" => token = Some(text(&mut xml, &element)?.into_owned()),
            _ => _ = xml.read_to_end(element.name())?,
        }
    }
    match (token.filter(|token| !token.is_empty()), is_truncated) {
        (_, Some(false)) => Ok((entries, Cursor::End)),
        (Some(token), _) => Ok((entries, Cursor::Token(token))),
        (None, _) => Err("it neither ends nor says how to go on".into()),
    }
}

fn read_entry(xml: &mut Reader<&[u8]>) -> Result<Listed, Malformed> {
    let (mut name, mut size, mut modified, mut etag) = (None, None, None, None);
    while let Some(field) = next_child(xml)? {
        match field.local_name().as_ref() {
            "Key" => name = Some(text(xml, &field)?.into_owned()),
            "Size" => size = Some(text(xml, &field)?.parse()?),
            "LastModified" => modified = DateTime::parse_from_rfc3339(&text(xml, &field)?).ok(),
            "ETag" => etag = plain_etag(&text(xml, &field)?),
            _ => _ = xml.read_to_end(field.name())?,
        }
    }
    let (name, size) = name.zip(size).ok_or("an entry has no key or no size")?;
    Ok(Listed {
        name,
        size,
        modified: modified.and_then(|time| believable(time.to_utc())),
        etag,
        is_regular: true,
    })
}

/// The start of the open element's next child, or `None` at its end.
fn next_child<'a>(xml: &mut Reader<&'a [u8]>) -> Result<Option<BytesStart<'a>>, Malformed> {
    loop {
        match xml.read_event()? {
            Event::Start(child) => return Ok(Some(child)),
            Event::End(_) => return Ok(None),
            Event::Eof => return Err("it breaks off".into()),
            _ => {}
        }
    }
}

fn text<'a>(xml: &mut Reader<&'a [u8]>, element: &BytesStart<'_>) -> Result<Cow<'a, str>, Malformed> {
    Ok(match xml.read_text(element.name())?.into_inner() {
        Cow::Borrowed(raw) => unescape(raw)?,
        Cow::Owned(raw) => unescape(&raw)?.into_owned().into(),
    })
}
