//! ListObjectVersions and ListMultipartUploads: what takes up room and is in no listing of objects.

use std::sync::Arc;

use blobtend_domain::Time;
use futures::{StreamExt, TryStreamExt, stream};

use super::list::next_token;
use crate::error::Result;
use crate::rest::xml::{self, Malformed, Reader};
use crate::rest::{Call, Client, Page, follow};

/// One of the two listings, which differ only in their names for things.
pub(super) struct Api {
    action: &'static str,
    subresource: &'static str,
    root: &'static str,
    id_marker: &'static str,
}

pub(super) const VERSIONS: Api = Api {
    action: "list old versions in",
    subresource: "versions",
    root: "ListVersionsResult",
    id_marker: "version-id-marker",
};

pub(super) const UPLOADS: Api = Api {
    action: "list unfinished uploads in",
    subresource: "uploads",
    root: "ListMultipartUploadsResult",
    id_marker: "upload-id-marker",
};

/// A version, a delete marker, or an unfinished upload.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Entry {
    pub key: String,
    /// Never empty: without an id, a DELETE would be for the object itself.
    pub id: String,
    pub size: u64,
    pub is_marker: bool,
    pub is_latest: bool,
    pub initiated: Option<Time>,
}

/// The key and the id after which the next page starts.
type Markers = (String, Option<String>);

impl Api {
    /// The first `limit` wanted entries whose keys start so. `None` if the store lacks this API.
    pub async fn list(
        &'static self,
        client: &Arc<Client>,
        start: &str,
        is_wanted: impl Fn(&Entry) -> bool + Send,
        limit: usize,
    ) -> Result<Option<Vec<Entry>>> {
        let (client, start) = (client.clone(), start.to_owned());
        let pages = follow(client.action(self.action), move |markers| {
            self.page(client.clone(), start.clone(), markers)
        });
        let mut entries = pages.map_ok(|page| stream::iter(page).map(Result::Ok)).try_flatten();
        let mut wanted = Vec::new();
        while wanted.len() < limit
            && let Some(entry) = entries.try_next().await?
        {
            let Some(entry) = entry else { return Ok(None) };
            wanted.extend(Some(entry).filter(&is_wanted));
        }
        Ok(Some(wanted))
    }

    /// A lone `None` stands for a store that lacks this API.
    async fn page(
        &self,
        client: Arc<Client>,
        start: String,
        markers: Option<Markers>,
    ) -> Result<Page<Option<Entry>, Markers>> {
        let query = &[
            (self.subresource, Some("")),
            ("prefix", Some(&*start).filter(|start| !start.is_empty())),
            ("key-marker", markers.as_ref().map(|(key, _)| key.as_str())),
            (self.id_marker, markers.as_ref().and_then(|(_, id)| id.as_deref())),
        ];
        let page = match client.send(Call::get(self.action, query)).await? {
            Ok(response) => self.read_page(response.body()),
            Err(refusal) if refusal.is_unsupported() => Ok(None),
            Err(refusal) => return Err(client.refused(self.action, &refusal)),
        };
        match page {
            Ok(Some((entries, next))) => Ok((entries.into_iter().map(Some).collect(), next)),
            Ok(None) => Ok((vec![None], None)),
            Err(why) => Err(client.error(self.action, format!("its answer is not a whole listing ({why})"))),
        }
    }

    fn read_page(&self, body: &[u8]) -> Result<Option<Page<Entry, Markers>>, Malformed> {
        // A store that does not know the parameter lists its objects instead.
        if xml::document(body, "ListBucketResult")?.is_some() {
            return Ok(None);
        }
        let xml = &mut xml::document(body, self.root)?.ok_or("it is another document")?;
        let (mut entries, mut is_truncated, mut key, mut id) = (Vec::new(), None, None, None);
        while let Some(element) = xml::next_child(xml)? {
            match element.local_name().as_ref() {
                "Version" | "Upload" => entries.push(read_entry(xml)?),
                "DeleteMarker" => entries.push(Entry { is_marker: true, ..read_entry(xml)? }),
                "IsTruncated" => is_truncated = Some(xml::flag(xml, &element)?),
                "NextKeyMarker" => key = xml::filled(xml, &element)?,
                "NextVersionIdMarker" | "NextUploadIdMarker" => id = xml::filled(xml, &element)?,
                _ => xml::skip(xml, &element)?,
            }
        }
        Ok(Some((entries, next_token(is_truncated, key.map(|key| (key, id)))?)))
    }
}

fn read_entry(xml: &mut Reader<'_>) -> Result<Entry, Malformed> {
    let mut entry = Entry::default();
    while let Some(field) = xml::next_child(xml)? {
        match field.local_name().as_ref() {
            "Key" => entry.key = xml::text(xml, &field)?.into_owned(),
            "VersionId" | "UploadId" => entry.id = xml::text(xml, &field)?.into_owned(),
            "Size" => entry.size = xml::text(xml, &field)?.parse()?,
            "IsLatest" => entry.is_latest = xml::flag(xml, &field)?,
            "Initiated" => entry.initiated = xml::date(xml, &field)?,
            _ => xml::skip(xml, &field)?,
        }
    }
    if entry.key.is_empty() || entry.id.trim().is_empty() {
        return Err("an entry has no key or no id".into());
    }
    Ok(entry)
}
