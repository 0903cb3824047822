//! List Blobs, read strictly: an answer that may be incomplete is an error, never a short list.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use quick_xml::events::BytesStart;

use crate::Listed;
use crate::backend::{Pages, plain_etag};
use crate::rest::xml::{self, Malformed, Reader};
use crate::rest::{Call, Client, Page, follow};

const ACTION: &str = "list";

pub(super) fn pages(client: Arc<Client>, folder: &str, after: Option<&str>) -> Pages {
    let (folder, after) = (folder.to_owned(), after.map(str::to_owned));
    follow(client.action(ACTION), move |marker: Option<String>| {
        let (client, folder, after) = (client.clone(), folder.clone(), after.clone());
        async move {
            let query = &[
                ("restype", Some("container")),
                ("comp", Some("list")),
                // Metadata is what tells a folder from an empty blob.
                ("include", Some("metadata")),
                // A ranged scan plans for pages of S3's size.
                ("maxresults", Some("1000")),
                ("prefix", Some(&*folder).filter(|folder| !folder.is_empty())),
                ("startFrom", after.as_deref().filter(|_| marker.is_none())),
                ("marker", marker.as_deref()),
            ];
            let response = client.send(Call::get(ACTION, query)).await?;
            let response = response.map_err(|refusal| client.refused(ACTION, &refusal))?;
            read_page(response.body(), after.as_deref())
                .map_err(|why| client.error(ACTION, format!("its answer is not a whole listing ({why})")))
        }
    })
}

/// Azure starts at its offset, not after it, so that name is left out here.
fn read_page(body: &[u8], after: Option<&str>) -> Result<Page<Listed, String>, Malformed> {
    let xml = &mut xml::document(body, "EnumerationResults")?.ok_or("it is another document")?;
    let (mut entries, mut marker) = (Vec::new(), None);
    // The last page says so with an empty element, which must not pass for an absent one.
    xml.config_mut().expand_empty_elements = true;
    while let Some(element) = xml::next_child(xml)? {
        match element.local_name().as_ref() {
            "Blobs" => entries.append(&mut read_blobs(xml)?),
            "NextMarker" => marker = Some(xml::filled(xml, &element)?),
            _ => xml::skip(xml, &element)?,
        }
    }
    entries.retain(|entry| Some(entry.name.as_str()) != after);
    Ok((entries, marker.ok_or("it neither ends nor says how to go on")?))
}

fn read_blobs(xml: &mut Reader<'_>) -> Result<Vec<Listed>, Malformed> {
    let mut blobs = Vec::new();
    while let Some(element) = xml::next_child(xml)? {
        match element.local_name().as_ref() {
            "Blob" => blobs.push(read_blob(xml)?),
            _ => xml::skip(xml, &element)?,
        }
    }
    Ok(blobs)
}

fn read_blob(xml: &mut Reader<'_>) -> Result<Listed, Malformed> {
    let (mut name, mut size, mut modified, mut etag, mut is_folder) = (None, None, None, None, false);
    while let Some(part) = xml::next_child(xml)? {
        let section = part.local_name();
        if section.as_ref() == "Name" {
            name = Some(read_name(xml, &part)?);
            continue;
        }
        while let Some(field) = xml::next_child(xml)? {
            // Anyone can name a piece of metadata `Etag`.
            match (section.as_ref(), field.local_name().as_ref()) {
                ("Properties", "Content-Length") => size = Some(xml::text(xml, &field)?.parse()?),
                ("Properties", "Last-Modified") => modified = xml::date(xml, &field)?,
                ("Properties", "Etag") => etag = plain_etag(&xml::text(xml, &field)?),
                ("Properties", "ResourceType") => is_folder |= xml::text(xml, &field)? == "directory",
                ("Metadata", key) if key.eq_ignore_ascii_case("hdi_isfolder") => {
                    is_folder |= xml::text(xml, &field)?.eq_ignore_ascii_case("true");
                }
                _ => xml::skip(xml, &field)?,
            }
        }
    }
    let (name, size) = name.zip(size).ok_or("an entry has no name or no size")?;
    Ok(Listed { name, size, modified, etag, is_regular: !is_folder })
}

/// A name that XML cannot hold comes percent-encoded, and says so.
fn read_name(xml: &mut Reader<'_>, element: &BytesStart<'_>) -> Result<String, Malformed> {
    let is_encoded = element.try_get_attribute("Encoded")?.is_some_and(|it| it.value.as_ref() == "true");
    let name = xml::text(xml, element)?;
    Ok(if is_encoded {
        percent_decode_str(&name).decode_utf8_lossy().into_owned()
    } else {
        name.into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Azurite sends none of what these tests show.
    fn page(blobs: &[(&str, &str)], end: &str) -> Vec<u8> {
        let blob = |(name, more): &(&str, &str)| {
            format!("<Blob>{name}<Properties><Content-Length>3</Content-Length>{more}</Properties></Blob>")
        };
        let blobs: String = blobs.iter().map(blob).collect();
        format!("\u{feff}<?xml version=\"1.0\"?><EnumerationResults><Blobs>{blobs}</Blobs>{end}").into()
    }

    const END: &str = "<NextMarker /></EnumerationResults>";

    #[test]
    fn reads_encoded_names_and_directories_and_leaves_out_the_offset() {
        let blobs = [
            ("<Name>a</Name>", ""),
            ("<Name>b%20 </Name>", "<ResourceType>file</ResourceType>"),
            ("<Name Encoded=\"true\">c%EF%BF%BF</Name>", ""),
            ("<Name>d</Name>", "<ResourceType>directory</ResourceType>"),
        ];
        let (entries, next) = read_page(&page(&blobs, END), Some("a")).unwrap();
        let entries: Vec<_> = entries.iter().map(|entry| (entry.name.as_str(), entry.is_regular)).collect();
        assert_eq!((entries, next), (vec![("b%20 ", true), ("c\u{ffff}", true), ("d", false)], None));
    }

    #[test]
    fn refuses_a_page_that_may_be_incomplete() {
        for end in ["", "</EnumerationResults>", "<NextMarker>"] {
            assert!(read_page(&page(&[("<Name>a</Name>", "")], end), None).is_err(), "{end}");
        }
        assert!(read_page(&page(&[("", "")], END), None).is_err());
        assert!(read_page(b"<html></html>", None).is_err());
    }
}
