//! Prepares one file, and says what came of it and how long it took.
//!
//! `cargo run --release -p blobtend-images --example prepare -- INPUT [OUTPUT]`

use std::error::Error;
use std::time::Instant;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = env::args_os().skip(1);
    let input = fs::read(paths.next().ok_or("usage: prepare INPUT [OUTPUT]")?)?;

    let started = Instant::now();
    let outcome = blobtend_images::prepare(&input);
    println!("took {:.1?}", started.elapsed());

    let image = outcome.map_err(|refusal| refusal.to_string())?;
    println!("{image:?}");
    if let Some(output) = paths.next() {
        fs::write(output, image.bytes)?;
    }
    Ok(())
}
