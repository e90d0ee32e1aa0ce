//! The command line, as a process.

mod configuration;
mod explain;
mod explain_advice;
mod owned;
#[cfg(target_os = "linux")]
mod prompt;
mod repair;
mod rig;
mod selftest;
mod source;
#[cfg(target_os = "linux")]
mod terminal;
mod uses;
