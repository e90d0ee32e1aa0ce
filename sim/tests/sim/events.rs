use aws_sdk_cloudformation::types::{EventFilter, StackEvent};
use aws_sim::ValidationError;

use super::*;

async fn events(sim: &Sim) -> Vec<StackEvent> {
    let events = cfn(sim).describe_stack_events().stack_name("app").into_paginator().items();
    events.send().try_collect().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_describe_events_says_why_validation_failed() {
    let sim = app();
    for (change_set, reason) in [(Some("review".into()), "first"), (None, "second")] {
        let error = ValidationError { change_set, reason: reason.into(), ..Default::default() };
        sim.fail_validation("app", error);
    }
    let failed = EventFilter::builder().failed_events(true).build();
    let describe = cfn(&sim).describe_events().stack_name("app").filters(failed);
    let latest = events(&sim).await.remove(0).operation_id;
    for (describe, reasons) in [
        (describe.clone(), vec!["second", "first"]),
        (describe.clone().change_set_name("review"), vec!["first"]),
        (describe.set_operation_id(latest), vec!["second"]),
    ] {
        let found = describe.send().await.unwrap().operation_events.unwrap();
        let found: Vec<_> = found.iter().filter_map(|e| e.validation_status_reason()).collect();
        assert_eq!(found, reasons);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hooks_reason_is_in_the_event_before_the_failure() {
    let sim = app();
    sim.add_hook_failure("app", "Function", "AWS::Lambda::Function", "Our::Own::Hook", "no tags");
    let events = events(&sim).await;
    assert!(events[0].resource_status_reason().unwrap().ends_with("failed: [Our::Own::Hook]"));
    assert_eq!(events[1].hook_status_reason(), Some("no tags"));
}

#[tokio::test(start_paused = true)]
async fn an_operation_can_be_given_thousands_of_events() {
    let sim = app();
    sim.set_page_size(usize::MAX);
    sim.add_resource_events("app", 2000);
    let events = events(&sim).await;
    assert_eq!(events.len(), 2004);
    assert_eq!([0, 2003].map(|n| events[n].logical_resource_id()), [Some("app"); 2]);
}
