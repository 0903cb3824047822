//! Private metadata goes, wherever it is. Orientation and colour stay.

use blobtend_images::prepare;

use crate::edit::*;
use crate::fixtures::fixture;
use crate::viewer::{exif_fields, view};

#[track_caller]
fn assert_strips_to(dirty: &[u8], clean: &[u8]) {
    assert!(dirty != clean);
    assert!(prepare(dirty).unwrap().bytes == clean);
}

#[test]
fn a_phone_photo_loses_its_location_text_and_trailer_but_not_its_profile() {
    for name in ["phone.jpg", "phone.png", "phone.webp", "phone.gif"] {
        let file = fixture(name);
        let stored = prepare(&file).unwrap().bytes;
        for private in ["SECRET", "GPSLatitude", "xmpmeta", "ftyp"] {
            assert!(contains(&file, private.as_bytes()), "{name} never had {private}");
            assert!(!contains(&stored, private.as_bytes()), "{name} still has {private}");
        }
        assert!(view(name, &stored).profile.is_some(), "{name}");
    }
}

#[test]
fn orientation_is_all_that_remains_of_exif() {
    for name in ["phone.jpg", "phone.png", "phone.webp"] {
        let file = fixture(name);
        assert!(exif_fields(&file).iter().any(|field| field.starts_with("GPSLatitude")), "{name}");
        assert_eq!(exif_fields(&prepare(&file).unwrap().bytes), ["Orientation: Short([6])"], "{name}");
    }
}

#[test]
fn each_orientation_survives_and_an_upright_or_invalid_one_leaves_no_exif() {
    let file = fixture("phone.jpg");
    let value = position(&file, b"\x01\x12\0\x03\0\0\0\x01\0") + 9;
    for orientation in 0..=9 {
        let image = prepare(&overwrite(&file, value, &[orientation])).unwrap();
        let expected = (2..=8).contains(&orientation).then(|| format!("Orientation: Short([{orientation}])"));
        assert_eq!(exif_fields(&image.bytes), Vec::from_iter(expected));
        assert_eq!(image.width, if (5..=8).contains(&orientation) { 32 } else { 48 });
    }
}

#[test]
fn adobe_rgb_named_only_in_exif_survives() {
    let turned = fixture("adobe-rgb.jpg");
    let upright = overwrite(&turned, position(&turned, b"\x12\x01\x03\0\x01\0\0\0") + 8, &[1]);
    let colour = ["ColorSpace: Short([65535])", "InteroperabilityIndex: Ascii([\"R03\"])"];

    assert_eq!(exif_fields(&prepare(&upright).unwrap().bytes), colour);
    assert_eq!(
        exif_fields(&prepare(&turned).unwrap().bytes),
        ["Orientation: Short([8])", colour[0], colour[1]]
    );
}

#[test]
fn jpeg_metadata_goes_from_before_between_and_after_the_scans() {
    let clean = fixture("progressive.jpg");
    let places = [vec![2, clean.len() - 2], positions(&clean, JPEG_SCAN)].concat();
    for marker in (0xE0..=0xEF).chain([0xFE]) {
        for &at in &places {
            assert_strips_to(&insert(&clean, at, &jpeg_segment(marker, b"SECRET \xFF\xD9 SECRET")), &clean);
        }
    }
}

#[test]
fn a_second_picture_and_its_index_go() {
    let clean = fixture("baseline.jpg");
    let indexed = insert(&clean, 2, &jpeg_segment(0xE2, b"MPF\0SECRET"));
    assert_strips_to(&[indexed, fixture("phone.jpg")].concat(), &clean);
}

#[test]
fn a_jfif_thumbnail_goes() {
    let clean = fixture("baseline.jpg");
    let with_thumbnail = jpeg_segment(0xE0, &[&clean[6..18], b"\x02\x01SECRET"].concat());
    assert_strips_to(&[&clean[..2], &with_thumbnail, &clean[20..]].concat(), &clean);
}

#[test]
fn png_text_time_and_private_chunks_go_from_either_side_of_the_pixels() {
    let clean = fixture("animated.png");
    for name in [b"tEXt", b"zTXt", b"iTXt", b"tIME", b"eXIf", b"caBX", b"prVt"] {
        for before in [b"IDAT", b"fdAT", b"IEND"] {
            assert_strips_to(&png_with(&clean, &png_chunk(name, b"SECRET"), before), &clean);
        }
    }
}

#[test]
fn png_colour_chunks_stay_unless_they_carry_extra_bytes() {
    let plain = fixture("rgba.png");
    for (name, body) in [(b"gAMA", &[0, 0, 0xB1, 0x8F][..]), (b"sRGB", &[0]), (b"cICP", &[12, 13, 0, 1])] {
        let coloured = png_with(&plain, &png_chunk(name, body), b"IDAT");
        assert!(prepare(&coloured).unwrap().bytes == coloured);
        assert_strips_to(&png_altered(&coloured, name, |body| [body, b"SECRET"].concat()), &plain);
    }
}

#[test]
fn unknown_webp_chunks_go_from_the_file_and_from_its_frames() {
    let clean = fixture("animated.webp");
    let secret = webp_chunk(b"priv", b"SECRET!");
    assert_strips_to(&webp_chunk(b"RIFF", &[&clean[8..], &secret].concat()), &clean);
    assert_strips_to(&webp_altered(&clean, b"ANMF", |frame| [frame, &secret].concat()), &clean);
}

#[test]
fn the_webp_header_announces_only_what_is_left() {
    let (profile, exif, xmp) = (0x20, 0x08, 0x04);
    let file = fixture("phone.webp");
    let stored = prepare(&file).unwrap().bytes;
    assert_eq!((file[20], stored[20]), (profile | exif | xmp, profile | exif));
    assert_eq!(stored[4..8], (stored.len() as u32 - 8).to_le_bytes());
}

#[test]
fn gif_comments_text_and_application_data_go() {
    let clean = fixture("still.gif");
    let comment = b"!\xFE\x06SECRET\0".as_slice();
    let application = b"!\xFF\x0BMGK8BIM0000\x06SECRET\0";
    let timed_text = b"!\xF9\x04\x01\x64\0\0\0!\x01\x0C\0\0\0\0\x08\0\x08\0\x08\x08\0\x01\x06SECRET\0";
    for extension in [comment, application, timed_text] {
        for at in [position(&clean, b",\0\0\0\0"), clean.len() - 1] {
            assert_strips_to(&insert(&clean, at, extension), &clean);
        }
    }
}
