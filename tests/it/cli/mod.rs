//! The command line, as a process.

mod answers;
mod cache;
mod commands;
mod configuration;
mod explain;
mod explain_advice;
mod keep;
mod latest;
mod owned;
#[cfg(target_os = "linux")]
mod prompt;
mod repair;
mod rig;
mod selftest;
mod source;
mod status;
#[cfg(target_os = "linux")]
mod terminal;
mod uses;
