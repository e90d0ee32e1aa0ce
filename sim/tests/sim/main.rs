//! The simulator as the real SDK sees it.

mod dialects;
mod doom;
mod events;
mod faults;
mod iam;
mod live;
mod nested;
mod services;
mod stacks;

use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_cloudformation::operation::update_stack::builders::UpdateStackFluentBuilder;
use aws_sim::{Config, Deploy, Dialect, HarmKind, Sim};

const KEY: &str = "AKIDTEST";
const TEMPLATE: &str = "\
# café
Parameters:
  Stage: {Type: String, Default: dev}
Resources:
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Description: !Sub '${Stage} in ${AWS::Region}'
      Environment:
        Variables:
          KEY: '{{resolve:ssm:/app/key}}'
";

macro_rules! client {
    ($name:ident, $sdk:ident) => {
        fn $name(sim: &Sim) -> $sdk::Client {
            use $sdk::config::{Credentials, Region, retry::RetryConfig};
            let config = $sdk::Config::builder()
                .region(Region::new(sim.config().region))
                .credentials_provider(Credentials::new(KEY, "dummy", None, None, "test"))
                .endpoint_url(sim.endpoint())
                .http_client(sim.http_client())
                .time_source(sim.time_source())
                .sleep_impl(sim.sleep_impl())
                .retry_config(RetryConfig::disabled());
            $sdk::Client::from_conf(config.build())
        }
    };
}

client!(cfn, aws_sdk_cloudformation);
client!(cloud_control, aws_sdk_cloudcontrol);
client!(s3, aws_sdk_s3);
client!(sns, aws_sdk_sns);
client!(sqs, aws_sdk_sqs);
client!(ssm, aws_sdk_ssm);

/// An account whose stack `app` has been deployed while `/app/key` was `old`.
fn deployed(dialect: Dialect, template: &str) -> Sim {
    let sim = Sim::with(Config { dialect, ..Config::default() });
    sim.put_at("/app/key", "old", 1_638_185_826_080);
    sim.deploy(Deploy::new("app", template)).unwrap();
    sim
}

fn app() -> Sim {
    deployed(Dialect::default(), TEMPLATE)
}

fn update(sim: &Sim, template: &str) -> UpdateStackFluentBuilder {
    cfn(sim).update_stack().stack_name("app").template_body(template)
}

fn error<T: std::fmt::Debug>(result: Result<T, impl ProvideErrorMetadata>) -> String {
    let error = result.unwrap_err();
    format!("{}: {}", error.code().unwrap_or(""), error.message().unwrap_or(""))
}

fn harm(sim: &Sim) -> Vec<HarmKind> {
    sim.harm().iter().map(|harm| harm.kind).collect()
}
