use std::collections::BTreeMap;

use serde::Deserialize;

/// Types whose identifier AWS generates, although the name that an author gives must be unique.
const UNIQUE_NAMES: [(&str, &str); 9] = [
    ("AWS::EC2::LaunchTemplate", "LaunchTemplateName"),
    ("AWS::EC2::SecurityGroup", "GroupName"),
    ("AWS::ElasticLoadBalancingV2::LoadBalancer", "Name"),
    ("AWS::ElasticLoadBalancingV2::TargetGroup", "Name"),
    ("AWS::IAM::ManagedPolicy", "ManagedPolicyName"),
    ("AWS::SNS::Topic", "TopicName"),
    ("AWS::SQS::Queue", "QueueName"),
    ("AWS::SecretsManager::Secret", "Name"),
    ("AWS::StepFunctions::StateMachine", "StateMachineName"),
];

/// The part of a resource type's schema that says what an update does, and how to read a resource.
/// Properties are JSON pointers such as `/properties/Rules/*/Name`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    type_name: String,
    pub primary_identifier: Vec<String>,
    pub create_only_properties: Vec<String>,
    pub conditional_create_only_properties: Vec<String>,
    pub read_only_properties: Vec<String>,
    pub write_only_properties: Vec<String>,
    handlers: BTreeMap<String, Handler>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Handler {
    permissions: Vec<String>,
}

impl Schema {
    /// Whether an attribute is part of the resource's identifier, or is set once when it is created.
    pub fn is_fixed(&self, attribute: &str) -> bool {
        let pointer = format!("/properties/{}", attribute.replace('.', "/"));
        self.primary_identifier.contains(&pointer) || self.create_only_properties.contains(&pointer)
    }

    /// Whether every change replaces the resource.
    pub fn is_immutable(&self) -> bool {
        !self.predates_registry() && !self.handlers.contains_key("update")
    }

    /// Such a type has no handlers to describe, and its list of create-only properties may be
    /// incomplete.
    pub fn predates_registry(&self) -> bool {
        self.handlers.is_empty()
    }

    /// Whether Cloud Control can read resources of this type.
    pub fn can_be_read(&self) -> bool {
        self.handlers.contains_key("read")
    }

    /// Whether the read handler lists `action` among its permissions.
    pub fn read_needs(&self, action: &str) -> bool {
        let Some(read) = self.handlers.get("read") else {
            return false;
        };
        read.permissions.iter().any(|listed| listed.eq_ignore_ascii_case(action))
    }

    /// The property that gives a resource a name of its own: CloudFormation cannot replace the
    /// resource while that stays. `None` unless that is certain.
    pub fn custom_name_property(&self) -> Option<&str> {
        let name = match UNIQUE_NAMES.iter().find(|(kind, _)| *kind == self.type_name) {
            Some((_, name)) => name,
            None => self.identifying_name()?,
        };
        self.create_only_properties.contains(&format!("/properties/{name}")).then_some(name)
    }

    /// The whole identifier, if it is named after the type. A bucket policy's is not: it is the
    /// bucket's name.
    fn identifying_name(&self) -> Option<&str> {
        let [pointer] = self.primary_identifier.as_slice() else {
            return None;
        };
        if self.read_only_properties.contains(pointer) {
            return None;
        }
        let property = pointer.strip_prefix("/properties/").filter(|name| !name.contains('/'))?;
        let (_, noun) = self.type_name.rsplit_once("::")?;
        let stem =
            ["Name", "Identifier", "Id"].iter().find_map(|end| property.strip_suffix(end))?;
        let is_own = match stem {
            "" => property == "Name",
            _ => property == noun || noun.ends_with(stem) || stem.ends_with(noun),
        };
        is_own.then_some(property)
    }
}
