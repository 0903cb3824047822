use std::ops::Deref;

use super::{Remote, curl, headers_in, require_server, with_headers};

const PORT: u16 = 20000;

/// A container of its own on the Azurite server of `.ci/services`, removed with this value.
#[derive(Debug)]
pub struct Azurite(Remote);

impl Azurite {
    pub const ACCOUNT: &str = "dummyaccount";
    /// The secret in [`env`](Self::env), for tests that look for leaks.
    pub const SECRET_KEY: &str = "ZHVtbXktYXp1cml0ZS1zZWNyZXQ=";
    /// An account SAS made with that key, which may do anything to blobs until 2099.
    pub const SAS_TOKEN: &str = "sv=2019-12-12&ss=b&srt=co&sp=rwdlc&se=2099-01-01T00%3A00%3A00Z\
                                 &sig=H%2Fvmn7N%2FoYZf22aCvBGTgyux3f7HEjaGw4p%2Faglcr3w%3D";

    pub fn create() -> Self {
        require_server("Azurite", PORT);
        let settings = [
            ("RCLONE_AZUREBLOB_ENDPOINT", &*endpoint()),
            ("RCLONE_AZUREBLOB_ACCOUNT", Self::ACCOUNT),
            ("RCLONE_AZUREBLOB_KEY", Self::SECRET_KEY),
        ];
        Self(Remote::create("azureblob", &settings))
    }

    pub fn endpoint(&self) -> String {
        endpoint()
    }

    pub fn url(&self) -> String {
        format!("az://{}", self.bucket())
    }

    /// The `AZURE_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        crate::aws_env::variables([
            ("AZURE_STORAGE_ENDPOINT", &endpoint()),
            ("AZURE_ALLOW_HTTP", "true"),
            ("AZURE_STORAGE_ACCOUNT_NAME", Self::ACCOUNT),
            ("AZURE_STORAGE_ACCOUNT_KEY", Self::SECRET_KEY),
        ])
    }

    /// Writes an empty blob that rclone could not: `path` is sent as it is, with these headers.
    pub fn put_raw(&self, path: &str, headers: &[&str]) {
        let put = ["-XPUT", "-d", "", "--path-as-is", "-H", "x-ms-blob-type: BlockBlob"];
        self.request(path, &with_headers(&put, headers));
    }

    /// The headers that `path` is served with, each as `name: value`.
    pub fn headers(&self, path: &str) -> Vec<String> {
        headers_in(&self.request(path, &["-I"]))
    }

    fn request(&self, path: &str, arguments: &[&str]) -> String {
        curl(&format!("{}/{}/{path}?{}", endpoint(), self.bucket(), Self::SAS_TOKEN), arguments)
    }
}

impl Deref for Azurite {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.0
    }
}

fn endpoint() -> String {
    format!("http://127.0.0.1:{PORT}/{}", Azurite::ACCOUNT)
}
