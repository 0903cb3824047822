//! The tables and settings in force at a point in the file.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat_n;
use std::num::NonZeroUsize;

use super::bits::Bits;
use crate::jpeg::segment::{Segment, marker};
use crate::reader::Reader;
use crate::{ImageError, Result};

#[derive(Default)]
pub struct Tables<'a> {
    /// By class and number: how many codes there are of each length, and their symbols.
    huffman: BTreeMap<u8, ([u8; 16], &'a [u8])>,
    quantization: BTreeSet<u8>,
    pub restart_interval: Option<NonZeroUsize>,
}

impl<'a> Tables<'a> {
    pub fn update(&mut self, segment: &Segment<'a>) -> Result<()> {
        let mut body = Reader::new(segment.body);
        while !body.rest().is_empty() {
            match segment.marker {
                marker::HUFFMAN_TABLES => {
                    let (id, counts) = (body.byte()?, body.array()?);
                    let symbols = body.take(counts.iter().copied().map(usize::from).sum::<usize>())?;
                    self.huffman.insert(id, (counts, symbols));
                }
                marker::QUANTIZATION_TABLES => {
                    let id = body.byte()?;
                    let is_16_bit = id >> 4 != 0;
                    body.take(if is_16_bit { 128 } else { 64 })?;
                    self.quantization.insert(id & 0x0F);
                }
                marker::RESTART_INTERVAL => self.restart_interval = NonZeroUsize::new(body.u16_be()?.into()),
                _ => break,
            }
        }
        Ok(())
    }

    pub fn require_quantization(&self, number: u8) -> Result<()> {
        if self.quantization.contains(&number) { Ok(()) } else { Err(missing_table()) }
    }

    pub fn dc_code(&self, selector: u8) -> Result<Code> {
        self.code(selector >> 4)
    }

    pub fn ac_code(&self, selector: u8) -> Result<Code> {
        self.code(0x10 | selector & 0x0F)
    }

    fn code(&self, id: u8) -> Result<Code> {
        let (counts, symbols) = self.huffman.get(&id).ok_or_else(missing_table)?;
        let lengths = (1..=16).zip(counts).flat_map(|(length, count)| repeat_n(length, (*count).into()));
        let longest = lengths.clone().last().unwrap_or(0_u8);
        let mut lookup = Vec::new();
        for (length, symbol) in lengths.zip(*symbols) {
            lookup.extend(repeat_n((length, *symbol), 1 << longest.saturating_sub(length)));
            if lookup.len() > 1 << longest {
                return Err(ImageError::damaged("a Huffman table has too many codes"));
            }
        }
        Ok(Code { longest: longest.into(), lookup })
    }
}

fn missing_table() -> ImageError {
    ImageError::damaged("a scan uses a table that is missing")
}

/// A Huffman code, ready to read with.
pub struct Code {
    longest: u32,
    /// For each value of the next `longest` bits: the length of the code there, and its symbol.
    lookup: Vec<(u8, u8)>,
}

impl Code {
    #[inline]
    pub fn read(&self, bits: &mut Bits) -> Result<u32> {
        let Some(&(length, symbol)) = self.lookup.get(bits.peek(self.longest) as usize) else {
            return Err(ImageError::damaged("a scan holds a code that is not in its table"));
        };
        bits.skip(length.into())?;
        Ok(symbol.into())
    }
}
