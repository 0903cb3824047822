//! Writes XML as S3 does. By hand, as benchmarks list millions of keys through it.

use std::fmt::{Display, Write};

use crate::s3::object::Object;
use crate::s3::{Request, S3};

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const NAMESPACE: &str = " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"";

pub struct Xml {
    out: String,
    root: &'static str,
    url_encodes_keys: bool,
}

impl Xml {
    pub fn new(root: &'static str) -> Self {
        Self::with_attributes(root, NAMESPACE)
    }

    pub fn error() -> Self {
        Self::with_attributes("Error", "")
    }

    /// Starts with what all listings repeat of their request.
    pub fn listing(root: &'static str, bucket_tag: &str, request: &Request) -> Self {
        let mut xml = Self::new(root);
        xml.text(bucket_tag, S3::BUCKET);
        if request.query("encoding-type") == Some("url") {
            xml.url_encodes_keys = true;
            xml.text("EncodingType", "url");
        }
        xml.key("Prefix", request.prefix());
        xml
    }

    fn with_attributes(root: &'static str, attributes: &str) -> Self {
        Self { out: format!("{DECLARATION}<{root}{attributes}>"), root, url_encodes_keys: false }
    }

    pub fn element(&mut self, tag: &str, content: impl FnOnce(&mut Self)) {
        self.out.extend(["<", tag, ">"]);
        content(self);
        self.out.extend(["</", tag, ">"]);
    }

    pub fn text(&mut self, tag: &str, text: &str) {
        self.element(tag, |xml| xml.escape(text));
    }

    /// For values that need no escaping.
    pub fn value(&mut self, tag: &str, value: impl Display) {
        self.element(tag, |xml| write!(xml.out, "{value}").unwrap());
    }

    /// For keys and their parts, to which `encoding-type=url` applies.
    pub fn key(&mut self, tag: &str, key: &str) {
        if !self.url_encodes_keys {
            return self.text(tag, key);
        }
        self.element(tag, |xml| {
            for segment in key.split('/') {
                let encoded = url::form_urlencoded::byte_serialize(segment.as_bytes());
                xml.out.extend(encoded);
                xml.out.push('/');
            }
            xml.out.pop();
        });
    }

    pub fn object_details(&mut self, object: &Object) {
        self.out.extend(["<LastModified>", &object.modified.xml]);
        self.out.push_str("</LastModified><ETag>&quot;");
        self.escape(&object.etag);
        self.out.push_str("&quot;</ETag>");
        self.value("Size", object.size);
        self.out.push_str("<StorageClass>STANDARD</StorageClass>");
    }

    pub fn finish(mut self) -> String {
        self.out.extend(["</", self.root, ">"]);
        self.out
    }

    fn escape(&mut self, text: &str) {
        let is_special = |byte| matches!(byte, 0..0x20 | b'&' | b'<' | b'>' | b'"');
        // Unlike `any`, a fold has no early exit, so it is vectorised.
        if !text.bytes().fold(false, |seen, b| seen | is_special(b)) {
            return self.out.push_str(text);
        }
        for character in text.chars() {
            match character {
                '&' => self.out.push_str("&amp;"),
                '<' => self.out.push_str("&lt;"),
                '>' => self.out.push_str("&gt;"),
                '"' => self.out.push_str("&quot;"),
                '\0'..' ' => write!(self.out, "&#x{:x};", u32::from(character)).unwrap(),
                _ => self.out.push(character),
            }
        }
    }
}
