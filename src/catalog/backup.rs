//! What is saved around an update: the templates it replaces, and what it needs while it runs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{all, create_private_folder, keys};
use crate::aws::{self, Bucket, Kind};
use crate::model::{Entry, MAX_BODY_BYTES, StackId, Token, Update};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("the templates could not be saved first: {0}")]
    Bucket(#[from] aws::Error),
    #[error("the templates could not be saved first, in {0}: {1}")]
    Directory(PathBuf, io::Error),
}

pub struct Backups {
    pub bucket: Option<Bucket>,
    /// Only an operator has one. It is for when there is no bucket, or it may not be written to.
    pub directory: Option<PathBuf>,
}

impl Backups {
    /// Returns where they are, if there is anywhere to put them.
    pub async fn save(
        &self,
        update: &Update,
        original: &str,
        processed: &str,
    ) -> Result<Option<String>, BackupError> {
        let folder = keys::backup(&update.stack, &update.token);
        let files = [("original.template", original), ("processed.template", processed)];
        if let Some(bucket) = &self.bucket {
            let put = async |(file, text)| bucket.put(&format!("{folder}/{file}"), text).await;
            match all(files.map(put)).await {
                Ok(_) => return Ok(Some(url_of_backup(bucket, update))),
                Err(error) if error.kind == Kind::Denied && self.directory.is_some() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let Some(folder) = self.directory.as_ref().map(|root| root.join(folder)) else {
            return Ok(None);
        };
        match write_privately(&folder, files) {
            Ok(()) => Ok(Some(folder.display().to_string())),
            Err(error) => Err(BackupError::Directory(folder, error)),
        }
    }

    /// Puts a template that is too large for the request in the bucket, and returns its URL.
    pub async fn stage(&self, update: &Update) -> Result<Option<String>, aws::Error> {
        let (Some(bucket), true) = (&self.bucket, update.template.len() > MAX_BODY_BYTES) else {
            return Ok(None);
        };
        let key = match self.directory {
            Some(_) => keys::uploaded(&update.stack, &update.token),
            None => keys::staged(&update.stack, &update.token),
        };
        bucket.put(&key, &update.template).await?;
        bucket.url(&key).await.map(Some)
    }

    /// Leaves the plan for whichever invocation sees the update end. It only enriches a report, so
    /// a failure is not an error.
    pub async fn leave_entry(&self, update: &Update, entry: &Entry) {
        let Some(bucket) = &self.bucket else {
            return;
        };
        let (backup, operation) = (Some(url_of_backup(bucket, update)), Some(update.token.clone()));
        if let Ok(body) = serde_json::to_string(&Entry { backup, operation, ..entry.clone() }) {
            drop(bucket.put(&keys::entry(&update.stack, &update.token), &body).await);
        }
    }

    pub async fn entry(&self, id: &StackId, token: &Token) -> Option<Entry> {
        let key = keys::entry(id, token);
        let body = self.bucket.as_ref()?.get(&key).await.ok()??;
        serde_json::from_slice(&body).ok()
    }
}

fn url_of_backup(bucket: &Bucket, update: &Update) -> String {
    format!("s3://{}/{}/", bucket.name(), keys::backup(&update.stack, &update.token))
}

/// Templates can hold values, so only the user may enter the folder.
fn write_privately(folder: &Path, files: [(&str, &str); 2]) -> io::Result<()> {
    create_private_folder(folder)?;
    files.iter().try_for_each(|(file, text)| fs::write(folder.join(file), text))
}
