//! The files that a run may read and write: those in the working directory, apart from the home folder.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::Refusal;

/// As many dangling links as are followed in one path.
const MAX_LINKS: u32 = 40;

/// Confines paths to the working directory.
#[derive(Clone, Debug)]
pub struct Paths {
    workdir: PathBuf,
    home: PathBuf,
}

impl Paths {
    /// A relative `home` counts from `workdir`. It need not exist yet.
    pub fn new(workdir: &Path, home: &Path) -> io::Result<Self> {
        let workdir = fs::canonicalize(workdir)?;
        let home = resolve(workdir.clone(), home, &mut 0)?;
        Ok(Self { workdir, home })
    }

    /// Gives the absolute path, free of links, to use in place of `path`. It need not exist yet.
    pub fn admit(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let resolved = resolve(self.workdir.clone(), path, &mut 0)
            .map_err(|cause| Refusal::Unresolved { path: path.into(), cause })?;
        if resolved.starts_with(&self.home) {
            Err(Refusal::InHome { path: path.into(), home: self.home.clone() })
        } else if resolved.starts_with(&self.workdir) {
            Ok(resolved)
        } else {
            Err(Refusal::Outside { path: path.into(), resolved, workdir: self.workdir.clone() })
        }
    }
}

/// Walks `path` from `at` as the system would. `canonicalize` alone gives up on what does not exist, yet
/// writing to a dangling link creates the file that it points to.
fn resolve(mut at: PathBuf, path: &Path, links: &mut u32) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(at.pop()),
            Component::Prefix(_) | Component::RootDir => at.push(component),
            Component::Normal(name) => {
                let next = at.join(name);
                at = match fs::canonicalize(&next) {
                    Ok(real) => real,
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    Err(_) if !next.is_symlink() => next,
                    Err(_) if *links == MAX_LINKS => return Err(io::Error::other("too many symbolic links")),
                    Err(_) => {
                        *links += 1;
                        resolve(at, &fs::read_link(&next)?, links)?
                    }
                };
            }
        }
    }
    Ok(at)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn folder() -> (tempfile::TempDir, PathBuf, Paths) {
        let outer = tempfile::tempdir().unwrap();
        let work = outer.path().canonicalize().unwrap().join("work");
        fs::create_dir_all(work.join("docs")).unwrap();
        for (link, target) in [
            ("up", ".."),
            ("inner", "docs"),
            ("dangling", "../new.txt"),
            ("state", ".rutter"),
            ("circle", "missing/../circle"),
        ] {
            symlink(target, work.join(link)).unwrap();
        }
        let paths = Paths::new(&work, Path::new(".rutter")).unwrap();
        (outer, work, paths)
    }

    #[test]
    fn resolves_paths_that_stay_inside() {
        let (_outer, work, paths) = folder();
        for path in ["docs/new/a", "./inner/new/a", "up/work/docs/new/a", "missing/../docs/new/a"] {
            assert_eq!(paths.admit(Path::new(path)).unwrap(), work.join("docs/new/a"));
        }
        assert!(paths.admit(&work.join(".rutter-notes")).is_ok());
    }

    #[test]
    fn refuses_every_way_out() {
        let (outer, _, paths) = folder();
        for path in ["../a", "up/a", "dangling", "missing/../up/a", "../work2/a", "up/../a"] {
            assert!(matches!(paths.admit(Path::new(path)), Err(Refusal::Outside { .. })), "{path}");
        }
        assert!(matches!(paths.admit(&outer.path().join("a")), Err(Refusal::Outside { .. })));
        assert!(matches!(paths.admit(Path::new("circle")), Err(Refusal::Unresolved { .. })));
    }

    #[test]
    fn refuses_the_home_folder() {
        let (_outer, _, paths) = folder();
        for path in [".rutter", "docs/../.rutter/ledger", "state/runs"] {
            assert!(matches!(paths.admit(Path::new(path)), Err(Refusal::InHome { .. })), "{path}");
        }
    }
}
