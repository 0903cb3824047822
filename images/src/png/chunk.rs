//! Splits a PNG into its chunks.

use crate::Result;
use crate::reader::Reader;

pub struct Chunk<'a> {
    pub name: [u8; 4],
    pub body: &'a [u8],
    checksum: u32,
}

impl<'a> Chunk<'a> {
    pub fn new(name: [u8; 4], body: &'a [u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&name);
        hasher.update(body);
        Self { name, body, checksum: hasher.finalize() }
    }

    pub fn read(file: &mut Reader<'a>) -> Result<Self> {
        let length = file.u32_be()?;
        Ok(Self { name: file.array()?, body: file.take(length)?, checksum: file.u32_be()? })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.body.len() as u32).to_be_bytes());
        out.extend(self.name);
        out.extend(self.body);
        out.extend(self.checksum.to_be_bytes());
    }

    pub fn is_intact(&self) -> bool {
        self.checksum == Self::new(self.name, self.body).checksum
    }

    /// Whether a decoder that does not know this chunk must refuse the image.
    pub fn is_critical(&self) -> bool {
        let [first, ..] = self.name;
        first.is_ascii_uppercase()
    }
}
