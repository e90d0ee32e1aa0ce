//! What ssm-pin knows about resource types that their schemas do not say.

use crate::template::{Path, Unit, Value};

pub(super) const FUNCTION: &str = "AWS::Lambda::Function";
pub(super) const NESTED_STACK: &str = "AWS::CloudFormation::Stack";
pub(super) const TASK_DEFINITION: &str = "AWS::ECS::TaskDefinition";

/// Types that hold data, without their `AWS::`.
const STATEFUL: &[&str] = &[
    "AmazonMQ::Broker",
    "Backup::BackupVault",
    "Cassandra::Keyspace",
    "Cassandra::Table",
    "CloudHSM::Cluster",
    "CodeCommit::Repository",
    "Cognito::IdentityPool",
    "Cognito::UserPool",
    "DAX::Cluster",
    "DSQL::Cluster",
    "DocDB::DBCluster",
    "DocDB::DBInstance",
    "DocDBElastic::Cluster",
    "DynamoDB::GlobalTable",
    "DynamoDB::Table",
    "EC2::Volume",
    "ECR::Repository",
    "EFS::FileSystem",
    "ElastiCache::CacheCluster",
    "ElastiCache::GlobalReplicationGroup",
    "ElastiCache::ReplicationGroup",
    "ElastiCache::ServerlessCache",
    "Elasticsearch::Domain",
    "FSx::FileSystem",
    "FSx::Volume",
    "Glue::Database",
    "Glue::Table",
    "KMS::Key",
    "KMS::ReplicaKey",
    "Kinesis::Stream",
    "KinesisFirehose::DeliveryStream",
    "KinesisVideo::Stream",
    "Lightsail::Bucket",
    "Lightsail::Database",
    "Lightsail::Disk",
    "Logs::LogGroup",
    "MSK::Cluster",
    "MSK::ServerlessCluster",
    "MemoryDB::Cluster",
    "Neptune::DBCluster",
    "Neptune::DBInstance",
    "NeptuneGraph::Graph",
    "OpenSearchServerless::Collection",
    "OpenSearchService::Domain",
    "QLDB::Ledger",
    "RDS::DBCluster",
    "RDS::DBInstance",
    "RDS::GlobalCluster",
    "Redshift::Cluster",
    "RedshiftServerless::Namespace",
    "S3::Bucket",
    "S3Express::DirectoryBucket",
    "S3Outposts::Bucket",
    "S3Tables::Table",
    "S3Tables::TableBucket",
    "S3Vectors::Index",
    "S3Vectors::VectorBucket",
    "SDB::Domain",
    "SQS::Queue",
    "SecretsManager::Secret",
    "Timestream::Database",
    "Timestream::InfluxDBInstance",
    "Timestream::Table",
];

/// Lambda stopped updating functions on these long ago. AWS keeps moving the dates for later ones.
#[rustfmt::skip]
const BLOCKED_RUNTIMES: &[&str] = &[
    "dotnet5.0", "dotnetcore1.0", "dotnetcore2.0", "dotnetcore2.1", "dotnetcore3.1", "nodejs",
    "nodejs4.3", "nodejs4.3-edge", "nodejs6.10", "nodejs8.10", "nodejs10.x", "nodejs12.x",
    "python2.7", "python3.6", "ruby2.5",
];

pub(super) fn has_blocked_runtime(unit: &Unit) -> bool {
    let runtime = unit.property("Runtime").and_then(Value::as_text);
    unit.kind == FUNCTION && runtime.is_some_and(|runtime| BLOCKED_RUNTIMES.contains(&runtime))
}

/// Where a changed value may go unasked. Whoever can write a parameter must not gain deploy rights,
/// so nothing here chooses code, permissions or networks.
pub(super) fn is_plain_configuration(unit: &Unit, path: &Path) -> bool {
    unit.kind == FUNCTION
        && (path.is_under(&["Properties", "Environment", "Variables"])
            || path.is_under(&["Properties", "Description"]))
}

/// The value of a container's variable. It is plain configuration only for a parameter that is
/// followed, since changing it restarts the container.
pub(super) fn is_container_environment(unit: &Unit, path: &Path) -> bool {
    let value = ["Properties", "ContainerDefinitions", "*", "Environment", "*", "Value"];
    unit.kind == TASK_DEFINITION && path.is_under(&value)
}

/// Whether `path` is where an ECS service takes a task definition, and ECS itself rolls that out.
/// With CodeDeploy or an external controller in charge, the update would fail.
pub(super) fn takes_task_definition(unit: &Unit, path: &Path) -> bool {
    let controller = unit.property("DeploymentController");
    unit.kind == "AWS::ECS::Service"
        && path.0 == ["Properties", "TaskDefinition"]
        && controller.is_none_or(|it| it.get("Type").and_then(Value::as_text) == Some("ECS"))
}

pub(super) fn is_stateful(kind: &str) -> bool {
    kind.strip_prefix("AWS::").is_some_and(|kind| STATEFUL.contains(&kind))
}

pub(super) fn is_custom(kind: &str) -> bool {
    kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource"
}

/// Whether an attribute is the resource's own ARN, name, ID or address, which an update keeps.
/// Others that end alike can move: `DefaultVersionId`, `StreamArn`, `PublicDnsName`.
pub(super) fn is_identity(kind: &str, attribute: &str) -> bool {
    const ADDRESSES: &[&str] = &[
        "ApiEndpoint",
        "CanonicalHostedZoneID",
        "DBClusterResourceId",
        "DNSName",
        "DbiResourceId",
        "DomainName",
        "DualStackDomainName",
        "Endpoint.Address",
        "LoadBalancerFullName",
        "ProviderName",
        "ProviderURL",
        "ReadEndpoint.Address",
        "RegionalDomainName",
        "RootResourceId",
        "TargetGroupFullName",
        "VpcId",
        "WebsiteURL",
    ];
    // `Arn`, `TopicArn`, or a security group's `GroupId`.
    let (kind, lower) = (kind.to_lowercase(), attribute.to_lowercase());
    let is_own = |suffix| lower.strip_suffix(suffix).is_some_and(|noun| kind.ends_with(noun));
    ["arn", "name", "id", "url"].into_iter().any(is_own) || ADDRESSES.contains(&attribute)
}
