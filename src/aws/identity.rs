//! STS.

use super::{Api, Aws, Error};

impl Aws {
    /// The account that the credentials belong to. Asking takes no permission.
    pub async fn account(&self) -> Result<String, Error> {
        let request = aws_sdk_sts::Client::new(&self.config).get_caller_identity();
        let reply = self.call(Api::GetCallerIdentity, || request.clone().send()).await?;
        reply.account.ok_or_else(|| Error::malformed(Api::GetCallerIdentity, "account"))
    }
}
