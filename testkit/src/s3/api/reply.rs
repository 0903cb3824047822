use std::fmt::Display;

use axum::http::header::IntoHeaderName;
use axum::http::{Response, StatusCode};
use bytes::Bytes;
use chrono::{DateTime, Utc};

use super::xml::Xml;

pub struct Reply(pub Response<Bytes>);

impl Reply {
    pub fn new(status: u16) -> Self {
        let mut response = Response::default();
        *response.status_mut() = StatusCode::from_u16(status).unwrap();
        Self(response)
    }

    pub fn header(mut self, name: impl IntoHeaderName, value: impl Display) -> Self {
        let value = value.to_string().parse().unwrap();
        self.0.headers_mut().insert(name, value);
        self
    }

    pub fn optional_header(self, name: impl IntoHeaderName, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self(self.0.map(|_| body.into()))
    }

    pub fn xml(self, xml: Xml) -> Self {
        let body = xml.finish();
        self.header("content-type", "application/xml").body(body)
    }
}

/// An HTTP status and an S3 error code.
#[derive(Clone, Copy, Debug)]
pub struct Error(pub u16, pub &'static str);

impl Error {
    pub const ACLS_DISABLED: Self = Self(400, "AccessControlListNotSupported");
    pub const INVALID_ARGUMENT: Self = Self(400, "InvalidArgument");
    pub const NO_SUCH_KEY: Self = Self(404, "NoSuchKey");
    pub const NOT_IMPLEMENTED: Self = Self(501, "NotImplemented");
    pub const PRECONDITION_FAILED: Self = Self(412, "PreconditionFailed");

    pub(super) fn describe(self, xml: &mut Xml) {
        let Self(status, code) = self;
        let reason = StatusCode::from_u16(status).unwrap().canonical_reason();
        xml.text("Code", code);
        xml.text("Message", reason.unwrap_or(code));
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let mut xml = Xml::error();
        error.describe(&mut xml);
        Self::new(error.0).xml(xml)
    }
}

pub fn http_date(time: DateTime<Utc>) -> String {
    time.format("%a, %d %b %Y %H:%M:%S GMT").to_string()
}
