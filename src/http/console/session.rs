//! Signing in and out, and keeping other sites from acting in a visitor's name.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use blobtend_domain::Digest;
use cookie::{Cookie, CookieBuilder, SameSite};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::page::{Failure, Frame, Shown, Typed, render};
use super::show::Address;
use crate::http::app::App;
use crate::http::extract::{Query, header};
use crate::http::problem::{Answer, Code, DATABASE, Problem, within};
use crate::{Blobtend, Role};

const COOKIE_NAME: &str = "blobtend_session";
const HOME: &str = "/console";
const SIGN_IN: &str = "/console/sign-in";

/// An auditor or an admin who has signed in. Pages get at the library only through one.
pub(super) struct Visitor {
    pub blobtend: Blobtend,
    frame: Frame,
    session: String,
}

impl Visitor {
    pub fn frame(&self) -> Option<Box<Frame>> {
        Some(Box::new(self.frame.clone()))
    }

    pub fn is_admin(&self) -> bool {
        self.frame.role == Role::Admin
    }

    pub fn fails(&self, problem: impl Into<Problem>) -> Failure {
        Failure { frame: self.frame(), problem: problem.into() }
    }

    /// Awaits a call to the library.
    pub async fn asks<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = crate::Result<T>>,
    ) -> Result<T, Failure> {
        within(patience, work).await.map_err(|problem| self.fails(problem))
    }

    /// Refuses a form that one of this session's own pages did not send.
    pub fn check_form_key(&self, sent: &str) -> Result<(), Failure> {
        // Hashed, so that the time that the comparison takes says nothing of the key.
        if Digest::of(sent) == Digest::of(&self.frame.form_key) {
            return Ok(());
        }
        Err(self.fails(Code::Forbidden.because("this form is out of date; reload its page and try again")))
    }
}

impl FromRequestParts<Arc<App>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        match visitor(app, &parts.headers).await {
            Ok(Some(visitor)) => Ok(visitor),
            Ok(None) => {
                let wanted = parts.uri.path_and_query().filter(|_| parts.method == Method::GET);
                let next = wanted.map_or(HOME, |wanted| wanted.as_str());
                Err(Redirect::to(&format!("{SIGN_IN}?next={}", next.in_url())).into_response())
            }
            Err(problem) => Err(Failure::from(problem).into_response()),
        }
    }
}

async fn visitor(app: &App, headers: &HeaderMap) -> Answer<Option<Visitor>> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let Some(session) = lines.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == COOKIE_NAME)
    else {
        return Ok(None);
    };
    let blobtend = app.blobtend()?;
    let token = within(DATABASE, blobtend.resume_session(session.value())).await?;
    Ok(token.filter(|token| token.role.includes(Role::Auditor)).map(|token| Visitor {
        blobtend: blobtend.acting_as(token.name.clone()),
        frame: Frame {
            name: token.name.clone(),
            role: token.role,
            form_key: Digest::of(session.value()).to_string(),
        },
        session: session.value().to_owned(),
    }))
}

/// Reads a form, unless the browser says that another site sent it.
pub(super) async fn read_form<T: DeserializeOwned>(app: &App, request: Request) -> Answer<T> {
    let (Parts { headers, .. }, body) = request.into_parts();
    let is_ours = match (header(&headers, "sec-fetch-site")?, header(&headers, "origin")?) {
        (Some(site), _) => site == "same-origin",
        // Browsers send the first only to a secure site or to loopback.
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == header(&headers, "host")?,
        (None, None) => true,
    };
    if !is_ours {
        return Err(Code::Forbidden.because("this form was sent from another site"));
    }
    let (bytes, _room) = app.intakes.forms.read(body).await?;
    serde_urlencoded::from_bytes(&bytes).map_err(|why| Code::InvalidRequest.because(why))
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct SignIn {
    token: String,
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Option<Box<Frame>>,
    next: &'a str,
    refusal: Option<&'a str>,
}

pub(super) async fn form(Typed(Query(SignIn { next, .. })): Typed<Query<SignIn>>) -> Response {
    render(&SignInPage { frame: None, next: &next, refusal: None })
}

pub(super) async fn sign_in(State(app): State<Arc<App>>, request: Request) -> Shown {
    let is_secure = header(request.headers(), "origin")?.is_some_and(|origin| origin.starts_with("https:"));
    let SignIn { token, next } = read_form(&app, request).await?;
    let refuse = |why| {
        let page = SignInPage { frame: None, next: &next, refusal: Some(why) };
        Ok((StatusCode::FORBIDDEN, render(&page)).into_response())
    };
    let Some((session, token)) = within(DATABASE, app.blobtend()?.open_session(token.trim())).await? else {
        return refuse("That token is unknown or revoked.");
    };
    if !token.role.includes(Role::Auditor) {
        return refuse("The console shows history, so it takes an auditor's or an admin's token.");
    }
    // Never another site, whatever link led here.
    let is_a_page = next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    let cookie = cookie(session).secure(is_secure).to_string();
    Ok(([(SET_COOKIE, cookie)], Redirect::to(if is_a_page { &next } else { HOME })).into_response())
}

#[derive(Deserialize)]
struct SignOut {
    form_key: String,
}

pub(super) async fn sign_out(visitor: Visitor, State(app): State<Arc<App>>, request: Request) -> Shown {
    let SignOut { form_key } = read_form(&app, request).await?;
    visitor.check_form_key(&form_key)?;
    visitor.asks(DATABASE, visitor.blobtend.end_session(&visitor.session)).await?;
    let cookie = cookie(String::new()).removal().to_string();
    Ok(([(SET_COOKIE, cookie)], Redirect::to(SIGN_IN)).into_response())
}

/// Lax, so that a link to a page works from a ticket or a mail. No GET changes anything.
fn cookie(session: String) -> CookieBuilder<'static> {
    Cookie::build((COOKIE_NAME, session)).path(HOME).http_only(true).same_site(SameSite::Lax)
}
