//! Whether an object's own ACL makes it public, which no copy keeps by itself.

use std::sync::atomic::Ordering;

use quick_xml::events::Event;

use super::S3;
use crate::copy::{Copied, Step, Stop};
use crate::error::{Refusal, Result};
use crate::rest::is_absent;
use crate::rest::xml::{self, Malformed, Reader};

const ALL_USERS: &str = "http://acs.amazonaws.com/groups/global/AllUsers";

impl S3 {
    pub(super) async fn has_public_acl(&self, key: &str) -> Step<bool> {
        if !self.may_have_acls().await? {
            return Ok(false);
        }
        match self.client.subresource(Some(key), "acl").await? {
            Ok(response) => lets_anyone_read(response.body()).map_err(|why| {
                Stop::failed(format!("the store's answer is not an ACL ({why}); move the file by hand"))
            }),
            Err(refusal) if refusal.is_unsupported() || has_acls_turned_off(&refusal) => {
                self.copying.has_acls.store(false, Ordering::Relaxed);
                Ok(false)
            }
            Err(refusal) if is_absent(&refusal.code) => Err(Copied::Absent.into()),
            Err(refusal) => Err(self.client.stop("read its ACL", &refusal, self.copying.dialect.to_read_acl)),
        }
    }

    /// MinIO has none, and answers as if every object were private.
    async fn may_have_acls(&self) -> Result<bool> {
        let may = || self.copying.has_acls.load(Ordering::Relaxed) && !self.is_minio();
        if self.has_extras && may() {
            self.copying.asked_ownership.get_or_try_init(|| self.ask_ownership()).await?;
        }
        Ok(may())
    }

    /// A refusal only means that each key is asked.
    async fn ask_ownership(&self) -> Result<()> {
        let answer = self.client.subresource(None, "ownershipControls").await?;
        let enforced = "<ObjectOwnership>BucketOwnerEnforced<";
        if answer.is_ok_and(|response| String::from_utf8_lossy(response.body()).contains(enforced)) {
            self.copying.has_acls.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

pub(super) fn has_acls_turned_off(refusal: &Refusal) -> bool {
    refusal.code == "AccessControlListNotSupported"
        || (refusal.status == 400 && refusal.mentions("uniform bucket-level access"))
}

/// Reads S3's `Grant`s and GCS's `Entry`s.
fn lets_anyone_read(body: &[u8]) -> Result<bool, Malformed> {
    let document = xml::document(body, "AccessControlPolicy")?.or(xml::document(body, "AccessControlList")?);
    let xml = &mut document.ok_or("it is another document")?;
    let (mut is_public, mut depth) = (false, 1);
    while depth > 0 {
        match xml::next_child(xml)? {
            Some(element) if matches!(element.local_name().as_ref(), "Grant" | "Entry") => {
                is_public |= is_public_grant(&xml.read_text(element.name())?.into_inner())?;
            }
            Some(_) => depth += 1,
            None => depth -= 1,
        }
    }
    Ok(is_public)
}

fn is_public_grant(grant: &str) -> Result<bool, Malformed> {
    let xml = &mut Reader::from_str(grant);
    xml.config_mut().expand_empty_elements = true;
    let (mut is_for_anyone, mut may_read) = (false, false);
    loop {
        match xml.read_event()? {
            Event::Start(field) => match field.local_name().as_ref() {
                "URI" => is_for_anyone |= xml::text(xml, &field)?.trim() == ALL_USERS,
                "Scope" => {
                    is_for_anyone |=
                        field.try_get_attribute("type")?.is_some_and(|kind| kind.value == "AllUsers");
                }
                "Permission" => may_read = matches!(xml::text(xml, &field)?.trim(), "READ" | "FULL_CONTROL"),
                _ => {}
            },
            Event::Eof => return Ok(is_for_anyone && may_read),
            _ => {}
        }
    }
}
