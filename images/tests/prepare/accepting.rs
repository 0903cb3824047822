//! Sound images pass, and look the same afterwards.

use blobtend_images::{prepare, sniff};

use crate::fixtures::{all_fixtures, fixture};
use crate::viewer::view;

#[test]
fn every_kind_of_image_keeps_its_pixels_timing_and_profile() {
    for (name, file) in all_fixtures() {
        let image = prepare(&file).unwrap_or_else(|error| panic!("{name}: {error}"));
        let before = view(&name, &file);
        assert!(!before.frames.is_empty(), "{name}");
        assert!(view(&name, &image.bytes) == before, "{name} looks different");
    }
}

#[test]
fn an_image_without_metadata_is_stored_byte_for_byte() {
    for (name, file) in all_fixtures() {
        if !name.starts_with("phone") && name != "adobe-rgb.jpg" {
            assert!(prepare(&file).unwrap().bytes == file, "{name} changed");
        }
    }
}

#[test]
fn preparing_twice_changes_nothing() {
    for (name, file) in all_fixtures() {
        let once = prepare(&file).unwrap();
        assert_eq!(prepare(&once.bytes).unwrap(), once, "{name}");
    }
}

#[test]
fn the_format_is_known_from_the_first_twelve_bytes() {
    for (extension, media_type) in
        [("jpg", "image/jpeg"), ("png", "image/png"), ("webp", "image/webp"), ("gif", "image/gif")]
    {
        let file = fixture(&format!("phone.{extension}"));
        let format = sniff(&file[..12]).unwrap();
        assert_eq!((format.extension(), format.media_type()), (extension, media_type));
        assert_eq!(prepare(&file).unwrap().format, format);
    }
    assert_eq!(sniff(b"RIFF\0\0\0\0WAVE"), None);
}

#[test]
fn size_and_frames_are_reported_as_shown() {
    for (name, file) in all_fixtures() {
        let expected = match name.as_str() {
            "phone.jpg" | "phone.png" | "phone.webp" | "adobe-rgb.jpg" => (32, 48, 1),
            "animated-with-poster.png" => (48, 32, 2),
            name if name.starts_with("animated") => (48, 32, 3),
            _ => (48, 32, 1),
        };
        let image = prepare(&file).unwrap();
        assert_eq!((image.width, image.height, image.frames), expected, "{name}");
    }
}
