//! What a selftest found, in a form that can be published. No I/O.

use serde::Serialize;
use strum::IntoEnumIterator;

/// The steps of the proof, in order. Each needs the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    #[strum(to_string = "CloudFormation pins a reference")]
    Pinned,
    #[strum(to_string = "Recreating the parameter breaks change sets")]
    Reproduced,
    #[strum(to_string = "Cloud Control reads back the value that was deployed")]
    ReadLive,
    #[strum(to_string = "ssm-pin repairs the stack")]
    Repaired,
    #[strum(to_string = "A change set then works")]
    Deployable,
}

/// The unknowns of `docs/aws-assumptions.md`. Three of them come in halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    #[strum(to_string = "Is a three-part pin accepted as input?")]
    PinAccepted,
    #[strum(to_string = "Is a pin-only change with the same value stored?")]
    PinOnlyChangeStored,
    #[strum(to_string = "Does a failed repair roll back?")]
    FailedRepairRollsBack,
    #[strum(to_string = "Does an overwrite break a pin?")]
    OverwriteBreaksPin,
    #[strum(to_string = "Does a pinned YAML template come back as YAML?")]
    YamlStaysYaml,
    #[strum(to_string = "Is an explicit version pinned?")]
    ExplicitVersionPinned,
    #[strum(to_string = "Is ssm-secure pinned?")]
    SecurePinned,
    #[strum(to_string = "Is a name built by Fn::Sub pinned?")]
    SubPinned,
    #[strum(to_string = "Is a name built by Fn::Join pinned?")]
    JoinPinned,
    #[strum(to_string = "Does a new pin with the same value leave the resource alone?")]
    ResourceLeftAlone,
    #[strum(to_string = "Does another parameter with the same value leave it alone?")]
    OtherParameterLeavesResourceAlone,
    #[strum(to_string = "Does a direct CreateStack write pins?")]
    DirectCreatePins,
    #[strum(to_string = "Does a direct UpdateStack write pins?")]
    DirectUpdatePins,
}

/// A step or a question, and what came of it.
#[derive(Clone, Debug, Serialize)]
pub struct Row<T> {
    pub id: T,
    /// `None` if it was not determined.
    pub result: Option<bool>,
    pub detail: Option<String>,
}

impl<T: IntoEnumIterator> Row<T> {
    fn blanks() -> Vec<Self> {
        let blank = |id| Self { id, result: None, detail: None };
        T::iter().map(blank).collect()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Remnant {
    pub name: String,
    pub error: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    pub format_version: u32,
    pub version: &'static str,
    pub region: String,
    /// Every step held, to the end, and nothing was left behind.
    pub passed: bool,
    pub interrupted: bool,
    pub steps: Vec<Row<Step>>,
    pub answers: Vec<Row<Question>>,
    pub left_behind: Vec<Remnant>,
}

impl Findings {
    pub(super) fn new(region: &str) -> Self {
        Self {
            format_version: 1,
            version: env!("CARGO_PKG_VERSION"),
            region: region.to_owned(),
            passed: false,
            interrupted: false,
            steps: Row::blanks(),
            answers: Row::blanks(),
            left_behind: Vec::new(),
        }
    }

    pub(super) fn pass(&mut self, step: Step) {
        self.steps[step as usize].result = Some(true);
    }

    /// Fails the step that was under way.
    pub(super) fn fail(&mut self, why: &str) {
        if let Some(row) = self.steps.iter_mut().find(|row| row.result.is_none()) {
            (row.result, row.detail) = (Some(false), Some(anonymous(why)));
        }
    }

    pub(super) fn answer(&mut self, question: Question, answer: bool) {
        self.answers[question as usize].result = Some(answer);
    }

    /// Says why those of `questions` that have no answer have none.
    pub(super) fn give_up(&mut self, questions: &[Question], why: &str) {
        let open = self.answers.iter_mut().filter(|row| row.result.is_none());
        for row in open.filter(|row| questions.contains(&row.id)) {
            row.detail = Some(anonymous(why));
        }
    }

    pub(super) fn leave(&mut self, name: String, why: &str) {
        let error = anonymous(why);
        self.left_behind.push(Remnant { name, error });
    }

    pub(super) fn conclude(mut self, interrupted: bool) -> Self {
        let held = self.steps.iter().all(|row| row.result == Some(true));
        self.interrupted = interrupted;
        self.passed = held && !interrupted && self.left_behind.is_empty();
        self
    }
}

/// AWS's messages name the account and the caller, mostly in ARNs.
fn anonymous(text: &str) -> String {
    const ACCOUNT_DIGITS: usize = 12;
    let words = text.split(' ').map(|word| match word.split_once("arn:") {
        Some((before, _)) => format!("{before}<arn>"),
        None => word
            .split(|c: char| !c.is_ascii_digit())
            .filter(|digits| digits.len() == ACCOUNT_DIGITS)
            .fold(word.to_owned(), |word, id| word.replace(id, "<account>")),
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_and_callers_are_removed_but_pins_stay() {
        assert_eq!(
            anonymous(
                "User:arn:aws:iam::111122223333:user/ann in (111122223333): a:1:1638185826080"
            ),
            "User:<arn> in (<account>): a:1:1638185826080"
        );
    }
}
