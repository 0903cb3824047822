//! Reads a file as a viewer would: in full colour, and with no help from the crate.

use std::io::Cursor;

use zune_jpeg::zune_core::bytestream::ZCursor;

/// Everything that decides how an image looks, apart from EXIF.
#[derive(Debug, Default, PartialEq)]
pub struct View {
    pub frames: Vec<Vec<u8>>,
    pub timing: Vec<String>,
    pub profile: Option<Vec<u8>>,
}

pub fn view(name: &str, file: &[u8]) -> View {
    match name.rsplit('.').next().unwrap() {
        "jpg" => view_jpeg(file),
        "png" => view_png(file),
        "webp" => view_webp(file),
        _ => view_gif(file),
    }
}

/// Each EXIF field as "tag: value".
pub fn exif_fields(file: &[u8]) -> Vec<String> {
    match exif::Reader::new().read_from_container(&mut Cursor::new(file)) {
        Ok(exif) => exif.fields().map(|field| format!("{}: {:?}", field.tag, field.value)).collect(),
        Err(exif::Error::NotFound(_)) => Vec::new(),
        Err(error) => panic!("unreadable EXIF: {error}"),
    }
}

fn view_jpeg(file: &[u8]) -> View {
    let mut decoder = zune_jpeg::JpegDecoder::new(ZCursor::new(file));
    View { frames: vec![decoder.decode().unwrap()], timing: Vec::new(), profile: decoder.icc_profile() }
}

fn view_png(file: &[u8]) -> View {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut view = View { profile: reader.info().icc_profile.as_deref().map(Vec::from), ..View::default() };
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    while reader.next_frame(&mut pixels).is_ok() {
        view.frames.push(pixels.clone());
        view.timing.push(format!("{:?}", (reader.info().animation_control, reader.info().frame_control)));
    }
    view
}

fn view_webp(file: &[u8]) -> View {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(file)).unwrap();
    let mut view = View { profile: decoder.icc_profile().unwrap(), ..View::default() };
    let mut pixels = vec![0; decoder.output_buffer_size().unwrap()];
    if !decoder.is_animated() {
        decoder.read_image(&mut pixels).unwrap();
        view.frames.push(pixels.clone());
    }
    for _ in 0..decoder.num_frames() {
        let delay = decoder.read_frame(&mut pixels).unwrap();
        view.frames.push(pixels.clone());
        view.timing.push(format!("{:?}", (delay, decoder.loop_count())));
    }
    view
}

fn view_gif(file: &[u8]) -> View {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(file).unwrap();
    let mut view = View { profile: decoder.icc_profile().map(Vec::from), ..View::default() };
    let repeat = decoder.repeat();
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        view.frames.push(frame.buffer.to_vec());
        view.timing.push(format!("{:?}", (frame.delay, frame.dispose, repeat)));
    }
    view
}
