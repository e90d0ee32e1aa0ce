//! Runs the binary on a pseudo-terminal, which util-linux's `script` provides.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::timeout;

use super::rig::{BINARY, Done, Rig, finish};

const PATIENCE: Duration = Duration::from_secs(60);

/// A command that is waiting for an answer.
pub struct Prompt {
    /// All that it has written so far, on either stream.
    pub screen: String,
    child: Child,
}

impl Rig {
    /// Runs the command until it asks its question.
    pub async fn prompt(&self, arguments: &str) -> Prompt {
        let line = format!("exec {} {arguments}", shlex::try_quote(BINARY).unwrap());
        let mut script = self.program("script");
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
        let mut child = script.env("NO_COLOR", "1").stdin(Stdio::piped()).spawn().unwrap();

        let output = child.stdout.as_mut().unwrap();
        let mut screen = Vec::new();
        while !screen.ends_with(b"[y/N] ") {
            match timeout(PATIENCE, output.read_u8()).await {
                Ok(Ok(byte)) => screen.push(byte),
                _ => panic!("it did not ask: {}", String::from_utf8_lossy(&screen)),
            }
        }
        Prompt { screen: String::from_utf8(screen).unwrap(), child }
    }
}

impl Prompt {
    /// Types a line. `stdout` then has what both streams wrote after the question.
    pub async fn answer(mut self, line: &str) -> Done {
        // Kept open to the end, as a terminal would be.
        let mut keyboard = self.child.stdin.take().unwrap();
        keyboard.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        timeout(PATIENCE, finish(self.child)).await.expect("it should end once it is answered")
    }
}
