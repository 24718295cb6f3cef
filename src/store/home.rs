//! The home folder: its runs and its saved logins.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::run_dir::{JOURNAL, LOCK};
use super::{Error, Result, RunDir, cannot, files};

/// The folder where rutter keeps its state.
#[derive(Clone, Debug)]
pub struct Home {
    path: PathBuf,
}

impl Home {
    /// Creates the folder if it is missing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let home = Self { path: std::path::absolute(path).map_err(cannot("open", path))? };
        files::make_folder(&home.path)?;
        home.keep_out_of_git()?;
        files::make_folder(&home.runs())?;
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes and locks the folder of a new run. Its id is the time in UTC, to the millisecond.
    pub fn create_run(&self) -> Result<RunDir> {
        let mut time = SystemTime::now();
        loop {
            let stamp = humantime::format_rfc3339_millis(time).to_string();
            let id = stamp.replace(['-', ':', 'Z'], "").replace(['T', '.'], "-");
            let path = self.runs().join(&id);
            match files::private_folders().create(&path) {
                Ok(()) => return RunDir::lock(id, path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => time += Duration::from_millis(1),
                Err(error) => return Err(cannot("create the folder", &path)(error)),
            }
        }
    }

    /// Locks an earlier run: the latest, if no id is given.
    pub fn open_run(&self, id: Option<&str>) -> Result<RunDir> {
        let id = self.find_run(id)?;
        let path = self.runs().join(&id);
        RunDir::lock(id, path)
    }

    /// The id of a run that exists, without locking it: the latest, if none is given.
    pub fn find_run(&self, id: Option<&str>) -> Result<String> {
        match id {
            None => self.run_ids()?.pop().ok_or_else(|| Error::NoRuns { home: self.path.clone() }),
            Some(id) if is_run_id(id) && self.runs().join(id).is_dir() => Ok(id.into()),
            Some(id) => Err(Error::NoSuchRun { id: id.into(), home: self.path.clone() }),
        }
    }

    /// Oldest first.
    pub fn run_ids(&self) -> Result<Vec<String>> {
        let runs = self.runs();
        let mut ids = Vec::new();
        for entry in fs::read_dir(&runs).map_err(cannot("list", &runs))? {
            let name = entry.map_err(cannot("list", &runs))?.file_name();
            ids.extend(name.into_string().ok().filter(|name| is_run_id(name)));
        }
        ids.sort();
        Ok(ids)
    }

    /// Whether a live process, this one included, holds the run.
    pub fn is_running(&self, id: &str) -> bool {
        File::open(self.runs().join(id).join(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn journal_path(&self, id: &str) -> PathBuf {
        self.runs().join(id).join(JOURNAL)
    }

    /// Keeps a login for later runs. Any text will do as its name.
    pub fn save_login<T: Serialize>(&self, name: &str, login: &T) -> Result<()> {
        files::save(&self.login_path(name), login)
    }

    pub fn load_login<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        files::load(&self.login_path(name))
    }

    fn login_path(&self, name: &str) -> PathBuf {
        self.path.join("logins").join(files::name_for(name) + ".json")
    }

    fn runs(&self) -> PathBuf {
        self.path.join("runs")
    }

    /// The folder holds cookies, and by default lies in the user's project.
    fn keep_out_of_git(&self) -> Result<()> {
        let ignore = self.path.join(".gitignore");
        if ignore.exists() {
            return Ok(());
        }
        let is_ours = fs::read_dir(&self.path).map_err(cannot("list", &self.path))?.next().is_none();
        let rules = if is_ours {
            "*\n"
        } else {
            "/.gitignore\n/runs/\n/ledger/\n/batches/\n/fleet/\n/learned/\n/logins/\n/pace/\n"
        };
        files::replace(&ignore, rules.as_bytes())
    }
}

fn is_run_id(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_digit() || c == '-')
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::store::{Ledger, Pace};

    pub(in crate::store) fn home() -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path().join(".rutter")).unwrap();
        (folder, home)
    }

    #[test]
    fn runs_sort_by_time_and_are_locked_while_held() {
        let (_folder, home) = home();
        assert!(matches!(home.open_run(None), Err(Error::NoRuns { .. })));
        let runs: Vec<_> = (0..20).map(|_| home.create_run().unwrap()).collect();
        let ids: Vec<_> = runs.iter().map(|run| run.id().to_owned()).collect();
        assert_eq!(home.run_ids().unwrap(), ids);
        assert!(home.is_running(&ids[19]));
        assert!(matches!(home.open_run(None), Err(Error::Running { .. })));

        drop(runs);
        assert!(!home.is_running(&ids[19]));
        assert_eq!(home.open_run(None).unwrap().id(), ids[19]);
        for id in ["1", "..", "../runs", ""] {
            assert!(matches!(home.open_run(Some(id)), Err(Error::NoSuchRun { .. })), "{id}");
        }
    }

    #[test]
    fn any_name_keeps_its_own_login() {
        let (_folder, home) = home();
        let names = ["../up", "../UP", "", &"long".repeat(200)];
        for name in names {
            assert_eq!(home.load_login::<String>(name).unwrap(), None);
            home.save_login(name, &name).unwrap();
        }
        for name in names {
            assert_eq!(home.load_login::<String>(name).unwrap().unwrap(), name);
        }
        assert_eq!(fs::read_dir(home.path().join("logins")).unwrap().count(), names.len());
    }

    #[test]
    fn a_newer_document_is_refused() {
        let (_folder, home) = home();
        let run = home.create_run().unwrap();
        run.write("inputs.json", br#"{"v": 2, "data": {}}"#).unwrap();
        assert!(matches!(run.load::<u8>("inputs"), Err(Error::Newer { found: 2, .. })));
    }

    #[test]
    fn git_ignores_the_home_but_not_the_users_own_files() {
        let (folder, home) = home();
        assert_eq!(fs::read_to_string(home.path().join(".gitignore")).unwrap(), "*\n");
        Home::open(folder.path()).unwrap();
        let rules = fs::read_to_string(folder.path().join(".gitignore")).unwrap();
        assert!(!rules.contains('*'));
        let folders =
            include_str!("mod.rs").lines().filter_map(|line| line.strip_prefix("//! ")?.split_once('/'));
        assert!(
            folders.clone().count() >= 7
                && folders.clone().all(|(name, _)| rules.contains(&format!("/{name}/\n")))
        );
    }

    #[cfg(unix)]
    #[test]
    fn everything_is_private() {
        use std::os::unix::fs::PermissionsExt;

        let (_folder, home) = home();
        let run = home.create_run().unwrap();
        run.write("film/1.png", b"").unwrap();
        home.save_login("site", &1).unwrap();
        let _open =
            (run.journal().unwrap(), Ledger::open(&home).unwrap(), Pace::open(&home, "site").unwrap());
        let paths: Vec<_> =
            glob::glob(&format!("{}/**/*", home.path().display())).unwrap().flatten().collect();
        assert!(paths.len() > 10);
        for path in paths.iter().map(PathBuf::as_path).chain([home.path()]) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    }
}
