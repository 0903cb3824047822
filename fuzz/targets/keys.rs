//! Keys, owner ids and legacy templates. An input's lines are a name, an owner, a prefix and a template.

#![no_main]

use blobtend_domain::{LegacyTemplate, ObjectKey, OwnerId, Prefix, Shape, UploadId};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut lines = input.split('\n');
    let [name, owner, prefix, template] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    let (prefix, template) = (prefix.parse::<Prefix>().unwrap_or_default(), template.parse().ok());

    assert_eq!(prefix.to_string().parse(), Ok(prefix.clone()));
    a_name_is_blobtends_only_in_its_owners_folder(name, &prefix);
    if let Ok(owner) = owner.parse() {
        an_owners_keys_lead_back_to_the_owner(&owner, &prefix);
        template.iter().for_each(|template| a_legacy_key_leads_back_to_its_owner(template, &owner));
    }
    if let Some((template, owner)) = template.and_then(|it| Some((it.clone(), it.owner_of(name)?))) {
        assert_eq!(template.key_of(&owner).unwrap().as_str(), name);
    }
});

fn a_name_is_blobtends_only_in_its_owners_folder(name: &str, prefix: &Prefix) {
    let folder = match prefix.shape_of(name) {
        Shape::Upload(owner) => prefix.folders_of(&owner)[0].clone(),
        Shape::Staged(owner) => prefix.folders_of(&owner)[1].clone(),
        Shape::Bookkeeping | Shape::Trash | Shape::Foreign => return,
    };
    assert!(!name.strip_prefix(&folder).unwrap().contains('/'));
}

fn an_owners_keys_lead_back_to_the_owner(owner: &OwnerId, prefix: &Prefix) {
    let folder = owner.folder();
    assert!(
        folder.len() <= 255
            && folder.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'='))
    );
    assert_eq!(OwnerId::from_folder(&folder).as_ref(), Some(owner));

    let upload = prefix.new_key(owner, 7, "jpeg").unwrap();
    assert_eq!(prefix.shape_of(upload.as_str()), Shape::Upload(owner.clone()));
    assert_eq!(prefix.check_upload_key(owner, &upload), Ok(()));

    let staged = prefix.staging_key(owner, UploadId(7)).unwrap();
    assert_eq!(prefix.shape_of(staged.as_str()), Shape::Staged(owner.clone()));
    assert!(prefix.check_upload_key(owner, &staged).is_err());
}

fn a_legacy_key_leads_back_to_its_owner(template: &LegacyTemplate, owner: &OwnerId) {
    assert_eq!(template.to_string().parse().as_ref(), Ok(template));
    let Some::<ObjectKey>(key) = template.key_of(owner) else { return };

    assert_eq!(template.owner_of(key.as_str()).as_ref(), Some(owner));
    assert!(template.folder().contains(&key));
    // `retire` and `erase` remove legacy keys, so no id may turn one into a mark or a seal.
    assert!(!key.as_str().split('/').rev().skip(1).any(|folder| folder == ".blobtend"));
}
