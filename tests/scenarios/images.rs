//! One pass of each kind of file through the binary. `images/tests` goes into the formats.

use std::path::Path;

use serde_json::json;

use crate::world::World;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("images/tests/fixtures").join(name)).unwrap()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

fn tiny_png_that_claims(side: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::new(&mut file, side, side).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, b"\x78\x9c\x03\0\0\0\0\x01").unwrap();
    drop(writer);
    file
}

#[test]
fn an_image_is_stored_as_it_came_under_its_true_type_whatever_its_name() {
    let world = World::local();
    for (source, name, media_type, extension) in [
        ("baseline.jpg", "photo.PNG", "image/jpeg", ".jpg"),
        ("progressive.jpg", "photo", "image/jpeg", ".jpg"),
        ("grey.jpg", "photo.jpeg", "image/jpeg", ".jpg"),
        ("cmyk.jpg", "photo.jpg", "image/jpeg", ".jpg"),
        ("16-bit.png", "photo.jpg", "image/png", ".png"),
        ("interlaced.png", "photo.png", "image/png", ".png"),
        ("animated.png", "moving.png", "image/png", ".png"),
        ("animated.gif", "moving.gif", "image/gif", ".gif"),
        ("animated.webp", "moving.webp", "image/webp", ".webp"),
    ] {
        world.write(name, fixture(source));

        let reply = world.run(format!("upload 42 {name}"));

        let key = reply.with(json!({ "content_type": media_type, "width": 48, "height": 32 })).key();
        assert!(key.ends_with(extension), "{source} became {key}");
        assert!(world.store.get(&key) == Some(fixture(source)), "{source} was altered");
    }
}

#[test]
fn a_phone_photo_is_upright_and_loses_its_location_and_trailer() {
    let world = World::local();
    for name in ["phone.jpg", "phone.png", "phone.webp"] {
        world.write(name, fixture(name));

        let key = world.run(format!("upload 42 {name}")).with(json!({ "width": 32, "height": 48 })).key();

        let stored = world.store.get(&key).unwrap();
        for private in ["GPSLatitude", "SECRET", "ftyp"].map(str::as_bytes) {
            assert!(contains(&fixture(name), private) && !contains(&stored, private), "{name}");
        }
    }
}

#[test]
fn anything_else_is_refused_by_its_content_and_changes_nothing() {
    let (world, jpeg, bomb) = (World::local(), fixture("baseline.jpg"), tiny_png_that_claims(30_000));
    let refuse_all = || {
        for (bytes, message) in [
            (&bomb[..], "30000 x 30000 pixels"),
            (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "SVG"),
            (b"<!DOCTYPE html><p>hello", "HTML"),
            (&jpeg[..jpeg.len() - 100], "cut short"),
            (b"", "empty"),
            (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
            (b"\0\0\0\x1Cftypavif\0\0\0\0mif1avifmiaf", "AVIF"),
        ] {
            world.write("image.png", bytes);
            world.run("upload 42 image.png").fails(2, message);
        }
    };

    refuse_all();
    assert!(!world.database.exists() && !world.path("objects").exists());

    let current = world.upload("42");
    refuse_all();
    world.serves("42", &current);
    world.store.holds_only([current]);
}
