//! The function, through its handler, with the role and variables that `template.yaml` gives it.

mod account;

mod cases;
mod catalog;
mod custom_resource;
mod following;
mod guard;
mod installation;
mod keeping;
mod live_reads;
mod lost;
mod nested;
mod notices;
mod pins;
mod priority;
mod queue;
mod response;
mod role;
mod settings;
mod slow_start;
mod stored_format;
mod templates;
mod triggers;
mod unasked;
mod update;
