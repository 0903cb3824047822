//! Splits a WebP, or one frame of it, into its chunks.

use crate::Result;
use crate::reader::Reader;

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub name: [u8; 4],
    pub body: &'a [u8],
}

impl<'a> Chunk<'a> {
    pub fn new(name: &[u8; 4], body: &'a [u8]) -> Self {
        Self { name: *name, body }
    }

    /// The next chunk, or `None` at the end of the list.
    pub fn read(list: &mut Reader<'a>) -> Result<Option<Self>> {
        if list.rest().is_empty() {
            return Ok(None);
        }
        let (name, length) = (list.array()?, list.u32_le()?);
        let body = list.take(length)?;
        // Some writers leave the padding off the last chunk.
        if length % 2 == 1 && !list.rest().is_empty() {
            list.byte()?;
        }
        Ok(Some(Self { name, body }))
    }

    pub fn write(self, out: &mut Vec<u8>) {
        out.extend(self.name);
        out.extend((self.body.len() as u32).to_le_bytes());
        out.extend(self.body);
        if self.body.len() % 2 == 1 {
            out.push(0);
        }
    }
}
