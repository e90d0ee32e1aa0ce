//! The account as its owner uses it: no wire, no IAM, no faults and no log of calls.

mod by_hand;
mod deploy;
mod history;
mod inspect;
mod meddle;
mod parameters;

pub use deploy::{Deploy, Preview};
pub use inspect::{ChangeSetView, StackView};

use crate::account::Account;

impl Account {
    #[track_caller]
    fn existing(&self, name_or_id: &str) -> usize {
        match self.cfn.find(name_or_id) {
            Some(index) => index,
            None => panic!("the simulated account has no stack {name_or_id}"),
        }
    }
}
