//! Identity and bucket policies, checked against the calls signed with each access key.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::account::Account;
use crate::error::Result;
use crate::policy::{Context, Decision, Policy};
use crate::wire::{self, Reply};
use crate::{AwsError, Call, Sim};

/// The condition keys of a call that CloudFormation or Cloud Control makes with the caller's rights.
pub(crate) const VIA_CLOUDFORMATION: &Context = &[
    ("aws:CalledVia", "cloudformation.amazonaws.com"),
    ("aws:CalledViaFirst", "cloudformation.amazonaws.com"),
    ("aws:CalledViaLast", "cloudformation.amazonaws.com"),
    ("aws:ViaAWSService", "true"),
];

/// Something that a policy did not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub access_key: String,
    pub action: String,
    pub resource: String,
}

/// The records are cells because checks happen deep inside read-only evaluation.
#[derive(Default)]
pub(crate) struct Iam {
    policies: BTreeMap<String, Policy>,
    /// The role behind each access key that has been given one.
    principals: BTreeMap<String, String>,
    bucket_policies: BTreeMap<String, Policy>,
    used: RefCell<BTreeSet<String>>,
    refused: RefCell<Vec<Refusal>>,
}

impl Account {
    pub fn authorize(&self, action: &str, resource: &str) -> Result<()> {
        self.authorize_with(action, resource, &[])
    }

    pub fn authorize_with(&self, action: &str, resource: &str, keys: &Context) -> Result<()> {
        let Some(key) = self.caller.as_deref() else {
            return Ok(());
        };
        let Some(because) = self.objection(key, action, resource, keys) else {
            if self.iam.policies.contains_key(key) {
                self.iam.used.borrow_mut().insert(action.into());
            }
            return Ok(());
        };
        self.iam.refused.borrow_mut().push(Refusal {
            access_key: key.into(),
            action: action.into(),
            resource: resource.into(),
        });
        Err(AwsError::access_denied(format!(
            "User: {} is not authorized to perform: {action} on resource: {resource} {because}",
            self.caller_arn()
        )))
    }

    /// Why the key may not do this. One with no policy may do whatever no bucket denies it.
    fn objection(&self, key: &str, action: &str, resource: &str, keys: &Context) -> Option<String> {
        let identity = self.iam.policies.get(key);
        let bucket = resource.split_once(":s3:::").and_then(|(_, path)| path.split('/').next());
        let bucket = bucket.and_then(|name| self.iam.bucket_policies.get(name));
        if identity.is_none() && bucket.is_none() {
            return None;
        }
        let principal = self.iam.principals.get(key).cloned();
        let principal = principal.unwrap_or_else(|| self.config.arn("iam", &format!("role/{key}")));
        let mut context = keys.to_vec();
        context.extend([
            ("aws:ViaAWSService", "false"),
            ("aws:PrincipalArn", &principal),
            ("aws:PrincipalIsAWSService", "false"),
            ("aws:SecureTransport", "true"),
            ("aws:RequestedRegion", &self.config.region),
            ("aws:PrincipalAccount", &self.config.account_id),
            ("aws:ResourceAccount", &self.config.account_id),
            ("s3:ResourceAccount", &self.config.account_id),
        ]);
        let decide = |policy: &Policy| policy.decide(action, resource, &context);
        let by_identity = identity.map_or(Decision::Allowed, decide);
        let by_bucket = bucket.map(|policy| decide(&policy.about(&principal)));
        match (by_identity, by_bucket) {
            (Decision::Denied(_), _) => {
                Some("with an explicit deny in an identity-based policy".into())
            }
            (_, Some(Decision::Denied(_))) => {
                Some("with an explicit deny in a resource-based policy".into())
            }
            (Decision::Allowed, _) | (_, Some(Decision::Allowed)) => None,
            _ => Some(format!("because no identity-based policy allows the {action} action")),
        }
    }

    fn caller_arn(&self) -> String {
        let key = self.caller.as_deref().unwrap_or("owner");
        self.config.arn("sts", &format!("assumed-role/simulated/{key}"))
    }

    pub fn sts(&self, call: &Call) -> Reply {
        if call.action != "GetCallerIdentity" {
            return Err(AwsError::unknown_action(&call.action));
        }
        let (account, arn) = (&self.config.account_id, self.caller_arn());
        let identity = json!({"Account": account, "Arn": arn, "UserId": *call.access_key});
        Ok(wire::query_response(call, identity))
    }
}

#[track_caller]
fn parse(document: &str) -> Policy {
    Policy::parse(document).unwrap_or_else(|e| panic!("bad policy: {e}"))
}

impl Sim {
    /// Checks every call signed with `access_key` against an IAM policy document. Other keys may
    /// do anything. Panics on a document it cannot evaluate.
    pub fn enforce(&self, access_key: &str, policy_document: &str) {
        self.account().iam.policies.insert(access_key.into(), parse(policy_document));
    }

    /// Adds a policy to those that the key has, where [`Sim::enforce`] replaces them.
    pub fn attach(&self, access_key: &str, policy_document: &str) {
        let mut account = self.account();
        let policy = account.iam.policies.entry(access_key.into()).or_default();
        policy.statements.extend(parse(policy_document).statements);
    }

    /// The key's `aws:PrincipalArn`. By default it is a role named after the key.
    pub fn set_principal(&self, access_key: &str, role_arn: &str) {
        self.account().iam.principals.insert(access_key.into(), role_arn.into());
    }

    /// It binds every client, but not the owner.
    pub fn set_bucket_policy(&self, bucket: &str, policy_document: &str) {
        self.account().iam.bucket_policies.insert(bucket.into(), parse(policy_document));
    }

    /// Whether the key could make this call itself. Nothing is recorded.
    pub fn allows(&self, access_key: &str, action: &str, resource: &str) -> bool {
        self.allows_with(access_key, action, resource, &[])
    }

    /// Whether CloudFormation or Cloud Control could make this call for the key.
    pub fn allows_via_service(&self, access_key: &str, action: &str, resource: &str) -> bool {
        self.allows_with(access_key, action, resource, VIA_CLOUDFORMATION)
    }

    /// As [`Sim::allows`], with further condition keys and their values.
    pub fn allows_with(
        &self,
        access_key: &str,
        action: &str,
        resource: &str,
        keys: &[(&str, &str)],
    ) -> bool {
        self.account().objection(access_key, action, resource, keys).is_none()
    }

    /// The IAM actions that enforced policies have allowed so far.
    pub fn actions_used(&self) -> BTreeSet<String> {
        self.account().iam.used.borrow().clone()
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        self.account().iam.refused.borrow().clone()
    }
}
