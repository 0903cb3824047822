//! A large bucket, and the log that its uploads would have left.

use std::fmt;

use blobtend::{Blobtend, Content, Control, OwnerId, Prefix, Slot};
use blobtend_domain::{Check, Command, Digest, Expected, Verification};
use blobtend_projections::{Metadata, Request};
use clap::{Args, ValueEnum};

use crate::Store;

const BATCH: usize = 2_000;
const SIZE: u64 = 40_000;

pub struct Upload {
    pub n: u64,
    pub owner: OwnerId,
    pub slot: Slot,
    pub object: Verification,
}

impl Upload {
    pub fn request(self) -> Request {
        let command =
            Command::Upload { object: self.object, slot: self.slot, expected: Expected::Any, erasures: 0 };
        Request { owner: self.owner, command, metadata: Metadata::new(Default::default()), once: None }
    }
}

#[derive(Clone, Copy, Args)]
pub struct Bucket {
    #[arg(long, default_value_t = 1_000_000, default_value_if("quick", "true", "1200"))]
    pub keys: u64,
    /// The share of uploads that replace an earlier one, in percent
    #[arg(long, default_value_t = 5)]
    pub replaced: u64,
    /// The share of uploads that the log knows, in percent
    #[arg(long, default_value_t = 100)]
    pub known: u64,
    /// The keys that the log does not know all sort last, and are not spread evenly
    #[arg(long)]
    pub bunched: bool,
    #[arg(long, value_enum, default_value_t = Owners::Integers)]
    pub owners: Owners,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Owners {
    Integers,
    Uuids,
    Emails,
    /// One owner with a slot for each image
    One,
}

impl Bucket {
    pub fn at_most(self, keys: u64) -> Self {
        Self { keys: self.keys.min(keys), ..self }
    }

    /// Returns how many of the keys are live.
    pub async fn fill(&self, store: &Store, blobtend: &Blobtend) -> u64 {
        // Claims the prefix while it is still empty.
        blobtend.sweep(&Control::default()).await.unwrap();
        let first_unknown =
            self.bunched.then(|| self.sorted_keys().into_iter().nth((self.keys * self.known / 100) as usize));
        for mut batch in self.batches() {
            store.plant(batch.iter_mut().map(|it| &mut it.object)).await;
            let known = batch.into_iter().filter(|it| match &first_unknown {
                Some(Some(first)) => it.object.key.as_str() < first.as_str(),
                _ => it.n % 100 < self.known,
            });
            for outcome in blobtend.raw_database().execute(&Vec::from_iter(known.map(Upload::request))).await
            {
                assert_eq!(outcome.unwrap().refusal, None);
            }
        }
        // Seals the log, as a scheduled job would have done all along.
        blobtend.sweep(&Control::default()).await.unwrap();
        blobtend.raw_database().totals().await.unwrap().live
    }

    pub fn slots(&self) -> u64 {
        (self.keys * (100 - self.replaced) / 100).max(1)
    }

    /// How many owners there are, if each number below that is one and has an image.
    pub fn numbered_owners(&self) -> Option<u64> {
        (self.owners == Owners::Integers && self.known >= 100).then(|| self.slots())
    }

    pub fn batches(&self) -> impl Iterator<Item = Vec<Upload>> {
        (0..self.keys)
            .step_by(BATCH)
            .map(|first| (first..self.keys).take(BATCH).map(|n| self.upload(n)).collect())
    }

    pub fn sorted_keys(&self) -> Vec<String> {
        let mut keys: Vec<_> = (0..self.keys).map(|n| self.upload(n).object.key.to_string()).collect();
        keys.sort();
        keys
    }

    /// Each slot gets one upload, and then slots all over the bucket get the rest.
    pub fn upload(&self, n: u64) -> Upload {
        let slots = self.slots();
        let sha256 = Digest::of(n.to_le_bytes());
        let random = u128::from_le_bytes(*sha256.0.first_chunk().unwrap());
        let (owner, slot) = self.owners.name(if n < slots { n } else { random as u64 % slots });
        let object = Verification {
            key: Prefix::default().new_key(&owner, random, "jpg").unwrap(),
            size: SIZE,
            etag: Some(sha256.to_string().split_off(32)),
            check: Check::Head,
            content: Some(Content { content_type: "image/jpeg".into(), width: 512, height: 512, sha256 }),
        };
        Upload { n, owner, slot, object }
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self { keys, replaced, known, .. }, owners) =
            (self, format!("{:?}", self.owners).to_lowercase());
        let spread = if self.bunched { " (the rest bunched)" } else { "" };
        write!(f, "{keys} keys, {replaced}% replaced, {known}% known{spread}, owners: {owners}")
    }
}

impl Owners {
    fn name(self, n: u64) -> (OwnerId, Slot) {
        let digest = Digest::of(n.to_be_bytes());
        let hex = digest.to_string();
        let owner = match self {
            Self::Integers => n.to_string(),
            Self::Uuids => [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-"),
            Self::Emails => {
                // Squaring makes early letters far commoner than late ones.
                let letter = |byte: &u8| char::from(b'a' + (u32::from(*byte).pow(2) * 26 / 65_536) as u8);
                format!("{}{n}@example.com", digest.0[..6].iter().map(letter).collect::<String>())
            }
            Self::One => return ("project".parse().unwrap(), n.to_string().parse().unwrap()),
        };
        (owner.parse().unwrap(), Slot::default())
    }
}
