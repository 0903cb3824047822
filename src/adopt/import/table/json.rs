//! JSON Lines, and arrays of objects.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::value::RawValue;

use super::cells::{is_decoration, is_named};
use super::lines::{NO_SEPARATOR, Records};
use super::row::{Columns, Row};
use crate::Result;

const MAX_OBJECT_BYTES: usize = 1 << 20;

type Object<'a> = BTreeMap<String, &'a RawValue>;

pub(super) fn starts_rows(line: &str) -> bool {
    opens_an_object(line) || objects(line).is_ok_and(|objects| !objects.is_empty())
}

/// As where an array is printed with each field on a line of its own.
fn opens_an_object(line: &str) -> bool {
    line.trim().trim_start_matches('[') == "{"
}

pub(super) fn read(
    text: impl Read,
    columns: &Columns,
    each: &mut impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let (mut lines, mut has_begun) = (Records::new(text, NO_SEPARATOR), false);
    while let Some((line, record)) = lines.next()? {
        let mut text = record.as_slice().to_owned();
        if opens_an_object(&text) {
            read_rest_of_object(&mut lines, &mut text)?;
        }
        match objects(&text) {
            Ok(objects) => {
                has_begun |= !objects.is_empty();
                objects.iter().try_for_each(|object| each(row(line, object, columns)))?;
            }
            // A shell prints the column's name above its rows.
            Err(_) if is_decoration(&text) || !has_begun && !text.contains('{') => {}
            Err(_) => {
                let row = Row::malformed(line, "it is not a JSON object".into(), text.split('"'));
                each(Row { is_unterminated: lines.ran_out(), ..row })?;
            }
        }
    }
    Ok(())
}

fn read_rest_of_object(lines: &mut Records<impl Read>, text: &mut String) -> Result<()> {
    let (mut depth, mut parsed) = (1, 0);
    while depth > 0
        && text.len() < MAX_OBJECT_BYTES
        && let Some((_, more)) = lines.next()?
    {
        let more = more.as_slice();
        text.push_str(more);
        depth += change_of_depth(more);
        // An object that lacks a brace must not swallow the rows after it. Parsing it again at
        // every brace would take quadratic time.
        if more.contains('}') && text.len() > 2 * parsed {
            parsed = text.len();
            if objects(text).is_err_and(|error| !error.is_eof()) {
                break;
            }
        }
    }
    Ok(())
}

/// How many more braces a line opens than it closes, outside strings.
fn change_of_depth(line: &str) -> i64 {
    let (mut change, mut is_in_string, mut bytes) = (0, false, line.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'{' if !is_in_string => change += 1,
            b'}' if !is_in_string => change -= 1,
            _ => {}
        }
    }
    change
}

fn objects(line: &str) -> serde_json::Result<Vec<Object<'_>>> {
    let line = line.trim();
    if line.starts_with('[') && line.ends_with(']') {
        return serde_json::from_str(line);
    }
    match line.trim_start_matches('[').trim_end_matches([',', ']']) {
        "" => Ok(Vec::new()),
        object => Ok(vec![serde_json::from_str(object)?]),
    }
}

fn row(line: u64, object: &Object<'_>, columns: &Columns) -> Row {
    let raw = |name: &str| object.iter().find(|(field, _)| is_named(field, name)).map(|(_, value)| *value);
    let field = |name: &str| raw(name).and_then(text);
    let is_text = raw(&columns.owner).is_some_and(|owner| owner.get().starts_with('"'));
    let new = if is_text { Row::new } else { Row::untyped };
    // An absent key is not taken for no image: a misspelt name would clear every pointer.
    let required =
        |name: &str| field(name).ok_or_else(|| format!("it has no text, number or null named `{name}`"));
    let read = || {
        let slot = columns.slot.as_deref().map_or_else(|| Ok(field("slot").unwrap_or_default()), required)?;
        Ok(new(line, &required(&columns.owner)?, &slot, &required(&columns.key)?))
    };
    read().unwrap_or_else(|reason| {
        let nested = object.values().flat_map(|value| value.get().split('"')).map(str::to_owned);
        let fragments: Vec<_> = raw(&columns.key).and_then(text).into_iter().chain(nested).collect();
        Row::malformed(line, reason, fragments.iter().map(String::as_str))
    })
}

/// A number keeps its digits, however many there are.
fn text(value: &RawValue) -> Option<String> {
    match value.get() {
        number if number.starts_with(|first: char| first.is_ascii_digit() || first == '-') => {
            Some(number.to_owned())
        }
        json => serde_json::from_str::<Option<String>>(json).ok().map(Option::unwrap_or_default),
    }
}
