use png::{ColorType, Encoder};

/// A valid 2 × 2 PNG with no chunks but IHDR, IDAT and IEND. Each seed gives other pixels.
pub fn png(seed: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, 2, 2);
    encoder.set_color(ColorType::Grayscale);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(&seed.to_be_bytes()).unwrap();
    writer.finish().unwrap();
    file
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    #[test]
    fn the_pixels_spell_the_seed() {
        let file = Cursor::new(super::png(0x0102_0304));
        let mut pixels = [0; 4];
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        reader.next_frame(&mut pixels).unwrap();
        assert_eq!(pixels, [1, 2, 3, 4]);
    }
}
