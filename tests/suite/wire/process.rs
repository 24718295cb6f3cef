//! The browser's processes and profile end with the run, however that ends.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use rutter::browser::{Browser, Options};
use rutter::model::{Gesture, Hitch};
use tempfile::TempDir;

use super::rig::{ALLOW, Entry, Rig};
use crate::site::{PATIENCE, Site};

/// A script that starts the real browser, after noting how it was started.
struct Spy(TempDir);

impl Spy {
    fn new() -> Self {
        let browser = which::which("chromium-headless-shell").ok();
        let browser =
            browser.or(chromiumoxide::detection::default_executable(Default::default()).ok()).unwrap();
        Self::running(&format!(
            r#"cd "${{0%/*}}"; echo $$ >pid; env >env; printf '%s\n' "$@" >args; exec {browser:?} "$@""#
        ))
    }

    fn running(script: &str) -> Self {
        let spy = Self(tempfile::tempdir().unwrap());
        std::fs::write(spy.path(), format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(spy.path(), PermissionsExt::from_mode(0o700)).unwrap();
        spy
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("browser")
    }

    fn options(&self) -> Options {
        Options { executable: Some(self.path()), ..Options::default() }
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.read("pid").trim().parse().unwrap()).unwrap()
    }

    fn profile(&self) -> PathBuf {
        self.read("args").lines().find_map(|flag| flag.strip_prefix("--user-data-dir=")).unwrap().into()
    }

    /// How many of the browser's processes live.
    fn processes(&self) -> usize {
        let group = self.read("pid");
        let stats = glob::glob("/proc/[0-9]*/stat").unwrap().flatten().flat_map(std::fs::read_to_string);
        let is_ours = |stat: &String| {
            let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
            fields[0] != "Z" && fields[2] == group.trim()
        };
        stats.filter(is_ours).count()
    }

    async fn await_nothing_left(&self) {
        let start = Instant::now();
        while self.processes() > 0 || self.profile().exists() {
            assert!(
                start.elapsed() < PATIENCE,
                "{} processes or {:?} remain",
                self.processes(),
                self.profile()
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[tokio::test]
async fn closing_leaves_nothing_and_is_no_crash() {
    let spy = Spy::new();
    let rig = Rig::with(spy.options(), ALLOW).await;
    assert!(spy.processes() > 1);
    assert_eq!(spy.profile().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    rig.browser.clone().close().await;
    assert!(!rig.browser.is_alive() && !spy.profile().exists());
    spy.await_nothing_left().await;
    assert_eq!(rig.log.entries(), []);
}

#[tokio::test]
async fn a_killed_browser_fails_what_was_under_way() {
    let (spy, site) =
        (Spy::new(), Site::new().route_async("/", |_| std::future::pending::<()>()).start().await);
    let rig = Rig::with(spy.options(), ALLOW).await;
    let kill = async {
        site.await_hits("/", 1).await;
        kill_process_group(spy.group(), Signal::KILL).unwrap();
    };
    assert_eq!(tokio::join!(rig.perform(Gesture::Goto(site.url.clone())), kill).0, Err(Hitch::Crashed));
    rig.log.first(|entry| (*entry == Entry::BrowserCrashed).then_some(())).await;
    assert!(!rig.browser.is_alive());
    assert_eq!(rig.context.save().await, Err(Hitch::Crashed));
}

#[tokio::test]
async fn a_browser_that_ends_at_once_is_quoted() {
    let spy = Spy::running("echo 'libnss3.so is missing' >&2");
    let error = Browser::start(&spy.options()).await.err().unwrap().to_string();
    assert!(error.contains("libnss3.so is missing"), "{error}");
}

/// This test runs twice: as itself, and in a process of its own as the driver that is killed.
#[tokio::test]
async fn a_killed_driver_leaves_nothing_even_of_a_hung_browser() {
    if let (Some(browser), Ok(url)) = (std::env::var_os("DRIVEN_BROWSER"), std::env::var("DRIVEN_URL")) {
        let mut interrupt =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap();
        let rig =
            Rig::with(Options { executable: Some(Path::new(&browser).into()), ..Options::default() }, ALLOW)
                .await;
        rig.go(&url).await;
        interrupt.recv().await;
        rig.go(&url).await;
        return tokio::time::sleep(PATIENCE).await;
    }
    let (spy, site) = (Spy::new(), Site::new().page("/", "").start().await);
    let mut driver = Command::new(std::env::current_exe().unwrap());
    driver
        .arg("a_killed_driver_leaves_nothing")
        .env("DRIVEN_BROWSER", spy.path())
        .env("DRIVEN_URL", &site.url);
    driver.env("RUTTER_INPUT_PASSWORD", "hunter2").env("OPENAI_API_KEY", "hunter2");
    let mut driver = driver.stdout(Stdio::null()).process_group(0).spawn().unwrap();
    site.await_hits("/", 1).await;
    assert!(!spy.read("env").contains("hunter2"));

    // Ctrl-C goes to the terminal's whole process group.
    kill_process_group(Pid::from_child(&driver), Signal::INT).unwrap();
    site.await_hits("/", 2).await;
    kill_process_group(spy.group(), Signal::STOP).unwrap();
    driver.kill().unwrap();
    driver.wait().unwrap();
    spy.await_nothing_left().await;
}
