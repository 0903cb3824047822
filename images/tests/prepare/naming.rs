//! A refusal says what the file is.

use blobtend_images::{ImageError, prepare};

use crate::edit::{overwrite, position};
use crate::fixtures::fixture;

#[test]
fn an_empty_file_is_called_empty() {
    assert_eq!(prepare(b""), Err(ImageError::Empty));
}

#[test]
fn other_formats_are_refused_by_name() {
    let files: [(&[u8], &str); 12] = [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "HEIC"),
        (b"\0\0\0\x1Cftypmif1\0\0\0\0mif1avifmiaf", "AVIF"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0isommp42", "MP4"),
        (b"\xEF\xBB\xBF<?xml version='1.0'?>\n<!-- logo -->\n<svg/>", "SVG"),
        (b"\n <!DOCTYPE HTML><p><svg/>", "HTML"),
        (b"<script>alert(1)</script>", "HTML"),
        (b"II*\0\x08\0\0\0", "TIFF"),
        (b"BM\x46\0\0\0\0\0\0\0\x36\0", "BMP"),
        (b"%PDF-1.7", "PDF"),
        (b"\xFF\x0A\0\0", "JPEG XL"),
        (b"8BPS\0\x01", "PSD"),
    ];
    for (file, name) in files {
        let message = prepare(file).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains("export it as"), "{name}: {message}");
    }
}

#[test]
fn kinds_of_jpeg_that_browsers_cannot_show_are_refused_by_name() {
    let file = fixture("baseline.jpg");
    let header = position(&file, b"\xFF\xC0");
    for (offset, value, name) in
        [(1, 0xC3, "lossless JPEG"), (1, 0xC9, "arithmetic-coded JPEG"), (4, 12, "12-bit JPEG")]
    {
        assert_eq!(
            prepare(&overwrite(&file, header + offset, &[value])),
            Err(ImageError::Unsupported { name })
        );
    }
}

#[test]
fn anything_else_is_not_an_image() {
    for file in [&b"BMW owners' club"[..], b"write <svg> to draw", b"\0", b"\xFF\xD8"] {
        assert_eq!(prepare(file), Err(ImageError::NotAnImage));
    }
}

#[test]
fn a_script_behind_an_image_signature_is_refused() {
    for signature in [&b"GIF89a"[..], b"\xFF\xD8\xFF", b"\x89PNG\r\n\x1A\n", b"RIFF\x1D\0\0\0WEBP"] {
        assert!(prepare(&[signature, b"<script>alert(1)</script>"].concat()).is_err());
    }
}
