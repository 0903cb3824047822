//! The accepted formats, and how each one starts.

/// An accepted image format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    /// JPEG, baseline or progressive.
    Jpeg,
    /// PNG, still or animated.
    Png,
    /// WebP, still or animated.
    WebP,
    /// GIF, still or animated.
    Gif,
}

impl Format {
    /// The value for a `Content-Type` header.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jpeg => "image/jpeg",
            Self::Png => "image/png",
            Self::WebP => "image/webp",
            Self::Gif => "image/gif",
        }
    }

    /// The usual file extension, without a dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Jpeg => "jpg",
            Self::Png => "png",
            Self::WebP => "webp",
            Self::Gif => "gif",
        }
    }
}

/// Tells the format from a file's first 12 bytes. It says nothing about the rest of the file.
pub fn sniff(start: &[u8]) -> Option<Format> {
    let has = |offset, magic| has_magic(start, offset, magic);
    if has(0, b"\xFF\xD8\xFF") {
        Some(Format::Jpeg)
    } else if has(0, crate::png::SIGNATURE) {
        Some(Format::Png)
    } else if has(0, b"RIFF") && has(8, b"WEBP") {
        Some(Format::WebP)
    } else if has(0, b"GIF87a") || has(0, b"GIF89a") {
        Some(Format::Gif)
    } else {
        None
    }
}

pub(crate) fn has_magic(file: &[u8], offset: usize, magic: &[u8]) -> bool {
    file.get(offset..).is_some_and(|rest| rest.starts_with(magic))
}
