//! How a browser is to be set up, and why that may fail.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Which browser to use, and how it presents itself and reaches the network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// A path, or a name on `PATH`. By default the first browser found.
    pub executable: Option<PathBuf>,
    /// Show a window.
    pub headed: bool,
    /// The `http://` or `ws://` debugging address of a running browser, to use with the logins that it has.
    pub attach: Option<String>,
    /// Width and height, in CSS pixels.
    pub viewport: (u32, u32),
    /// A language tag, such as `de-CH`.
    pub locale: Option<String>,
    /// Such as `http://user:password@proxy.example.com:3128` or `socks5://localhost:1080`.
    pub proxy: Option<String>,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            executable: None,
            headed: false,
            attach: None,
            viewport: (1280, 720),
            locale: None,
            proxy: None,
            ca_file: None,
        }
    }
}

/// Why there is no browser to work with.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("no browser was found. Install one with `{}`, or name one in RUTTER_BROWSER", install_command())]
    Missing,
    #[error(
        "there is no browser at {}. Correct RUTTER_BROWSER, or unset it and install one with `{}`",
        .0.display(),
        install_command()
    )]
    NotAt(PathBuf),
    #[error("the browser {} did not start: {reason}", .executable.display())]
    Launch { executable: PathBuf, reason: String },
    #[error(
        "cannot attach to a browser at {address}: {reason}. Start it with --remote-debugging-port=9222 and \
         a --user-data-dir, and attach to http://127.0.0.1:9222"
    )]
    Attach { address: String, reason: String },
    /// An option's value cannot be used.
    #[error("{0}")]
    Invalid(String),
}

fn install_command() -> &'static str {
    let has = |manager: &str| std::path::Path::new("/usr/bin").join(manager).exists();
    match std::env::consts::OS {
        "macos" => "brew install --cask google-chrome",
        "windows" => "winget install Google.Chrome",
        _ if has("dnf") => "sudo dnf install chromium",
        _ if has("pacman") => "sudo pacman -S chromium",
        _ if has("zypper") => "sudo zypper install chromium",
        _ => "sudo apt-get install chromium",
    }
}
