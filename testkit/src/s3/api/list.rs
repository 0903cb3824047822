//! ListObjectsV2, and the older ListObjects that rclone uses for stores it does not know.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::xml::Xml;
use super::{Error, Reply, page_size, take_page};
use crate::s3::bucket::Bucket;
use crate::s3::object::Object;
use crate::s3::{Order, Quirks, Request};

/// A key with its object, or a common prefix with none.
type Entry<'a> = (&'a str, Option<&'a Object>);

pub fn list(bucket: &Bucket, request: &Request, quirks: &Quirks, ordinal: usize) -> Result<Reply, Error> {
    let size = page_size(request, "max-keys", quirks)?;
    let cursor = Cursor::of(request, quirks)?;
    let every = quirks.empty_page_every;
    let empty_page_is_due = every.is_some_and(|every| ordinal.is_multiple_of(every));
    if empty_page_is_due && is_v2(request) && !cursor.follows_empty_page {
        let next = Cursor { follows_empty_page: true, ..cursor };
        return Ok(render(request, size, &[], Some(next)));
    }
    let (page, is_truncated) = match quirks.order {
        Order::Sorted => {
            let after = cursor.start_after.as_str().max(&cursor.last_listed);
            take_page(sorted(bucket, request, after), size)
        }
        Order::Shuffled => take_page(shuffled(bucket, request, &cursor), size),
    };
    let next = is_truncated.then(|| Cursor {
        start_after: cursor.start_after.clone(),
        last_listed: page[page.len() - 1].0.to_owned(),
        follows_empty_page: false,
    });
    Ok(render(request, size, &page, next))
}

fn is_v2(request: &Request) -> bool {
    request.query("list-type") == Some("2")
}

/// Where a listing stands. It names keys, not positions, so deletes between pages skip nothing.
struct Cursor {
    start_after: String,
    last_listed: String,
    /// Also keeps two tokens in a row from being equal, which boto3 takes for a loop.
    follows_empty_page: bool,
}

impl Cursor {
    fn of(request: &Request, quirks: &Quirks) -> Result<Self, Error> {
        if let Some(token) = request.query("continuation-token") {
            return Self::from_token(token).ok_or(Error::INVALID_ARGUMENT);
        }
        let start_after = request.query("start-after");
        let start_after = start_after.filter(|_| !quirks.ignores_start_after);
        Ok(Self {
            start_after: start_after.unwrap_or_default().to_owned(),
            last_listed: request.query("marker").unwrap_or_default().to_owned(),
            follows_empty_page: false,
        })
    }

    fn from_token(token: &str) -> Option<Self> {
        let decode = |part| String::from_utf8(hex::decode(part).ok()?).ok();
        let mut parts = token.split('/');
        Some(Self {
            start_after: decode(parts.next()?)?,
            last_listed: decode(parts.next()?)?,
            follows_empty_page: parts.next()?.parse().ok()?,
        })
    }

    fn token(&self) -> String {
        let start_after = hex::encode(&self.start_after);
        let last_listed = hex::encode(&self.last_listed);
        format!("{start_after}/{last_listed}/{}", self.follows_empty_page)
    }
}

fn sorted<'a>(bucket: &'a Bucket, request: &'a Request, after: &'a str) -> impl Iterator<Item = Entry<'a>> {
    let prefix = request.prefix();
    let delimiter = request.query("delimiter");
    let mut objects = bucket.objects_from(prefix.max(after));
    let entries = std::iter::from_fn(move || {
        let (key, object) = objects.next()?;
        let rest = key.strip_prefix(prefix)?;
        let Some((_, below)) = delimiter.and_then(|delimiter| rest.split_once(delimiter)) else {
            return Some((key, Some(object)));
        };
        let folder = &key[..key.len() - below.len()];
        objects = bucket.objects_from(&first_name_past(folder));
        Some((folder, None))
    });
    entries.skip_while(move |(name, _)| *name <= after)
}

/// `a0` for `a/`: seeking there skips the whole folder.
fn first_name_past(folder: &str) -> String {
    let mut name = folder.to_owned();
    let last = name.pop().unwrap();
    name.push((last..=char::MAX).nth(1).unwrap());
    name
}

fn shuffled<'a>(
    bucket: &'a Bucket,
    request: &'a Request,
    cursor: &'a Cursor,
) -> impl Iterator<Item = Entry<'a>> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let rank = |name: &'a str| (hasher.hash_one(name), name);
    let last = (!cursor.last_listed.is_empty()).then(|| rank(&cursor.last_listed));
    let mut remaining: Vec<_> =
        sorted(bucket, request, &cursor.start_after).filter(|(name, _)| Some(rank(name)) > last).collect();
    remaining.sort_by_cached_key(|(name, _)| rank(name));
    remaining.into_iter()
}

fn render(request: &Request, size: usize, page: &[Entry], next: Option<Cursor>) -> Reply {
    let mut xml = Xml::listing("ListBucketResult", "Name", request);
    for (tag, parameter) in [("StartAfter", "start-after"), ("Marker", "marker"), ("Delimiter", "delimiter")]
    {
        if let Some(value) = request.query(parameter) {
            xml.key(tag, value);
        }
    }
    if let Some(token) = request.query("continuation-token") {
        xml.text("ContinuationToken", token);
    }
    match &next {
        Some(next) if is_v2(request) => xml.text("NextContinuationToken", &next.token()),
        Some(next) => xml.key("NextMarker", &next.last_listed),
        None => {}
    }
    if is_v2(request) {
        xml.value("KeyCount", page.len());
    }
    xml.value("MaxKeys", size);
    xml.value("IsTruncated", next.is_some());
    for (key, object) in page {
        if let Some(object) = object {
            xml.element("Contents", |xml| {
                xml.key("Key", key);
                xml.object_details(object);
            });
        }
    }
    for (folder, _) in page.iter().filter(|(_, object)| object.is_none()) {
        xml.element("CommonPrefixes", |xml| xml.key("Prefix", folder));
    }
    Reply::new(200).xml(xml)
}
