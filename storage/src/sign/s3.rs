//! S3's presigned URLs.

use async_trait::async_trait;
use blobtend_domain::{ObjectKey, Term};

use super::v4::Dialect;
use super::{Access, SignedUrl, UrlSigner, hmac};
use crate::s3::SignatureV4;

pub struct AwsKeys {
    pub identity: SignatureV4,
    pub bucket_url: String,
    /// blobtend's own puts ask for an encryption, which a browser's would not.
    pub only_reads: bool,
}

#[async_trait]
impl UrlSigner for AwsKeys {
    async fn sign(&self, access: Access, key: &ObjectKey, term: Term) -> Result<Option<SignedUrl>, String> {
        if self.only_reads && access == Access::Write {
            return Ok(None);
        }
        // Never kept: a URL dies with the temporary credentials that signed it.
        let credential = self.identity.credential().await?;
        let dialect = Dialect {
            family: "X-Amz-",
            algorithm: "AWS4-HMAC-SHA256",
            signer: &credential.key_id,
            scope: [&self.identity.region, "s3", "aws4_request"],
            more_parameters: &[
                ("X-Amz-Security-Token", credential.token.as_deref()),
                ("x-amz-request-payer", self.identity.requester_pays.then_some("requester")),
            ],
        };
        let unsigned = dialect.prepare(&self.bucket_url, access, key, term);
        let secret = hmac(format!("AWS4{}", credential.secret_key), &unsigned.day);
        let secret = dialect.scope.iter().fold(secret, |secret, part| hmac(secret, part));
        let signature = hmac(secret, &unsigned.string_to_sign);
        Ok(Some(unsigned.signed(signature.as_ref())))
    }
}
