//! Cloud Control, which reads a resource as it is running.

use super::{Api, Aws, Error, Kind};
use crate::model::{Live, Properties};

impl Aws {
    /// Fails only if another try may succeed. Cloud Control's messages can quote properties, so
    /// none is passed on.
    pub async fn live(&self, kind: &str, identifier: &str) -> Result<Live, Error> {
        let client =
            self.cloudcontrol.get_or_init(|| aws_sdk_cloudcontrol::Client::new(&self.config));
        let request = client.get_resource().type_name(kind).identifier(identifier);
        let error = match self.call(Api::GetResource, || request.clone().send()).await {
            Ok(reply) => {
                let text = reply.resource_description().and_then(|found| found.properties());
                return Ok(text.and_then(Properties::parse).map_or(Live::Unreadable, Live::Found));
            }
            Err(error) => error,
        };
        match (error.kind, error.code.as_str()) {
            (Kind::Transient | Kind::Credentials, _) => Err(error.reworded(|_| String::new())),
            (_, "ResourceNotFoundException") => Ok(Live::NotFound),
            (_, "UnsupportedActionException" | "TypeNotFoundException") => Ok(Live::NoReadHandler),
            _ => Ok(Live::Unreadable),
        }
    }
}
