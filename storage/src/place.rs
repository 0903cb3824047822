//! Where objects are: a store, and a prefix in it.

use std::path::{Component, Path, PathBuf};
use std::{fmt, io, str::FromStr};

use blobtend_domain::{Invalid, Prefix, serde_as_text};
use serde::{Deserialize, Serialize};

use crate::Error;

/// A directory's path, `s3://bucket`, `gs://bucket`, `az://container` or `custom://name`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StoreLocation {
    /// A folder on a local or mounted disk.
    Directory(PathBuf),
    /// A bucket on S3, or on a store with its API.
    S3(String),
    /// A bucket on Google Cloud Storage.
    Gcs(String),
    /// A container on Azure Blob Storage.
    Azure(String),
    /// An `ObjectStore` that a program hands in under this name.
    Custom(String),
}

/// Where one database keeps its images.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The directory or bucket.
    pub store: StoreLocation,
    /// The folder in it.
    pub prefix: Prefix,
}

impl StoreLocation {
    /// The name that a path-style URL starts with.
    pub fn bucket(&self) -> Option<&str> {
        match self {
            Self::S3(name) | Self::Gcs(name) | Self::Azure(name) => Some(name),
            Self::Directory(_) | Self::Custom(_) => None,
        }
    }

    /// Makes a directory. A bucket must already exist.
    pub fn create(&self) -> Result<(), Error> {
        let Self::Directory(path) = self else { return Ok(()) };
        std::fs::create_dir_all(path).map_err(|why| Error::failed(format!("create {self}"), why))
    }

    /// The one spelling of this location, so that two can be compared.
    pub fn canonical(self) -> Result<Self, Error> {
        let Self::Directory(path) = self else { return Ok(self) };
        let resolved = std::path::absolute(&path).and_then(|path| resolve(&path));
        resolved.map(Self::Directory).map_err(|why| Error::failed(format!("open {}", path.display()), why))
    }
}

/// Resolves the links in as much of a path as exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent(), path.components().next_back()) {
        (Err(error), Some(parent), Some(Component::Normal(name)))
            if error.kind() == io::ErrorKind::NotFound =>
        {
            Ok(resolve(parent)?.join(name))
        }
        (resolved, ..) => resolved,
    }
}

impl Default for StoreLocation {
    fn default() -> Self {
        Self::Directory("blobtend-data/objects".into())
    }
}

impl FromStr for StoreLocation {
    type Err = Invalid;

    /// A URL may hold a secret, so no error repeats it.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why| Err(Invalid::new("store", why));
        const FORMS: &str = "must be a directory, s3://bucket, gs://bucket or az://container; a custom \
                             endpoint goes in AWS_ENDPOINT_URL, GOOGLE_BASE_URL or AZURE_STORAGE_ENDPOINT";
        if blobtend_domain::labels_a_secret(text) {
            return refuse(
                "holds a credential; give only a directory, s3://bucket, gs://bucket or az://container, and \
                 put credentials in the cloud's variables, such as AZURE_STORAGE_CONNECTION_STRING",
            );
        }
        // On Windows, an absolute path has a colon too.
        let is_scheme = |scheme: &str| !scheme.contains('/') && !Path::new(text).is_absolute();
        let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) else {
            return if text.trim().is_empty() { refuse(FORMS) } else { Ok(Self::Directory(text.into())) };
        };
        let Some(bucket) = rest.strip_prefix("//").map(|rest| rest.trim_end_matches('/')) else {
            return refuse(FORMS);
        };
        let location = match scheme.to_ascii_lowercase().as_str() {
            "file" if bucket.starts_with('/') => return Ok(Self::Directory(bucket.into())),
            "s3" => Self::S3(bucket.to_owned()),
            "gs" => Self::Gcs(bucket.to_owned()),
            "az" => Self::Azure(bucket.to_owned()),
            "custom" => Self::Custom(bucket.to_owned()),
            _ => return refuse(FORMS),
        };
        if bucket.contains('/') {
            return refuse("must name only the bucket; give the folder in it as the prefix");
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !bucket.starts_with(|first: char| first.is_ascii_alphanumeric()) || !bucket.bytes().all(is_plain) {
            return refuse("must name a bucket, in letters, digits, `-`, `.` and `_`");
        }
        Ok(location)
    }
}

impl fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::S3(bucket) => write!(f, "s3://{bucket}"),
            Self::Gcs(bucket) => write!(f, "gs://{bucket}"),
            Self::Azure(container) => write!(f, "az://{container}"),
            Self::Custom(name) => write!(f, "custom://{name}"),
        }
    }
}

serde_as_text!(StoreLocation);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.store, self.prefix.as_str())
    }
}
