//! The story's stacks.

use aws_sim::{Deploy, Sim};

pub const KEY: &str = "/app2/sendgrid/api-key";
pub const TABLE_NAME: &str = "/orders/table-name";
pub const SCHEDULE: &str = "/reports/schedule";
pub const ROLE: &str = "arn:aws:iam::111122223333:role/deployer";

/// A function whose environment reads [`KEY`].
pub const APP: &str = "\
Resources:
  ChangeClientPassword:
    Type: AWS::Lambda::Function
    Properties:
      Role: arn:aws:iam::111122223333:role/app2
      Runtime: nodejs22.x
      Handler: index.handler
      Code: {S3Bucket: artifacts, S3Key: app2.zip}
      Environment:
        Variables:
          SENDGRID_API_KEY: '{{resolve:ssm:/app2/sendgrid/api-key}}'
";

/// A table that is named by [`TABLE_NAME`].
pub const ORDERS: &str = "\
Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: '{{resolve:ssm:/orders/table-name}}'
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
";

/// A rule that runs on [`SCHEDULE`].
pub const REPORTS: &str = "\
Resources:
  Nightly:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: '{{resolve:ssm:/reports/schedule}}'
";

/// A new value can go out to `app2`, is kept out of `reports`, and would replace a table in `orders`.
pub fn deploy_all(sim: &Sim) {
    deploy_both(sim);
    sim.put_at(SCHEDULE, "rate(1 day)", 1_651_388_400_000);
    sim.deploy(Deploy::new("reports", REPORTS).role(ROLE)).unwrap();
}

pub fn recreate_all(sim: &Sim) {
    recreate_both(sim);
    sim.delete(SCHEDULE);
    sim.put_at(SCHEDULE, "rate(1 hour)", 1_660_915_320_000);
}

/// Only `app2` and `orders`.
pub fn deploy_both(sim: &Sim) {
    sim.put_at(KEY, "secret-old", 1_638_185_826_080);
    sim.put_at(TABLE_NAME, "secret-orders", 1_646_211_600_000);
    sim.deploy(Deploy::new("app2", APP)).unwrap();
    sim.deploy(Deploy::new("orders", ORDERS).role(ROLE)).unwrap();
}

/// Deletes both parameters and creates them again, one with a placeholder first.
pub fn recreate_both(sim: &Sim) {
    sim.delete(KEY);
    sim.put_at(KEY, "secret-placeholder", 1_660_915_200_000);
    sim.put_at(KEY, "secret-new", 1_660_915_285_249);
    sim.delete(TABLE_NAME);
    sim.put_at(TABLE_NAME, "secret-orders-2", 1_660_915_300_000);
}
