//! Re-pins CloudFormation stacks after a Parameter Store parameter is deleted and recreated.
//!
//! This library exists for the two binaries and their tests. Its Rust interface is not stable.
//! `docs/how-it-works.md` describes the modules, whose imports run one way, in this order.

pub mod model;
pub mod template;

pub mod live;
pub mod plan;

pub mod aws;
pub mod catalog;

pub mod reconcile;

pub mod explain;
pub mod selftest;

pub mod cli;
pub mod lambda;
