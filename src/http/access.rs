//! Who is asking. A route under `/v1` gets at the library only through one of these extractors,
//! so none can forget to check.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::app::App;
use super::extract::header;
use super::problem::{Answer, Code, DATABASE, Problem, within};
use crate::{Blobtend, Role};

pub(super) const ON_BEHALF_OF: &str = "on-behalf-of";

macro_rules! callers {
    ($($role:ident),+) => {$(
        /// The library, acting as a token that includes this role.
        pub(super) struct $role(pub Blobtend);

        impl FromRequestParts<Arc<App>> for $role {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
                admit(app, &parts.headers, Role::$role).await.map(Self)
            }
        }
    )+};
}

callers!(Reader, Writer, Auditor, Admin);

pub(super) async fn admit(app: &App, headers: &HeaderMap, needed: Role) -> Answer<Blobtend> {
    let token = bearer(headers).ok_or_else(|| {
        Code::Unauthenticated.because("send `Authorization: Bearer TOKEN`; `blobtend token create` makes one")
    })?;
    let blobtend = app.blobtend()?;
    let caller = within(DATABASE, blobtend.authenticate(token)).await?;
    let caller = caller.ok_or_else(|| Code::Unauthenticated.because("the token is unknown or revoked"))?;
    if !caller.role.includes(needed) {
        let why = format!("this takes the role `{needed}`, and the token's is `{}`", caller.role);
        return Err(Code::Forbidden.because(why));
    }
    let blobtend = blobtend.acting_as(caller.name.clone());
    Ok(match header(headers, ON_BEHALF_OF)? {
        Some(user) => blobtend.on_behalf_of(user.parse()?),
        None => blobtend,
    })
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
