//! Bad input gets a problem that names the cause, and changes nothing.

use blobtend_testkit::png;
use serde_json::json;

use super::changes::form;
use crate::world::World;

#[test]
fn each_mistake_has_its_problem_and_changes_nothing() {
    let world = World::local();
    let (_server, api) = world.api("");
    let key = api.upload("42")["key"].take();
    let neighbour = api.upload("7")["key"].take();
    let before = (api.send("GET /v1/events").json(), world.store.keys());

    let (image, file) = (png(1), r#"name="file"; filename="a.png""#);
    let put = || api.call("PUT /v1/avatars/42");
    let put_at = |path: &str| api.call(format!("PUT /v1/avatars/{path}")).body(&image);
    let put_with = |name, value: &[u8]| put_at("42").header(name, value);
    let put_form =
        |body: &[u8]| put().header("content-type", "multipart/form-data; boundary=edge").body(body);
    let step = |body| api.call("POST /v1/avatars/42/commands").json(body);
    let lookup = |body: &str| api.call("POST /v1/lookup").body(body);
    let erase = |query| api.call(format!("POST /v1/avatars/42/erase{query}"));
    let crowd = json!({ "owners": vec!["42"; 1_001] }).to_string();

    for (call, words) in [
        (put_at(&"x".repeat(129)), "the limit is 128"),
        (put_at(&"%C3%A9".repeat(60)), "the limit is 255"),
        (put_at("a%00b"), "control character"),
        (put_at("%FF"), "UTF-8"),
        (put_at("~unowned%2F001"), "keeps for itself"),
        (put_at("42?slot="), "is empty"),
        (put_at("42?slot=%FF"), "not UTF-8"),
        (put_at("42?slots=cover"), "unknown field `slots`"),
        (put_at("42?slot=a&slot=b"), "duplicate field"),
        (put_with("if-match", b"\"-1\""), "one revision"),
        (put_with("if-match", b"\"1\", \"2\""), "one revision"),
        (put_with("if-match", b"1").header("if-match", "2"), "given twice"),
        (put_with("if-none-match", b"*"), "only condition"),
        (put_with("idempotency-key", &[b'k'; 256]), "the limit is 255"),
        (put_with("on-behalf-of", b"\xff"), "not UTF-8"),
        (put_with("content-type", b"multipart/form-data"), "boundary"),
        (put_form(&form(&[(file, &image), (file, &image)])), "more than one file"),
        (put_form(&form(&[(r#"name="slot""#, b"cover"), (file, &image)])), "belongs in the URL"),
        (put_form(&form(&[(r#"name="note""#, b"hello")])), "no file"),
        (put_form(&form(&[(file, &image)])[..100]), "form cannot be used"),
        (step(json!({ "command": "erase", "key": key })), "unknown variant"),
        (step(json!({ "command": "select" })), "missing field `key`"),
        (step(json!({ "command": "select", "key": key, "slot": "cover" })), "unknown field `slot`"),
        (step(json!({ "command": "record", "key": "avatars/42/../7/a.png" })), "key"),
        (step(json!({ "command": "delete", "key": key })).header("if-match", "1"), "only `select`"),
        (lookup(""), "JSON object"),
        (lookup(r#"[["42"]]"#), "JSON object"),
        (lookup(r#"{"owners": ["42""#), "EOF"),
        (lookup(r#"{"owners": [4.2]}"#), "whole number"),
        (lookup(r#"{"owners": [9007199254740993]}"#), "as text"),
        (lookup(r#"{"owners": [null]}"#), "text or a whole number"),
        (lookup(r#"{"owners": ["42", ""]}"#), "owners[1]"),
        (lookup(&crowd), "the limit is 1000"),
        (erase("?slot=cover"), "unknown field `slot`"),
        (erase("").header("if-match", "1"), "every slot"),
        (api.call("POST /v1/avatars/42/uploads/nothing/complete"), "upload"),
        (api.call("GET /v1/events?after=-1"), "after"),
        (api.call("GET /v1/events?limit=0"), "from 1 to 1000"),
        (api.call("GET /v1/events?wait=61"), "60 seconds"),
    ] {
        call.send().is_problem(400, "invalid_request").says(words);
    }

    let mut huge = image.clone();
    huge[16..24].copy_from_slice(&[30_000_u32.to_be_bytes(); 2].concat());
    let checksum = crc32fast::hash(&huge[12..29]);
    huge[29..33].copy_from_slice(&checksum.to_be_bytes());
    for (call, status, code) in [
        (put(), 422, "bad_image"),
        (put().body(&image[..image.len() / 2]), 422, "bad_image"),
        (put().body(huge), 422, "image_over_limit"),
        (
            put().header("content-type", "image/png").body("<svg onload='alert(1)'/>"),
            415,
            "unsupported_image",
        ),
        (step(json!({ "command": "select", "key": neighbour })), 409, "key_refused"),
        (step(json!({ "command": "delete", "key": neighbour })), 409, "key_refused"),
        (lookup(&" ".repeat(2 << 20)), 413, "too_large"),
        (api.call(format!("POST /v1/avatars/42/uploads/{:032}/complete", 0)), 404, "no_such_upload"),
        (api.call("GET /v1/avatars/nobody/image"), 404, "no_image"),
        (api.call(format!("GET /v1/events?after={}", i64::MAX)), 409, "beyond_the_log"),
        (api.call("GET /v1/avatars/4/2"), 404, "no_route"),
        (api.call("GET /avatars/42"), 404, "no_route"),
        (api.call("POST /v1/avatars/42"), 405, "method_not_allowed"),
        (api.call("POST /healthz"), 405, "method_not_allowed"),
        (api.call("GET /links/forged"), 403, "bad_link"),
        (api.call("PUT /links/forged").body(&image), 403, "bad_link"),
    ] {
        call.send().is_problem(status, code);
    }
    assert_eq!((api.send("GET /v1/events").json(), world.store.keys()), before);
}

#[test]
fn the_manual_explains_every_code() {
    let world = World::local();
    let (_server, api) = world.api("");
    let description = api.send("GET /openapi.json").json();
    let codes = description["components"]["schemas"]["Code"]["enum"].as_array().unwrap();
    let manual = include_str!("../../../docs/http.md");
    let unexplained: Vec<_> =
        codes.iter().filter(|code| !manual.contains(&format!("`{}`", super::text(code)))).collect();
    assert!(!codes.is_empty() && unexplained.is_empty(), "{unexplained:?}");
}

#[test]
fn a_problem_does_not_repeat_a_whole_request() {
    let world = World::local();
    let (_server, api) = world.api("");

    let problem = api.call("POST /v1/lookup").json(json!({ "x".repeat(500_000): 1 })).send().json();

    let detail = problem["detail"].as_str().unwrap();
    assert!(detail.contains("xxx") && detail.len() < 3_000, "{} bytes", detail.len());
}
