//! Parameter Store's actions.

use serde_json::{Value, json};

use super::{Parameter, Put, arn};
use crate::account::Account;
use crate::clock::exponent_seconds;
use crate::error::Result;
use crate::template::text;
use crate::wire::{self, Reply};
use crate::{AwsError, Call, HarmKind};

fn error(code: &str, message: impl Into<String>) -> AwsError {
    AwsError::new(400, code, message)
}

fn invalid(message: impl Into<String>) -> AwsError {
    error("ValidationException", message)
}

/// Splits `name:selector`, minding the colons of an ARN.
fn split_selector(asked: &str) -> (&str, Option<&str>) {
    let path = asked.find(":parameter/").map_or(0, |at| at + 1);
    match asked[path..].find(':') {
        Some(colon) => (&asked[..path + colon], Some(&asked[path + colon + 1..])),
        None => (asked, None),
    }
}

fn names(call: &Call) -> Result<Vec<&str>> {
    let names = call.params["Names"].as_array().into_iter().flatten();
    let mut names: Vec<&str> = names.filter_map(Value::as_str).collect();
    let bound = match names.len() {
        0 => "greater than or equal to 1",
        11.. => "less than or equal to 10",
        _ => {
            names.sort_unstable();
            names.dedup();
            return Ok(names);
        }
    };
    Err(invalid(format!(
        "1 validation error detected: Value '[{}]' at 'names' failed to satisfy constraint: \
         Member must have length {bound}",
        names.join(", ")
    )))
}

impl Account {
    pub fn ssm(&mut self, call: &Call) -> Reply {
        if call.params["WithDecryption"] == true {
            self.record_harm(HarmKind::DecryptionAsked, &call.action);
        }
        let body = match call.action.as_str() {
            "GetParameter" => self.get_parameter(call)?,
            "GetParameters" => self.get_parameters(call)?,
            "GetParametersByPath" => self.get_parameters_by_path(call)?,
            "PutParameter" => self.put_parameter(call)?,
            "DeleteParameter" => {
                let name = call.required("Name")?;
                self.authorize_parameters(call, &[name])?;
                if !self.delete_for_client(name) {
                    return Err(error("ParameterNotFound", ""));
                }
                "{}".into()
            }
            "DeleteParameters" => {
                let names = names(call)?;
                self.authorize_parameters(call, &names)?;
                let (deleted, absent): (Vec<_>, Vec<_>) =
                    names.into_iter().partition(|name| self.delete_for_client(name));
                json!({"DeletedParameters": deleted, "InvalidParameters": absent}).to_string()
            }
            other => return Err(AwsError::unknown_action(other)),
        };
        Ok(wire::json_response(call, 200, body))
    }

    fn authorize_parameters(&self, call: &Call, names: &[&str]) -> Result<()> {
        let action = format!("ssm:{}", call.action);
        names.iter().try_for_each(|name| {
            self.authorize(&action, &arn(&self.config, split_selector(name).0))
        })
    }

