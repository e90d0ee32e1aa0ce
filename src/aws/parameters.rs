//! Parameter Store.

use std::collections::BTreeMap;

use aws_sdk_ssm::types;
use futures::{StreamExt, TryStreamExt, stream};

use super::reasons::reason;
use super::{Api, Aws, Error, millis};
use crate::model::{Declaration, Lookup, Name, Parameter, Pin, Secret, Selector, Symptom};

const NAMES_PER_CALL: usize = 10;
const CALLS_AT_ONCE: usize = 6;

type Answers = BTreeMap<Lookup, Option<Parameter>>;

impl Aws {
    pub(super) fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| aws_sdk_ssm::Client::new(&self.config))
    }

    /// Answers every lookup or fails: `None` means that Parameter Store said it does not exist.
    /// Nothing is decrypted.
    pub async fn parameters(&self, lookups: &[Lookup]) -> Result<Answers, Error> {
        let batches = stream::iter(lookups.chunks(NAMES_PER_CALL));
        let answers = batches.map(|batch| self.parameter_batch(batch));
        answers.buffer_unordered(CALLS_AT_ONCE).try_concat().await
    }

    /// The latest version, if the parameter exists.
    pub async fn parameter(&self, name: &Name) -> Result<Option<Parameter>, Error> {
        let answers = self.parameters(&[Lookup::latest(name)]).await?;
        Ok(answers.into_values().next().flatten())
    }

    /// The names under a path, at any depth.
    pub async fn names_under(&self, path: &str) -> Result<Vec<Name>, Error> {
        let request = self.ssm().get_parameters_by_path().path(path.trim_end_matches('/'));
        let send = |token| request.clone().recursive(true).set_next_token(token).send();
        let mut names = Vec::new();
        self.pages(Api::GetParametersByPath, send, |reply| {
            names.extend(reply.parameters().iter().filter_map(|found| found.name()?.parse().ok()));
            reply.next_token
        })
        .await?;
        Ok(names)
    }

    async fn parameter_batch(&self, lookups: &[Lookup]) -> Result<Answers, Error> {
        let names = lookups.iter().map(Lookup::to_string).collect();
        let request = self.ssm().get_parameters().set_names(Some(names));
        let reply = self.call(Api::GetParameters, || request.clone().send()).await?;
        let absent = reply.invalid_parameters().iter();
        let absent: Vec<Lookup> = absent.flat_map(|name| name.parse()).collect();
        let answers = lookups.iter().map(|lookup| {
            let found = reply.parameters().iter().find(|found| answers(found, lookup));
            match found.and_then(parameter) {
                None if !absent.contains(lookup) => {
                    Err(Error::malformed(Api::GetParameters, &format!("answer for {lookup}")))
                }
                found => Ok((lookup.clone(), found)),
            }
        });
        answers.collect()
    }

    /// Never overwrites. It is no error if the parameter is there with this very value: an earlier
    /// try may have lost only its reply.
    pub async fn create_parameter(&self, declared: &Declaration) -> Result<(), Error> {
        let tags = declared.tags.iter();
        let tags =
            tags.flat_map(|(key, value)| types::Tag::builder().key(key).value(value).build());
        let request = self
            .ssm()
            .put_parameter()
            .name(declared.name.as_str())
            .value(declared.value.expose())
            .r#type(declared.kind.to_string().as_str().into())
            .set_tier(declared.tier.as_deref().map(Into::into))
            .set_description(declared.description.clone())
            .set_allowed_pattern(declared.allowed_pattern.clone())
            .set_data_type(declared.data_type.clone())
            .set_policies(declared.policies.clone())
            .set_tags(Some(tags.collect()).filter(|tags: &Vec<_>| !tags.is_empty()))
            .overwrite(false);
        match self.call(Api::PutParameter, || request.clone().send()).await {
            Ok(_) => Ok(()),
            Err(error) if error.is_existing_parameter() => {
                match self.parameter(&declared.name).await? {
                    Some(found) if found.value == declared.value => Ok(()),
                    _ => Err(error),
                }
            }
            // A validation message quotes the value.
            Err(error) if error.code.contains("Pattern") || error.code.contains("Validation") => {
                Err(Error { message: String::new(), ..error })
            }
            Err(error) => Err(error),
        }
    }
}

/// The reply is sorted by name, and may spell a name either way or give it as an ARN.
fn answers(found: &types::Parameter, lookup: &Lookup) -> bool {
    let mut names = [found.name(), found.arn()].into_iter().flatten();
    let selector = found.selector().unwrap_or_default().trim_start_matches(':');
    names.any(|name| name.parse::<Name>().is_ok_and(|name| name == lookup.name))
        && match &lookup.selector {
            Selector::Latest => selector.is_empty(),
            Selector::Version(version) => u64::try_from(found.version()) == Ok(*version),
            Selector::Label(label) => selector == label,
        }
}

fn parameter(found: &types::Parameter) -> Option<Parameter> {
    Some(Parameter {
        pin: Pin {
            version: found.version().try_into().ok()?,
            time: millis(found.last_modified_date()?),
        },
        kind: found.r#type()?.as_str().parse().ok()?,
        value: Secret::new(found.value()?),
    })
}

/// The kept copies that one of CloudFormation's reasons says it cannot find.
pub(super) fn copies_named(text: &str) -> Vec<Name> {
    if !reason(Some(text), None).is(Symptom::ParameterNotFound) {
        return Vec::new();
    }
    let names = text.split(|c| !Name::allows(c)).flat_map(str::parse::<Name>);
    names.filter(|name| name.copied_from().is_some()).collect()
}
