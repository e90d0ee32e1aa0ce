//! Finds the stack that ssm-pin is installed as.

use serde::Serialize;

use crate::aws::{self, Aws, Kind};
use crate::model::{Phase, Stack};

const NAME: &str = "ssm-pin";
/// How StackSets starts the name of a member account's stack.
const MEMBER: &str = "StackSet-ssm-pin-";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    ByName,
    /// Also as a StackSet's member, which takes listing every stack.
    Everywhere,
}

pub(super) enum Installed {
    Yes(Installation),
    No,
    /// A pipeline's role may see only its own stacks.
    Hidden,
}

#[derive(Serialize)]
pub(super) struct Installation {
    pub stack: String,
    /// The first release did not say.
    pub version: Option<String>,
    pub mode: Option<String>,
    pub paused: bool,
    pub bucket: String,
}

impl Installed {
    pub async fn find(aws: &Aws, search: Search) -> Result<Self, aws::Error> {
        match stack(aws, search).await {
            Ok(stack) => Ok(stack.as_ref().and_then(Installation::of).map_or(Self::No, Self::Yes)),
            Err(error) if error.kind == Kind::Denied => Ok(Self::Hidden),
            Err(error) => Err(error),
        }
    }

    pub fn installation(&self) -> Option<&Installation> {
        match self {
            Self::Yes(installation) => Some(installation),
            Self::No | Self::Hidden => None,
        }
    }
}

async fn stack(aws: &Aws, search: Search) -> Result<Option<Stack>, aws::Error> {
    let named = aws.stack(NAME).await?;
    if named.is_some() || search == Search::ByName {
        return Ok(named);
    }
    // What follows is a UUID. Anything longer is the rest of another StackSet's name.
    let is_member = |name: &str| name.strip_prefix(MEMBER).is_some_and(|rest| rest.len() == 36);
    match aws.stacks().await?.iter().find(|(id, _)| is_member(id.name())) {
        Some((id, _)) => aws.stack(id.as_str()).await,
        None => Ok(None),
    }
}

impl Installation {
    /// `None` for a stack that was never completed, or is something else of the same name.
    fn of(stack: &Stack) -> Option<Self> {
        if stack.phase() == Phase::Absent {
            return None;
        }
        let output = |key| Some(stack.outputs.get(key)?.expose().to_owned());
        let parameter = |key| Some(stack.parameters.get(key)?.value.as_ref()?.expose());
        Some(Self {
            stack: stack.id.name().to_owned(),
            version: output("Version"),
            mode: parameter("Mode").map(String::from),
            paused: parameter("Paused") == Some("true"),
            bucket: output("Bucket")?,
        })
    }
}
