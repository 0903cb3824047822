//! ListObjectsV2, read strictly: an answer that may be incomplete is an error, never a short list.

use std::sync::Arc;

use crate::Listed;
use crate::backend::{Pages, plain_etag};
use crate::rest::xml::{self, Malformed, Reader};
use crate::rest::{Call, Client, Page, follow};

const ACTION: &str = "list";

pub(super) fn pages(client: Arc<Client>, folder: &str, after: Option<&str>) -> Pages {
    let (folder, after) = (folder.to_owned(), after.map(str::to_owned));
    follow(client.action(ACTION), move |token: Option<String>| {
        let (client, folder, after) = (client.clone(), folder.clone(), after.clone());
        async move {
            let query = &[
                ("list-type", Some("2")),
                ("prefix", Some(&*folder)),
                ("start-after", after.as_deref().filter(|_| token.is_none())),
                ("continuation-token", token.as_deref()),
            ];
            let response = client.send(Call::get(ACTION, query)).await?;
            let response = response.map_err(|refusal| client.refused(ACTION, &refusal))?;
            read_page(response.body())
                .map_err(|why| client.error(ACTION, format!("its answer is not a whole S3 listing ({why})")))
        }
    })
}

fn read_page(body: &[u8]) -> Result<Page<Listed, String>, Malformed> {
    let xml = &mut xml::document(body, "ListBucketResult")?.ok_or("it is another document")?;
    let (mut entries, mut is_truncated, mut token) = (Vec::new(), None, None);
    while let Some(element) = xml::next_child(xml)? {
        match element.local_name().as_ref() {
            "Contents" => entries.push(read_entry(xml)?),
            "IsTruncated" => is_truncated = Some(xml::flag(xml, &element)?),
            "NextContinuationToken" => token = xml::filled(xml, &element)?,
            _ => xml::skip(xml, &element)?,
        }
    }
    Ok((entries, next_token(is_truncated, token)?))
}

pub(super) fn next_token<T>(is_truncated: Option<bool>, token: Option<T>) -> Result<Option<T>, Malformed> {
    match (token, is_truncated) {
        (_, Some(false)) => Ok(None),
        (Some(token), _) => Ok(Some(token)),
        (None, _) => Err("it neither ends nor says how to go on".into()),
    }
}

fn read_entry(xml: &mut Reader<'_>) -> Result<Listed, Malformed> {
    let (mut name, mut size, mut modified, mut etag) = (None, None, None, None);
    while let Some(field) = xml::next_child(xml)? {
        match field.local_name().as_ref() {
            "Key" => name = Some(xml::text(xml, &field)?.into_owned()),
            "Size" => size = Some(xml::text(xml, &field)?.parse()?),
            "LastModified" => modified = xml::date(xml, &field)?,
            "ETag" => etag = plain_etag(&xml::text(xml, &field)?),
            _ => xml::skip(xml, &field)?,
        }
    }
    let (name, size) = name.zip(size).ok_or("an entry has no key or no size")?;
    Ok(Listed { name, size, modified, etag, is_regular: true })
}
