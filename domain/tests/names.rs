//! Ids, keys, prefixes and durations, as they are parsed at the edge.
#![cfg(test)]

use blobtend_domain::{ObjectKey, OwnerId, Prefix, Retention, Shape};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HEX: &str = "0123456789abcdef0123456789abcdef";

fn owner(id: &str) -> OwnerId {
    id.parse().unwrap()
}

#[test]
fn an_owners_folder_escapes_all_but_lower_case_letters_digits_and_dashes() {
    assert_eq!(owner("a-b_42").folder(), "a-b_42");
    assert_eq!(owner("auth0|5F").folder(), "auth0=7c5=46");
    assert_eq!(owner("../é").folder(), "=2e=2e=2f=c3=a9");
}

#[test]
fn a_folder_has_only_one_spelling() {
    for folder in ["=61", "=7C", "A", "a=", "a=7", "=zz", "=+a", "=0a", "", "=é"] {
        assert_eq!(OwnerId::from_folder(folder), None, "{folder}");
    }
}

#[test]
fn an_owner_id_is_short_printable_text() {
    let why = |id: &str| id.parse::<OwnerId>().unwrap_err().to_string();
    assert!(why("").contains("empty"));
    assert!(why("a\nb").contains("control character"));
    assert!(why(&"a".repeat(129)).contains("limit is 128"));
    assert!(why(&"A".repeat(86)).contains("limit is 255"));
    assert_eq!(owner(&"A".repeat(85)).folder().len(), 255);
}

#[test]
fn a_name_that_a_client_would_rewrite_is_not_a_key() {
    for name in ["", "/a", "a/", "a//b", "a/./b", "a/../b", "a\0b"] {
        assert!(name.parse::<ObjectKey>().is_err(), "{name:?}");
    }
    assert!("a/é #%~+.jpg".parse::<ObjectKey>().is_ok());
}

#[test]
fn a_prefix_is_the_same_with_or_without_its_slashes() {
    for spelling in ["avatars", "avatars/", "/avatars", "/avatars//"] {
        assert_eq!(spelling.parse(), Ok(Prefix::default()));
    }
    assert!("/".parse::<Prefix>().unwrap().is_whole_store());
}

#[test]
fn a_prefix_is_a_plain_folder() {
    for text in ["", " ", "//", ".", "a/../b", "s3://b/a", "a/*", "a\\b", "a ", "a/.blobtend", ".staging/a"] {
        assert!(text.parse::<Prefix>().is_err(), "{text:?}");
    }
}

#[test]
fn only_blobtends_own_shapes_have_an_owner() {
    let shape = |name: &str| Prefix::default().shape_of(&name.replace("HEX", HEX));
    for name in
        ["avatars/42/HEX.jpg", "avatars/42/HEX.png#1", "avatars/42/3f2504e0-4f89-41d3-9a0c-0305e82c3301.webp"]
    {
        assert_eq!(shape(name), Shape::Upload(owner("42")), "{name}");
    }
    assert_eq!(shape("avatars/.staging/42/HEX"), Shape::Staged(owner("42")));
    assert_eq!(shape("avatars/.blobtend/marks/HEX"), Shape::Bookkeeping);
    for name in [
        "avatars/README",
        "avatars/42/",
        "avatars/42/HEX",
        "avatars/42/HEX_thumb.jpg",
        "avatars/42/HEX.pdf",
        "avatars/42/HEX.jpg.bak",
        "avatars/42/HEX.jpg/",
        "avatars/42/old/HEX.jpg",
        "avatars//HEX.jpg",
        "avatars/Bob/HEX.jpg",
        "avatars/HEX.jpg",
        "avatars2/42/HEX.jpg",
        "avatars/42/HEX0.jpg",
    ] {
        assert_eq!(shape(name), Shape::Foreign, "{name}");
    }
}

#[test]
fn a_retention_reads_back_as_it_is_shown() {
    for (text, shown) in
        [("7d", "7d"), ("2 Weeks", "14d"), ("18min", "18min"), ("1h 30min", "90min"), ("0s", "0s")]
    {
        let retention: Retention = text.parse().unwrap();
        assert_eq!(retention.to_string(), shown);
        assert_eq!(shown.parse(), Ok(retention));
    }
}

#[test]
fn an_ambiguous_retention_is_refused_with_the_clear_spellings() {
    for text in
        ["18m", "18M", "1h 5m", "10", "0", "", "-7d", "soon", "18ms", "999999999999999999999d", "101y"]
    {
        let message = text.parse::<Retention>().unwrap_err().to_string();
        assert!(message.contains("18min") && message.contains("18months"), "{text}: {message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_new_key_names_its_owner_and_survives_case_folding(id in "\\PC{1,20}", random: u128) {
        let key = Prefix::default().new_key(&owner(&id), random, "jpg").unwrap();
        prop_assert_eq!(Prefix::default().shape_of(key.as_str()), Shape::Upload(owner(&id)));
        prop_assert!(key.as_str().is_ascii());
        prop_assert_eq!(key.as_str().to_lowercase(), key.as_str());
    }
}

#[test]
fn no_legacy_key_lies_in_blobtends_own_folders() {
    let template: blobtend_domain::LegacyTemplate = "avatars/.{owner}/marks/a".parse().unwrap();
    assert_eq!(template.owner_of("avatars/.blobtend/marks/a"), None);
    assert!(template.owner_of("avatars/.42/marks/a").is_some());

    assert!("{owner}/.blobtend/marks/a".parse::<blobtend_domain::LegacyTemplate>().is_err());
}

#[test]
fn a_retention_prints_in_the_unit_that_it_was_given_in() {
    for text in ["0s", "90s", "18min", "12h", "30d", "18months", "2y"] {
        assert_eq!(text.parse::<Retention>().unwrap().to_string(), text);
    }
}
