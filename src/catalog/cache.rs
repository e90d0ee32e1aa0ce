//! The command's own records, in `ACCOUNT/REGION/UUID` under its cache directory.
//!
//! A stack has one file, which a newer revision replaces. A fault here costs only time, so none is
//! reported.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::create_private_folder;
use crate::model::{Record, Revision, StackId};

pub struct Cache {
    root: PathBuf,
    /// The files of the stacks that this process has come across.
    wanted: Mutex<BTreeSet<PathBuf>>,
}

#[derive(Serialize, Deserialize)]
struct Cached {
    revision: Revision,
    record: Record,
}

impl Cache {
    pub fn new(root: PathBuf) -> Self {
        Self { root, wanted: Mutex::default() }
    }

    pub fn record(&self, id: &StackId, revision: &Revision) -> Option<Record> {
        let cached: Cached = serde_json::from_slice(&fs::read(self.want(id)).ok()?).ok()?;
        if cached.revision == *revision && cached.record.vouches_for(id) {
            Some(cached.record)
        } else {
            None
        }
    }

    pub fn store(&self, record: Record, revision: Revision) {
        let file = self.want(&record.stack);
        drop(replace(&file, &Cached { revision, record }));
    }

    /// Drops the records of deleted stacks. It is for when every stack has been asked for.
    pub fn prune(&self) {
        let wanted = self.wanted();
        let folders: BTreeSet<_> = wanted.iter().filter_map(|file| file.parent()).collect();
        for file in folders.into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if !wanted.contains(&file.path()) {
                drop(fs::remove_file(file.path()));
            }
        }
    }

    fn want(&self, id: &StackId) -> PathBuf {
        let file = self.root.join(id.account()).join(id.region()).join(id.uuid());
        self.wanted().insert(file.clone());
        file
    }

    fn wanted(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// By renaming, so that another run never reads half a file.
fn replace(file: &Path, cached: &Cached) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        create_private_folder(folder)?;
    }
    let draft = file.with_extension(std::process::id().to_string());
    fs::write(&draft, serde_json::to_vec(cached)?)?;
    fs::rename(draft, file)
}
