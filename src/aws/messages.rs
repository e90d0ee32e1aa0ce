//! SQS and SNS.

use aws_config::Region;
use aws_sdk_sns::types::MessageAttributeValue;

use super::{Api, Aws, Error};

/// With a single group, one worker runs at a time, and its pacing is the account's.
const GROUP: &str = "ssm-pin";
pub const MAX_SUBJECT: usize = 99;

impl Aws {
    /// SQS drops the message if it has seen `id` in the last five minutes.
    pub async fn enqueue(&self, queue_url: &str, body: &str, id: &str) -> Result<(), Error> {
        let sqs = self.sqs.get_or_init(|| aws_sdk_sqs::Client::new(&self.config));
        let request = sqs
            .send_message()
            .queue_url(queue_url)
            .message_body(body)
            .message_group_id(GROUP)
            .message_deduplication_id(id);
        self.call(Api::SendMessage, || request.clone().send()).await.map(drop)
    }

    /// The topic may be in another region, but must be the same one at every call.
    pub async fn publish(
        &self,
        topic_arn: &str,
        subject: &str,
        text: &str,
        attributes: &[(&str, &str)],
    ) -> Result<(), Error> {
        let sns = self.sns.get_or_init(|| {
            let region = topic_arn.split(':').nth(3).map(|name| Region::new(name.to_owned()));
            let config = aws_sdk_sns::config::Builder::from(&self.config).region(region);
            aws_sdk_sns::Client::from_conf(config.build())
        });
        let subject = subject.chars().filter(|c| (' '..='~').contains(c));
        let attributes = attributes.iter().flat_map(|(name, value)| {
            let attribute =
                MessageAttributeValue::builder().data_type("String").string_value(*value);
            attribute.build().map(|attribute| (name.to_string(), attribute))
        });
        let request = sns
            .publish()
            .set_message_attributes(Some(attributes.collect()))
            .topic_arn(topic_arn)
            .message(text)
            .subject(subject.take(MAX_SUBJECT).collect::<String>());
        self.call(Api::Publish, || request.clone().send()).await.map(drop)
    }
}
