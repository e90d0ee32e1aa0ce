//! The bucket's layout. What earlier releases stored must stay readable, so these never change
//! under `v1/`.

use crate::model::{Millis, Name, Pin, Record, RepairKind, Revision, StackId, Token};

pub const SCANNED: &str = "v1/scanned";
pub const TIDIED: &str = "v1/tidied";
pub const FOLLOWING: &str = "v1/following";
pub const URGENT: &str = "staged/urgent/";
pub const USES: &str = "v1/uses/";
pub const RECORDS: &str = "v1/stacks/";
pub const PRINTS: &str = "v1/prints/";
pub const REPAIRS: &str = "v1/repairs/";
pub const NOTICES: &str = "v1/notices/";

pub fn uses_of(name: &Name) -> String {
    format!("{USES}{}/", name.hash())
}

/// The key holds the whole ARN, so a listing is all that an event needs.
pub fn uses(record: &Record) -> impl Iterator<Item = String> {
    record.reads.iter().map(|hash| format!("{USES}{hash}/{}", record.stack))
}

pub fn user(key: &str) -> Option<StackId> {
    StackId::parse(key.strip_prefix(USES)?.split_once('/')?.1)
}

pub fn records_of(uuid: &str) -> String {
    format!("{RECORDS}{uuid}/")
}

pub fn record(id: &StackId, revision: &Revision) -> String {
    format!("{}{revision}", records_of(id.uuid()))
}

/// The time in a record's key.
pub fn updated(key: &str) -> Option<Millis> {
    key.rsplit('/').next()?.split('-').next()?.parse().ok()
}

/// The stack's UUID in a record's or a notice's key.
pub fn uuid(key: &str) -> &str {
    key.split('/').nth(2).unwrap_or_default()
}

pub fn print(name: &Name, pin: Pin) -> String {
    format!("{PRINTS}{}/{}-{}", name.hash(), pin.version, pin.time)
}

pub fn notices_of(uuid: &str) -> String {
    format!("{NOTICES}{uuid}/")
}

pub fn notice(id: &StackId, subject: &str) -> String {
    format!("{}{subject}", notices_of(id.uuid()))
}

/// Beside the notices, so that it goes with them when the stack is deleted.
pub fn refusal(id: &StackId, revision: &Revision) -> String {
    notice(id, &format!("copies-refused-{revision}"))
}

pub fn repair(id: &StackId, token: &Token) -> String {
    format!("{REPAIRS}{}/{token}", id.uuid())
}

pub fn urgent(name: &Name) -> String {
    format!("{URGENT}{}", name.hash())
}

pub fn trials(kind: RepairKind) -> String {
    format!("v1/trials/{kind}")
}

pub fn backup(id: &StackId, token: &Token) -> String {
    format!("backups/{}/{}/{token}", id.name(), id.uuid())
}

/// Where the function puts a template on its way to CloudFormation. Nobody else may write there.
pub fn staged(id: &StackId, token: &Token) -> String {
    format!("staged/{}/{token}/template", id.uuid())
}

/// Where the command does.
pub fn uploaded(id: &StackId, token: &Token) -> String {
    format!("uploads/{}/{token}/template", id.uuid())
}

/// The plan of an update, for whoever sees it end.
pub fn entry(id: &StackId, token: &Token) -> String {
    format!("{}/entry.json", backup(id, token))
}
