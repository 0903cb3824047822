//! Records with the lines that they start on, which the csv crate miscounts after a blank line.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, StringRecord};

use super::row::TableError;

const MAX_RECORD_BYTES: u64 = 16 << 20;
/// Follows the input, as a record of its own unless a quote is still open.
const END: &[u8] = b"\n\x1e\n";
/// No export holds this, so as a separator it gives whole lines.
pub(super) const NO_SEPARATOR: u8 = 0x1f;

pub(super) struct Records<R> {
    reader: csv::Reader<Counting<R>>,
}

struct Counting<R> {
    input: io::Chain<R, &'static [u8]>,
    offset: u64,
    previous: u8,
    /// The offsets of the line breaks that no record has reached yet.
    breaks: VecDeque<u64>,
    passed: u64,
    record_start: u64,
}

impl<R: Read> Records<R> {
    pub fn new(input: R, separator: u8) -> Self {
        let input = input.chain(END);
        let counting =
            Counting { input, offset: 0, previous: 0, breaks: VecDeque::new(), passed: 0, record_start: 0 };
        Self { reader: builder(separator).from_reader(counting) }
    }

    /// Whether the input ended before a line break ended the last record.
    pub fn ran_out(&self) -> bool {
        let counting = self.reader.get_ref();
        let added = END.len() - counting.input.get_ref().1.len();
        counting.record_start > counting.offset - added as u64
    }

    /// The next record and its line.
    pub fn next(&mut self) -> Result<Option<(u64, StringRecord)>, TableError> {
        let mut record = ByteRecord::new();
        self.reader.read_byte_record(&mut record).map_err(|why| TableError::Unreadable(why.to_string()))?;
        let end = self.reader.position().byte();
        let counting = self.reader.get_mut();
        counting.record_start = end;
        while counting.breaks.pop_front_if(|at| *at + 1 < end).is_some() {
            counting.passed += 1;
        }
        let mut previous = 0;
        let inside = record
            .as_slice()
            .iter()
            .filter(|byte| is_break(std::mem::replace(&mut previous, **byte), **byte));
        let line = (counting.passed + 1).saturating_sub(inside.count() as u64).max(1);

        // Known by its place and not by its bytes, which the file may hold too.
        let is_last = counting.input.get_ref().1.is_empty() && end == counting.offset;
        match record.as_slice() {
            bytes if is_last && bytes.ends_with(END) => Err(TableError::OpenQuote(line + 1)),
            _ if is_last => Ok(None),
            _ => Ok(Some((
                line,
                StringRecord::from_byte_record(record).map_err(|_| TableError::NotUtf8(line))?,
            ))),
        }
    }
}

pub(super) fn builder(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).quoting(separator != NO_SEPARATOR);
    builder
}

fn is_break(previous: u8, byte: u8) -> bool {
    byte == b'\r' || byte == b'\n' && previous != b'\r'
}

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset - self.record_start > MAX_RECORD_BYTES {
            let why = "is longer than 16 MiB; look for an open quote, or put one JSON object on each line";
            return Err(io::Error::other(format!("the row after line {} {why}", self.passed + 1)));
        }
        let length = self.input.read(buffer)?;
        for &byte in &buffer[..length] {
            if is_break(std::mem::replace(&mut self.previous, byte), byte) {
                self.breaks.push_back(self.offset);
            }
            self.offset += 1;
        }
        Ok(length)
    }
}
