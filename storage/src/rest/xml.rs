//! A pull parser: on a large bucket, this is where a scan spends its time.

use std::borrow::Cow;

use blobtend_domain::Time;
use chrono::DateTime;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::backend::believable;

pub type Malformed = Box<dyn std::error::Error>;
pub type Reader<'a> = quick_xml::Reader<&'a [u8]>;

/// Whether XML 1.0 has no way to write a character, not even as a reference.
pub fn cannot_carry(character: char) -> bool {
    matches!(character, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}

/// A reader inside the document's root, or `None` if the root has another name.
pub fn document<'a>(body: &'a [u8], root: &str) -> Result<Option<Reader<'a>>, Malformed> {
    let mut xml = Reader::from_str(std::str::from_utf8(body)?.trim_start_matches('\u{feff}'));
    let is_expected = next_child(&mut xml)?.is_some_and(|found| found.local_name().as_ref() == root);
    Ok(is_expected.then_some(xml))
}

/// The start of the open element's next child that is not `<Empty/>`, or `None` at its end.
pub fn next_child<'a>(xml: &mut Reader<'a>) -> Result<Option<BytesStart<'a>>, Malformed> {
    loop {
        match xml.read_event()? {
            Event::Start(child) => return Ok(Some(child)),
            Event::End(_) => return Ok(None),
            Event::Eof => return Err("it breaks off".into()),
            _ => {}
        }
    }
}

pub fn skip(xml: &mut Reader<'_>, element: &BytesStart<'_>) -> Result<(), Malformed> {
    xml.read_to_end(element.name())?;
    Ok(())
}

/// Exactly as sent, with any space at its ends.
pub fn text<'a>(xml: &mut Reader<'a>, element: &BytesStart<'_>) -> Result<Cow<'a, str>, Malformed> {
    Ok(match xml.read_text(element.name())?.into_inner() {
        Cow::Borrowed(raw) => unescape(raw)?,
        Cow::Owned(raw) => unescape(&raw)?.into_owned().into(),
    })
}

/// `None` for an element that is empty.
pub fn filled(xml: &mut Reader<'_>, element: &BytesStart<'_>) -> Result<Option<String>, Malformed> {
    Ok(Some(text(xml, element)?.into_owned()).filter(|text| !text.is_empty()))
}

pub fn flag(xml: &mut Reader<'_>, element: &BytesStart<'_>) -> Result<bool, Malformed> {
    Ok(text(xml, element)?.trim().to_lowercase().parse()?)
}

/// `None` unless it is a believable date, in S3's format or in Azure's.
pub fn date(xml: &mut Reader<'_>, element: &BytesStart<'_>) -> Result<Option<Time>, Malformed> {
    let text = text(xml, element)?;
    let date = DateTime::parse_from_rfc3339(&text).or_else(|_| DateTime::parse_from_rfc2822(&text));
    Ok(date.ok().and_then(|date| believable(date.to_utc())))
}
