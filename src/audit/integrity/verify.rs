//! Verifies a live database against itself and its store.

use blobtend_projections::{Snapshot, Stored};
use blobtend_reconciler::Sealed;
use blobtend_storage::{Error::DamagedSeal, Spool};

use super::chain::Witness;
use super::compare::Tables;
use super::report::Findings;
use super::scan::Scan;
use super::{Audit, ChainHead, FindingKind, Sealing};
use crate::off_thread::off_thread;
use crate::{Blobtend, Result};

/// Cleanup drops old seals as it writes new ones, so a listing can be out of date at once.
const MAX_LISTINGS: usize = 10;

/// Checks beyond those that every audit makes.
#[derive(Debug, Clone, Copy, Default)]
pub struct VerifyOptions {
    /// Also prove that the log still extends this head.
    pub head: Option<ChainHead>,
    /// Also read every current image.
    pub objects: bool,
}

impl Blobtend {
    /// Checks the hashes, the chain against the store's seals, every event against the rules, and
    /// the projections against the events. What is wrong is in the [`Audit`]; an error means that
    /// the audit could not be finished.
    pub async fn verify(&self, options: VerifyOptions) -> Result<Audit> {
        // The store first: whatever it shows was committed before the snapshot.
        let (mut witnesses, findings) = self.seals().await?;
        let (checked, newest) = (witnesses.len() as u64, witnesses.iter().map(|it| it.head.position).max());
        witnesses.extend(options.head.map(|head| Witness { kind: FindingKind::Head, head }));

        let (Snapshot { head, events, pointers, objects, totals }, reading) = self.db().snapshot().await?;
        let (mut scan, images, unsealed_events) = off_thread(move || {
            let (mut scan, mut unsealed) = (Scan::new(head, witnesses, findings)?, 0);
            for row in events {
                scan.follow(&Stored::unpack(&row?))?;
                unsealed += u64::from(Some(scan.chain.head.position) > newest);
            }
            let (tables, mut images) =
                (Tables::new(pointers, objects, totals), options.objects.then(Spool::default));
            scan.end()?.run(Some(tables), images.as_mut(), &mut scan.findings)?;
            Ok((scan, images, unsealed))
        })
        .await?;
        drop(reading);

        let images = match images {
            Some(images) => Some(self.check_images(images, &mut scan.findings).await?),
            None => None,
        };
        let seals = Some(Sealing { checked, newest, unsealed_events });
        Ok(Audit { seals, images, ..off_thread(|| scan.into_audit()).await? })
    }

    async fn seals(&self) -> Result<(Vec<Witness>, Findings)> {
        let (store, mut findings) = (self.store().await?, Findings::default());
        for _ in 0..MAX_LISTINGS {
            // Set after a seal is put, so read before the listing that must show one.
            let was_sealed = self.db().setting().await?.is_some_and(|Sealed(sealed)| sealed);
            let (mut witnesses, mut damaged, mut has_newest) = (Vec::new(), Vec::new(), !was_sealed);
            for name in store.bookkeeping().await?.seals {
                let seal = store.read_seal(name).await;
                has_newest = !matches!(seal, Ok(None));
                match seal {
                    Ok(seal) => witnesses.extend(seal.map(|seal| Witness {
                        kind: FindingKind::Seal,
                        head: ChainHead { position: name.position, chain: seal.chain },
                    })),
                    Err(DamagedSeal(key)) => damaged.push(format!("the seal {key} is damaged")),
                    Err(error) => return Err(error.into()),
                }
            }
            if has_newest {
                damaged.iter().try_for_each(|detail| findings.add(FindingKind::Seal, None, None, detail))?;
                return Ok((witnesses, findings));
            }
        }
        let detail = format!("this database has sealed {}, and its seals are not there", store.place());
        findings.add(FindingKind::Seal, None, None, detail)?;
        Ok((Vec::new(), findings))
    }
}
