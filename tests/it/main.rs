//! The one test binary: linking the SDK once for each file would take longer than the tests do.

#[path = "../support/mod.rs"]
mod support;

mod story;

mod function;

mod cli;

mod proof;

mod template;

mod live;
