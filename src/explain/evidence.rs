//! Fetches all that an explanation rests on.

use std::collections::{BTreeMap, VecDeque};

use futures::{StreamExt, stream};

use super::trail::{self, Failure, Log, Trail, Window};
use crate::aws::{Aws, Kind};
use crate::model::{
    Entry, FailedChangeSet, History, Lookup, OperationState, Phase, Resource, Stack, StackId,
};
use crate::plan::{self, Facts, Occasion, Policy};
use crate::reconcile::{Engine, Error};

/// Enough to keep the pacers full, and to keep large templates few.
const STACKS_AT_ONCE: usize = 8;

pub(super) struct Evidence {
    /// The stack that was asked about, or its root if the operation was the root's.
    pub stack: Stack,
    /// Oldest first.
    pub failures: Vec<Failure>,
    /// Its last operation was an update by ssm-pin, and did not complete.
    pub repair_failed: bool,
    /// The stack and those nested in it, as they are now.
    pub tree: BTreeMap<StackId, Member>,
    /// Whether each parameter that could not be found exists now. Empty if they cannot be read.
    pub exists: BTreeMap<Lookup, bool>,
}

pub(super) struct Member {
    /// What `plan` makes of it, or why that is not known.
    pub plan: Result<Entry, String>,
    pub resources: Vec<Resource>,
}

/// Only the events and change sets have to be readable. The rest makes the advice more exact.
pub(super) async fn gather(
    engine: &Engine,
    name_or_id: &str,
    policy: &Policy,
) -> Result<Evidence, Error> {
    let aws = &*engine.aws;
    let asked = aws.stack(name_or_id).await?.ok_or_else(|| {
        Error::Refused(format!(
            "there is no stack {name_or_id} in this account and region; for a deleted stack, give \
             its ARN"
        ))
    })?;
    let (stack, history) = origin(aws, &asked).await?;

    let mut failures = Vec::new();
    for window in trail::windows(&stack, &history) {
        failures = follow(aws, &stack, &window).await?.failures(&stack.revision.status);
        if !failures.is_empty() {
            break;
        }
    }
    let mut change_set = refused_since(aws, &asked, &history).await?;
    if change_set.is_none() && stack.id != asked.id {
        change_set = refused_since(aws, &stack, &history).await?;
    }
    failures.extend(change_set.map(Failure::of_change_set));
    let failures = in_detail(aws, failures).await;

    let ours = history.latest().filter(|latest| latest.token.is_some());
    Ok(Evidence {
        repair_failed: ours.is_some_and(|repair| repair.state == OperationState::Failed),
        tree: tree(engine, &stack, policy).await,
        exists: existence(aws, &failures).await,
        stack,
        failures,
    })
}

/// A summary stays if its details cannot be read.
async fn in_detail(aws: &Aws, failures: Vec<Failure>) -> Vec<Failure> {
    let mut detailed = Vec::new();
    for failure in failures {
        let rejections = match &failure.attempt {
            Some(attempt) if failure.is_summary() => {
                aws.rejections(&failure.stack, attempt).await.unwrap_or_default()
            }
            _ => Vec::new(),
        };
        if rejections.is_empty() {
            detailed.push(failure);
        } else {
            detailed.extend(rejections.into_iter().map(|it| failure.in_detail(it)));
        }
    }
    detailed
}

async fn existence(aws: &Aws, failures: &[Failure]) -> BTreeMap<Lookup, bool> {
    let mentions = failures.iter().flat_map(|failure| &failure.reason.not_found);
    let mut lookups = Vec::from_iter(mentions.map(|mention| mention.lookup.clone()));
    lookups.sort();
    lookups.dedup();
    let answers = aws.parameters(&lookups).await.unwrap_or_default();
    answers.into_iter().map(|(lookup, found)| (lookup, found.is_some())).collect()
}

/// A stale pin in any nested stack fails the root's deploy.
async fn tree(engine: &Engine, top: &Stack, policy: &Policy) -> BTreeMap<StackId, Member> {
    let (mut tree, mut level) = (BTreeMap::new(), vec![top.id.clone()]);
    while !level.is_empty() {
        let members = stream::iter(&level).map(|id| member(engine, id, policy));
        let members: Vec<_> = members.buffered(STACKS_AT_ONCE).collect().await;
        let mut children = Vec::new();
        for (id, member) in level.into_iter().zip(members) {
            if let Some(member) = member {
                children.extend(member.resources.iter().filter_map(|it| it.child.clone()));
                tree.insert(id, member);
            }
        }
        children.retain(|child| !tree.contains_key(child));
        level = children;
    }
    tree
}

/// `None` for a stack that has no template.
async fn member(engine: &Engine, id: &StackId, policy: &Policy) -> Option<Member> {
    let question =
        |facts: &Facts| Ok(plan::plan(facts, policy, &Occasion::default())?.entry(facts));
    let plan = match Box::pin(engine.ask(id.as_str(), policy, question)).await {
        Ok(entry) => Ok(entry?),
        Err(_) if matches!(engine.aws.phase(id.as_str()).await, Ok(Phase::Absent)) => return None,
        Err(error) => Err(error.to_string()),
    };
    Some(match engine.aws.resources(id).await {
        Ok(resources) => Member { plan, resources },
        // Any of them could be a nested stack with a stale pin.
        Err(error) => Member { plan: Err(error.to_string()), resources: Vec::new() },
    })
}

/// The stack whose operation was the last to concern `asked`: its root, unless it has since been
/// updated by itself.
async fn origin(aws: &Aws, asked: &Stack) -> Result<(Stack, History), Error> {
    let own = aws.history(&asked.id, None).await?;
    if let Some(root) = &asked.root
        && let Some(root) = aws.stack(root.as_str()).await?
    {
        let history = aws.history(&root.id, None).await?;
        if !trail::began_after(&own, &history) {
            return Ok((root, history));
        }
    }
    Ok((asked.clone(), own))
}

/// Reads the events of a stack and of every nested stack that failed.
async fn follow(aws: &Aws, top: &Stack, window: &Window) -> Result<Trail, Error> {
    let (mut trail, mut pending) = (Trail::default(), VecDeque::from([top.id.clone()]));
    while let Some(id) = pending.pop_front() {
        if trail.log(&id).is_some() {
            continue;
        }
        let read = async {
            let Some(stack) = aws.stack(id.as_str()).await? else {
                return Ok(Log::of_forgotten(id.clone()));
            };
            let events = aws.events(&id, window).await?;
            Ok::<_, crate::aws::Error>(Log::new(&stack, events))
        };
        match read.await {
            // What the parent says of it is then all there is.
            Err(error) if error.kind == Kind::Denied && id != top.id => {}
            read => {
                let log = read?;
                pending.extend(log.failed_children().cloned());
                trail.0.push(log);
            }
        }
    }
    Ok(trail)
}

async fn refused_since(
    aws: &Aws,
    stack: &Stack,
    history: &History,
) -> Result<Option<FailedChangeSet>, Error> {
    if stack.revision.status.is_deleted() {
        return Ok(None);
    }
    let failed = aws.failed_change_set(&stack.id).await?;
    Ok(failed.filter(|set| trail::is_news(set, history)))
}
