use std::time::Duration;

use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use aws_sdk_ssm::types::ParameterType;
use aws_sim::{BatchOutcome, CustomRequest, Outcome, Put, QueueSettings};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test(start_paused = true)]
async fn get_parameters_takes_selectors_and_hides_secrets() {
    let sim = app();
    sim.put("/app/key", "new");
    sim.put_with(Put::new("secret", "hush").secure());
    let get = ssm(&sim).get_parameters().names("/secret").names("/app/key:1").names("/app/key:3");
    let answer = get.send().await.unwrap();
    let [key, secret] = answer.parameters() else { panic!("{answer:?}") };
    assert_eq!((key.value(), key.selector()), (Some("old"), Some(":1")));
    assert_eq!(key.last_modified_date().unwrap().to_millis().unwrap(), 1_638_185_826_080);
    assert_eq!(secret.name(), Some("/secret"));
    assert_ne!(secret.value(), Some("hush"));
    assert_eq!(answer.invalid_parameters(), ["/app/key:3"]);
    let eleven = ssm(&sim).get_parameters().set_names(Some(vec!["a".into(); 11]));
    assert!(error(eleven.send().await).starts_with("ValidationException"));
}

#[tokio::test(start_paused = true)]
async fn put_parameter_does_not_overwrite_unless_asked() {
    let sim = Sim::new();
    let put = ssm(&sim).put_parameter().name("/mine").value("1").r#type(ParameterType::String);
    put.clone().send().await.unwrap();
    assert!(
        put.clone().send().await.unwrap_err().into_service_error().is_parameter_already_exists()
    );
    assert_eq!(put.overwrite(true).send().await.unwrap().version(), 2);
    ssm(&sim).delete_parameter().name("/mine").send().await.unwrap();
    let events = sim.take_events();
    let operations: Vec<_> = events.iter().map(|event| &event["detail"]["operation"]).collect();
    assert_eq!(operations, ["Create", "Update", "Delete"]);
    assert_eq!(harm(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn objects_are_written_once_listed_in_pages_and_deleted_together() {
    let sim = Sim::new();
    sim.create_bucket("bucket");
    let s3 = s3(&sim);
    let put = |key| {
        s3.put_object().bucket("bucket").key(key).body(b"body".to_vec().into()).if_none_match("*")
    };
    for key in ["a/1", "a/2", "a/3 &", "a/4", "b"] {
        put(key).send().await.unwrap();
    }
    assert!(error(put("b").send().await).starts_with("PreconditionFailed"));
    let object = s3.get_object().bucket("bucket").key("b").send().await.unwrap();
    assert_eq!(object.body.collect().await.unwrap().to_vec(), b"body");
    let head = s3.head_object().bucket("bucket").key("b").send().await.unwrap();
    assert_eq!(head.last_modified().unwrap().secs(), sim.now() / 1000);
    let list = s3.list_objects_v2().bucket("bucket").prefix("a/").start_after("a/1");
    let pages = list.into_paginator().send().try_collect().await.unwrap();
    let keys: Vec<_> =
        pages.iter().flat_map(|page| page.contents()).filter_map(|o| o.key()).collect();
    assert_eq!(keys, ["a/2", "a/3 &", "a/4"]);
    let doomed =
        Delete::builder().objects(ObjectIdentifier::builder().key("a/3 &").build().unwrap());
    s3.delete_objects().bucket("bucket").delete(doomed.build().unwrap()).send().await.unwrap();
    s3.delete_object().bucket("bucket").key("b").send().await.unwrap();
    let gone = s3.get_object().bucket("bucket").key("b").send().await;
    assert!(gone.unwrap_err().into_service_error().is_no_such_key());
    assert_eq!(sim.objects("bucket").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_failed_message_blocks_its_group_until_it_is_a_dead_letter() {
    let sim = Sim::new();
    let delay = Duration::from_secs(10);
    let queue =
        sim.create_queue("q.fifo", QueueSettings { delay, max_receives: 1, ..Default::default() });
    let send = |body| {
        let message = sqs(&sim).send_message().queue_url(queue.url()).message_group_id("g");
        message.message_body(body).message_deduplication_id(body)
    };
    for body in ["a", "b", "a"] {
        send(body).send().await.unwrap();
    }
    assert!(error(send("c").delay_seconds(1).send().await).starts_with("InvalidParameterValue"));
    assert_eq!((queue.next_due(), queue.duplicates()), (Some(delay), 1));
    sim.advance(delay);
    let batch = queue.next_batch().unwrap();
    let failures =
        json!({"batchItemFailures": [{"itemIdentifier": batch.event["Records"][1]["messageId"]}]});
    queue.finish(batch, BatchOutcome::Returned(failures));
    queue.send("g", "c");
    sim.advance(delay);
    assert!(queue.next_batch().is_none());
    sim.advance(queue.next_due().unwrap());
    assert_eq!(queue.next_batch().unwrap().event["Records"][0]["body"], "c");
    assert_eq!(queue.dead_letters(), ["b"]);
}

#[tokio::test(start_paused = true)]
async fn a_subject_must_be_one_short_line() {
    let sim = Sim::new();
    let publish = sns(&sim).publish().topic_arn(sim.create_topic("t")).message("hello");
    assert!(error(publish.clone().subject("a\nb").send().await).ends_with("Subject"));
    publish.subject("a b").send().await.unwrap();
    assert_eq!(sim.notifications()[0].message, "hello");
}

#[test]
fn a_response_url_refuses_a_content_type_or_an_altered_query() {
    let sim = Sim::new();
    let mut request = sim.custom_request(CustomRequest::create("app", json!({"N": 1})));
    assert_eq!(request["ResourceProperties"]["N"], "1");
    (request["Status"], request["PhysicalResourceId"]) = (json!("SUCCESS"), json!("id"));
    let put = |url: &str, content_type| {
        let put = http::Request::put(url).header("content-type", content_type);
        match sim.handle(put.body(request.to_string().into()).unwrap()) {
            Outcome::Response(response) => response.status().as_u16(),
            other => panic!("{other:?}"),
        }
    };
    let url = request["ResponseURL"].as_str().unwrap();
    assert_eq!(
        [put(url, "application/json"), put(&url.replace("%2F", "/"), ""), put(url, "")],
        [403, 403, 200]
    );
    assert_eq!((sim.custom_responses().len(), harm(&sim)), (1, vec![]));
}

#[tokio::test]
async fn the_server_takes_a_chunked_upload_on_loopback() {
    let sim = Sim::new();
    sim.create_bucket("bucket");
    let server = sim.serve().await.unwrap();
    let body = "2;chunk-signature=0\r\nhi\r\n0\r\nx-amz-checksum-crc32:AAAA\r\n\r\n";
    let request = format!(
        "PUT /bucket/key HTTP/1.1\r\nconnection: close\r\nx-amz-decoded-content-length: 2\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut stream = tokio::net::TcpStream::connect(server.address()).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    assert_eq!(sim.object("bucket", "key").unwrap(), "hi");
}

#[tokio::test(start_paused = true)]
async fn a_conditional_put_needs_the_current_etag_and_a_bucket() {
    let sim = Sim::new();
    sim.put_object("bucket", "key", "first");
    let etag = s3(&sim).get_object().bucket("bucket").key("key").send().await.unwrap().e_tag;
    let put =
        || s3(&sim).put_object().bucket("bucket").key("key").set_if_match(etag.clone()).send();
    assert_ne!(put().await.unwrap().e_tag, etag);
    assert!(error(put().await).starts_with("PreconditionFailed"));
    sim.delete_bucket("bucket");
    assert!(error(put().await).starts_with("NoSuchBucket"));
}

#[tokio::test(start_paused = true)]
async fn a_clients_parameter_is_its_own_until_a_stack_uses_it() {
    let sim = Sim::new();
    let names = ["/kept/1/a", "/kept/2/b", "/kept/c", "/kept2/d"];
    for name in names {
        let put = ssm(&sim).put_parameter().name(name).value("v").r#type(ParameterType::String);
        put.send().await.unwrap();
    }
    let list = async |recursive| {
        let list = ssm(&sim).get_parameters_by_path().path("/kept").recursive(recursive);
        let pages = list.into_paginator().send().try_collect().await.unwrap();
        let found = pages.into_iter().flat_map(|page| page.parameters.unwrap());
        found.map(|parameter| parameter.name.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(list(true).await, names[..3]);
    assert_eq!(list(false).await, ["/kept/c"]);

    sim.deploy(Deploy::new("app", TEMPLATE.replace("/app/key", names[0]))).unwrap();
    ssm(&sim).delete_parameter().name(names[1]).send().await.unwrap();
    assert_eq!(harm(&sim), []);
    ssm(&sim).delete_parameter().name(names[0]).send().await.unwrap();
    assert_eq!(harm(&sim), [HarmKind::ForbiddenCall]);
}
