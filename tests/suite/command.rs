//! Runs the `rutter` command as a user would, in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::site::{PATIENCE, Site};

/// A working directory with a workflow in `flow.ron`.
pub struct Project {
    dir: TempDir,
    program: PathBuf,
    site: String,
    env: Vec<(String, String)>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What `--json` printed.
    pub result: Value,
}

impl Project {
    pub fn empty(site: &str) -> Self {
        let program = env!("CARGO_BIN_EXE_rutter").into();
        Self { dir: tempfile::tempdir().unwrap(), program, site: site.into(), env: Vec::new() }
    }

    /// A workflow with these states, and the input `site`.
    pub fn new(site: &Site, states: &str) -> Self {
        Self::with(site, "", "", states)
    }

    /// `inputs` and `fields` are added to those of the workflow.
    pub fn with(site: &Site, inputs: &str, fields: &str, states: &str) -> Self {
        let timeout = if fields.contains("timeout:") { "" } else { r#"timeout: "20s","# };
        let head = format!(r#"name: "test", {timeout} inputs: {{ "site": Url, {inputs} }}, {fields}"#);
        Self::empty(&site.url).file("flow.ron", &format!("Workflow({head}\nstates: [{states}])"))
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        std::fs::write(self.path(name), text).unwrap();
        self
    }

    /// Another program in the place of `rutter`.
    pub fn program(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The arguments are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Child {
        let is_foreign = |name: &str| {
            name.starts_with("OPENAI_") || name.starts_with("RUTTER_") && name != "RUTTER_BROWSER"
        };
        Command::new(&self.program)
            .args(arguments.split_whitespace())
            .current_dir(self.dir.path())
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| !is_foreign(name)).chain(self.env.clone()))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.spawn(&format!("run flow.ron --json -i site={} {arguments}", self.site))
    }

    pub async fn command(&self, arguments: &str) -> Ran {
        Ran::of(self.spawn(arguments)).await
    }

    pub async fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.start(arguments)).await
    }

    pub async fn resume(&self, arguments: &str) -> Ran {
        self.command(&format!("resume --json {arguments}")).await
    }

    /// The journal of a run that has printed its result.
    pub fn journal(&self, ran: &Ran) -> PathBuf {
        self.path(".rutter/runs").join(ran.result["run"].as_str().unwrap()).join("journal.jsonl")
    }

    /// The files in which a text occurs.
    pub fn files_with(&self, text: &str) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match std::fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.into()],
            }
        }
        // A run that is going on replaces its files.
        let holds =
            |file: &PathBuf| std::fs::read(file).is_ok_and(|it| String::from_utf8_lossy(&it).contains(text));
        walk(self.dir.path()).into_iter().filter(holds).collect()
    }

    /// Waits until a run that is going on has stored a text.
    pub async fn await_stored(&self, text: &str) {
        let stored = async {
            while self.files_with(text).is_empty() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(PATIENCE, stored).await.unwrap_or_else(|_| panic!("{text} is never stored"));
    }
}

impl Ran {
    pub async fn of(child: Child) -> Self {
        let output =
            tokio::time::timeout(6 * PATIENCE, child.wait_with_output()).await.expect("it hangs").unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code(),
            result: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    fn ended(self, code: i32, status: Option<&str>, words: &str) -> Self {
        let said = self.result["message"].as_str().unwrap_or(&self.stderr);
        assert_eq!(
            (self.code, self.result["status"].as_str()),
            (Some(code), status),
            "{}{}",
            self.stderr,
            self.stdout
        );
        assert!(said.contains(words), "expected {words:?} in: {said}");
        self
    }

    #[track_caller]
    pub fn done(self) -> Self {
        self.ended(0, Some("done"), "")
    }

    #[track_caller]
    pub fn failed(self, words: &str) -> Self {
        self.ended(1, Some("failed"), words)
    }

    #[track_caller]
    pub fn invalid(self, words: &str) -> Self {
        self.ended(2, None, words)
    }

    #[track_caller]
    pub fn paused(self, words: &str) -> Self {
        self.ended(3, Some("paused"), words)
    }
}

#[cfg(unix)]
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    // It may have ended by itself.
    _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

/// The processes that one has started, and theirs.
#[cfg(target_os = "linux")]
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}
