//! Starting the binary, and a phone's photo through each interface. The store has no latency.

use jpeg_encoder::{ColorType, Encoder};
use serde_json::json;

use crate::service::Service;
use crate::{Bench, Bucket, Figure, Rig, Store};

pub async fn measure(bench: Bench<'_>, bucket: Bucket) {
    let rig = Rig::filled(bench, bucket.at_most(100), Store::simulated()).await;
    let (width, height) = bench.setup.sized((4_032, 3_024), (64, 48));
    let photo = photo(width, height);
    std::fs::write(rig.scratch.file("photo.jpg"), &photo).unwrap();
    let (service, blobtend) = (Service::start(&rig).await, rig.open().await);
    let (mut client, mut rounds) = (service.client().await, Vec::new());
    for n in 0..bench.setup.sized(7, 1) {
        let (version, said) = Figure::of_success(&rig.binary("--version"), None);
        assert!(said.contains(env!("CARGO_PKG_VERSION")));
        let (slot, image) = (blobtend.avatar(&format!("library{n}").parse().unwrap()), photo.clone());
        let library =
            Figure::of_call(async { assert_eq!(slot.upload(image).await.unwrap().revision.0, 1) }).await;
        let cli = rig.run(&format!("upload cli{n} photo.jpg"), json!({ "revision": 1, "width": width }));
        let http =
            Figure::of_call(client.expect(&format!("PUT /v1/avatars/http{n}"), &photo, r#""revision":1,"#))
                .await;
        let upload = |way| format!("Uploading a JPEG of {} kB: {way}", photo.len() / 1_000);
        rounds.push(vec![
            version.named("Start-up: `--version`"),
            library.named(upload("library")),
            cli.named(upload("CLI")),
            http.named(upload("HTTP")),
        ]);
    }
    Figure::of_rounds(rounds).iter().for_each(|figure| rig.record(figure, None, &[]));
    blobtend.close().await;
}

/// A gradient with grain, which compresses about as well as a photo does.
fn photo(width: u16, height: u16) -> Vec<u8> {
    let (samples, mut file) = (3 * usize::from(width) * usize::from(height), Vec::new());
    let pixels = Vec::from_iter((0..samples).map(|n| (n * 200 / samples) as u8 + rand::random_range(0..32)));
    Encoder::new(&mut file, 90).encode(&pixels, width, height, ColorType::Rgb).unwrap();
    file
}
