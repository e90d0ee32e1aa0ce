//! The answer to a custom resource request, sent by the real HTTP client to a server on loopback.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use aws_config::{BehaviorVersion, SdkConfig};
use aws_sim::Sim;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use ssm_pin::aws::{Aws, Share};
use ssm_pin::lambda::{Config, Handler};
use tokio::net::TcpListener;

use crate::support::TIMEOUT;

/// With escapes that a client might decode, encode again, or change the case of.
const SIGNED: &str = "/arn%3Aaws%3Acloudformation%3Astack/app%7CPin%7c1%2F2\
                      ?X-Amz-Credential=A%2Fs3&X-Amz-Signature=signed%2B%3d+~&Empty=";
/// In place of a status: the server closes the connection.
const HANG_UP: u16 = 0;

struct Exchange {
    result: Result<(), String>,
    received: Vec<Request<Bytes>>,
}

/// Has the function answer a Delete, to a server that gives these statuses in turn, and then 200.
async fn answer_to(statuses: &'static [u16]) -> Exchange {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let received = Arc::new(Mutex::new(Vec::new()));
    let server = tokio::spawn(serve(listener, statuses, received.clone()));

    let config = SdkConfig::builder().behavior_version(BehaviorVersion::latest());
    let config = config.endpoint_url(&origin).build();
    let aws = Aws::new(config, SharedHttpConnector::new(Sim::default()), Share::default());
    let handler = Handler::new(aws, Config::read(|_| None), drop);
    let request = json!({
        "RequestType": "Delete",
        "ResponseURL": format!("{origin}{SIGNED}"),
        "StackId": "stack",
        "RequestId": "request",
        "ResourceType": "Custom::SsmPin",
        "LogicalResourceId": "Pin",
        "PhysicalResourceId": "physical",
        "ResourceProperties": {},
    });
    let result = handler.handle(request, TIMEOUT).await;
    server.abort();
    let received = std::mem::take(&mut *received.lock().unwrap());
    Exchange { result: result.map(drop).map_err(|error| error.to_string()), received }
}

async fn serve(listener: TcpListener, statuses: &[u16], received: Arc<Mutex<Vec<Request<Bytes>>>>) {
    let mut statuses = statuses.iter().copied();
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        let status = statuses.next().unwrap_or(200);
        if status == HANG_UP {
            continue;
        }
        let service = service_fn(|request: Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            received.lock().unwrap().push(Request::from_parts(head, body));
            let reply = Response::builder().status(status).header("location", "/elsewhere");
            Ok::<_, Infallible>(reply.body(String::new()).unwrap())
        });
        let mut http = http1::Builder::new();
        drop(http.keep_alive(false).serve_connection(TokioIo::new(socket), service).await);
    }
}

#[tokio::test]
async fn the_signed_url_is_sent_as_it_came_with_no_content_type() {
    let Exchange { result, received } = answer_to(&[]).await;
    assert_eq!(result, Ok(()));
    let [put] = &received[..] else { panic!("{received:?}") };
    assert_eq!(put.method(), "PUT");
    assert_eq!(put.uri().to_string(), SIGNED);
    assert_eq!(put.headers().get("content-type"), None);
    assert_eq!(put.headers()["content-length"], put.body().len().to_string());
    let expected = json!({
        "Status": "SUCCESS",
        "Reason": "",
        "PhysicalResourceId": "physical",
        "StackId": "stack",
        "RequestId": "request",
        "LogicalResourceId": "Pin",
        "NoEcho": false,
        "Data": {},
    });
    assert_eq!(serde_json::from_slice::<Value>(put.body()).unwrap(), expected);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let Exchange { result, received } = answer_to(&[307]).await;
    assert_eq!(result.unwrap_err(), "The answer to CloudFormation failed: HTTP 307");
    assert_eq!(received.len(), 1);
}

#[tokio::test]
async fn a_fault_of_the_server_is_retried() {
    let Exchange { result, received } = answer_to(&[500, 503]).await;
    assert_eq!(result, Ok(()));
    assert_eq!(received.len(), 3);
    assert_eq!(received[2].body(), received[0].body());
}

#[tokio::test]
async fn a_broken_connection_is_reported_without_the_url() {
    let Exchange { result, .. } = answer_to(&[HANG_UP; 4]).await;
    assert_eq!(result.unwrap_err(), "The answer to CloudFormation failed: it was not delivered");
}