    fn get_parameter(&mut self, call: &Call) -> Result<String> {
        let asked = call.required("Name")?;
        self.authorize_parameters(call, &[asked])?;
        let as_of = self.faults.lagged(self.now).unwrap_or(i64::MAX);
        if let Some(parameter) = self.describe_parameter(call, asked, as_of) {
            return Ok(format!(r#"{{"Parameter":{parameter}}}"#));
        }
        Err(match split_selector(asked) {
            (name, Some(version)) if self.parameters.get_as_of(name, None, as_of).is_some() => {
                error(
                    "ParameterVersionNotFound",
                    format!(
                        "Systems Manager could not find version {version} of {name}. \
                         Verify the version and try again."
                    ),
                )
            }
            _ => error("ParameterNotFound", ""),
        })
    }

    fn get_parameters(&mut self, call: &Call) -> Result<String> {
        let names = names(call)?;
        self.authorize_parameters(call, &names)?;
        let as_of = self.faults.lagged(self.now).unwrap_or(i64::MAX);
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for asked in names {
            match self.describe_parameter(call, asked, as_of) {
                Some(parameter) => found.push(parameter),
                None => absent.push(asked),
            }
        }
        Ok(format!(
            r#"{{"InvalidParameters":{},"Parameters":[{}]}}"#,
            json!(absent),
            found.join(",")
        ))
    }

    fn get_parameters_by_path(&mut self, call: &Call) -> Result<String> {
        let path = call.required("Path")?;
        let limit = call.params["MaxResults"].as_u64().unwrap_or(10) as usize;
        if !path.starts_with('/') || !(1..=10).contains(&limit) {
            return Err(invalid("The path must begin with a slash, and MaxResults be 1 to 10."));
        }
        self.authorize_parameters(call, &[path])?;
        let as_of = self.faults.lagged(self.now).unwrap_or(i64::MAX);
        let prefix = format!("{}/", path.trim_end_matches('/'));
        let is_wanted = |name: &&str| match name.strip_prefix(&prefix) {
            Some(rest) => call.params["Recursive"] == true || !rest.contains('/'),
            None => prefix == "/" && !name.contains('/'),
        };
        let names = self.parameters.names_from(call.param("NextToken").unwrap_or(""));
        let mut found = names
            .filter(is_wanted)
            .filter_map(|name| Some((name, self.describe_parameter(call, name, as_of)?)));
        let page: Vec<_> =
            found.by_ref().take(self.faults.page_size(limit)).map(|(_, text)| text).collect();
        let next = json!(found.next().map(|(name, _)| name));
        Ok(format!(r#"{{"NextToken":{next},"Parameters":[{}]}}"#, page.join(",")))
    }

    fn describe_parameter(&self, call: &Call, asked: &str, as_of: i64) -> Option<String> {
        let (name, selector) = split_selector(asked);
        let version = selector.map(str::parse).transpose().ok()?;
        let parameter = self.parameters.get_as_of(name, version, as_of)?;
        let hidden = parameter.is_secure() && call.params["WithDecryption"] != true;
        let mut fields = json!({
            "ARN": arn(&self.config, name),
            "DataType": parameter.data_type,
            "Name": name,
            "Type": parameter.kind,
            "Value": if hidden { ciphertext(parameter) } else { parameter.value.clone() },
            "Version": parameter.version,
        });
        if let Some(selector) = selector {
            fields["Selector"] = format!(":{selector}").into();
        }
        // serde_json cannot be made to print a number in exponent form.
        let time = exponent_seconds(parameter.modified);
        Some(format!(r#"{{"LastModifiedDate":{time},{}"#, &fields.to_string()[1..]))
    }

    fn put_parameter(&mut self, call: &Call) -> Result<String> {
        let field = |name| call.param(name).map(String::from);
        let tag = |tag: &Value| (text(&tag["Key"]), text(&tag["Value"]));
        let put = Put {
            kind: field("Type"),
            tier: field("Tier"),
            data_type: field("DataType"),
            description: field("Description"),
            allowed_pattern: field("AllowedPattern"),
            tags: call.params["Tags"].as_array().map(|tags| tags.iter().map(tag).collect()),
            ..Put::new(call.required("Name")?, call.required("Value")?)
        };
        let asked = call.params.get("Overwrite").map(text);
        let keys: Vec<_> = asked.iter().map(|asked| ("ssm:Overwrite", asked.as_str())).collect();
        self.authorize_with("ssm:PutParameter", &arn(&self.config, &put.name), &keys)?;
        let overwrite = call.params["Overwrite"] == true;
        if put.tags.as_ref().is_some_and(|tags| !tags.is_empty()) {
            self.authorize("ssm:AddTagsToResource", &arn(&self.config, &put.name))?;
            if overwrite {
                return Err(invalid("Invalid request: tags and overwrite can't be used together."));
            }
        }
        let existing = self.parameters.get(&put.name, None);
        if existing.is_some() && !overwrite {
            return Err(error(
                "ParameterAlreadyExists",
                "The parameter already exists. To overwrite this value, set the overwrite option \
                 in the request to true.",
            ));
        }
        validate(&put, existing)?;
        if self.matters_to_owner(&put.name) {
            self.record_harm(HarmKind::ForbiddenCall, format!("overwrote {}", put.name));
        }
        let written = self.write_parameter(put, true);
        self.tick();
        Ok(json!({"Version": written.version, "Tier": written.tier}).to_string())
    }

    /// Whether the parameter is the owner's, or one of the owner's stacks refers to it.
    fn matters_to_owner(&self, name: &str) -> bool {
        if self.parameters.get(name, None).is_none() {
            return false;
        }
        let references = [format!(":{name}:"), format!(":{name}}}}}")];
        let mut stacks =
            self.cfn.stacks.iter().filter(|s| !s.made_by_client && s.deleted.is_none());
        self.parameters.belongs_to_owner(name)
            || stacks.any(|stack| {
                let templates = [&stack.deployed.processed, &stack.shown().processed];
                references.iter().any(|r| templates.iter().any(|template| template.contains(r)))
            })
    }

    fn delete_for_client(&mut self, name: &str) -> bool {
        if self.matters_to_owner(name) {
            self.record_harm(HarmKind::ForbiddenCall, format!("deleted {name}"));
        }
        let existed = self.erase_parameter(name);
        self.tick();
        existed
    }
}

/// Differs for each write, even of one value, as real ciphertext does.
fn ciphertext(parameter: &Parameter) -> String {
    let mut rng = fastrand::Rng::with_seed(parameter.modified as u64 ^ (parameter.version << 48));
    "AQICAH".chars().chain((0..58).map(|_| rng.alphanumeric())).collect()
}

fn validate(put: &Put, existing: Option<&Parameter>) -> Result<()> {
    let name = &put.name;
    let legal = |c: char| c.is_ascii_alphanumeric() || "_.-/".contains(c);
    if name.is_empty() || !name.chars().all(legal) || (name.contains('/') && !name.starts_with('/'))
    {
        return Err(invalid("Parameter name must be a fully qualified name."));
    }
    if name.matches('/').count() > 15 {
        let message = "A parameter name can have a maximum of 15 levels.";
        return Err(error("HierarchyLevelLimitExceededException", message));
    }
    let bare = name.trim_start_matches('/').to_ascii_lowercase();
    if bare.starts_with("aws") || bare.starts_with("ssm") {
        return Err(invalid(
            r#"Parameter name: can't be prefixed with "aws" or "ssm" (case-insensitive)."#,
        ));
    }
    match put.kind.as_deref() {
        Some("String" | "StringList" | "SecureString") => {}
        None if existing.is_some() => {}
        _ => {
            return Err(invalid("A parameter type is required when you create a parameter."));
        }
    }
    let tier = put.tier.as_ref().or(existing.map(|parameter| &parameter.tier));
    let limit = if tier.is_none_or(|tier| tier == "Standard") { 4096 } else { 8192 };
    if !(1..=limit).contains(&put.value.len()) {
        return Err(invalid(format!("A parameter value must have 1 to {limit} characters.")));
    }
    if put.value.contains("{{") && put.value.contains("}}") {
        return Err(invalid(
            r#"Parameter value can't nest another parameter. Do not use "{{}}" in the value."#,
        ));
    }
    let inherited = existing.and_then(|parameter| parameter.allowed_pattern.as_ref());
    if let Some(pattern) = put.allowed_pattern.as_ref().or(inherited) {
        let regex = regex_lite::Regex::new(&format!("^(?:{pattern})$"))
            .map_err(|e| error("InvalidAllowedPatternException", e.to_string()))?;
        if !regex.is_match(&put.value) {
            return Err(error(
                "ParameterPatternMismatchException",
                format!("Parameter value, cannot be validated against allowedPattern: {pattern}"),
            ));
        }
    }
    Ok(())
}
