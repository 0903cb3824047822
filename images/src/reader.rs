//! Reads a byte slice from front to back. Running out of bytes is an error, never a panic.

use crate::{ImageError, Result};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The bytes read since this reader was at `earlier`.
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        let count = earlier.rest.len().saturating_sub(self.rest.len());
        earlier.rest.get(..count).unwrap_or_default()
    }

    pub fn take(&mut self, count: impl TryInto<usize>) -> Result<&'a [u8]> {
        let count = count.try_into().map_err(|_| ImageError::CutShort)?;
        self.rest.split_off(..count).ok_or(ImageError::CutShort)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| ImageError::CutShort)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16_be(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32_be(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u16_le(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u24_le(&mut self) -> Result<u32> {
        self.array().map(|[a, b, c]| u32::from_le_bytes([a, b, c, 0]))
    }

    pub fn u32_le(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }
}
