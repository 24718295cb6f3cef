//! How a browser is to be set up, and why that may fail.

use std::path::PathBuf;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use url::Url;

/// The longest side of a viewport, in CSS pixels.
const MAX_SIDE: u32 = 16_384;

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
    /// Such as `http://user:password@proxy.example.com:3128` or `socks5://localhost:1080`. By default that of
    /// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, or the system's fixed one; no PAC script is read.
    pub proxy: Option<String>,
    /// A PEM file of certificate authorities to trust beside the system's. It needs the whole browser, as the
    /// headless shell cannot be given one.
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

impl Options {
    /// Checks the values that need no closer reading.
    pub(super) fn check(&self) -> Result<(), Error> {
        let (width, height) = self.viewport;
        if ![width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Err(Error::Invalid(format!(
                "the viewport is {width}x{height}, and each side must be 1 to {MAX_SIDE}"
            )));
        }
        let is_part =
            |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|it| it.is_ascii_alphanumeric());
        if let Some(locale) = self.locale.as_ref().filter(|locale| !locale.split('-').all(is_part)) {
            return Err(Error::Invalid(format!(
                "the locale {locale:?} is not a language tag, such as de or en-GB"
            )));
        }
        if self.attach.is_some() && (self.proxy.is_some() || self.ca_file.is_some()) {
            return Err(Error::Invalid(
                "a browser that is already running cannot be given a proxy or a certificate authority. Set them in \
                 that browser, or run without attaching".into(),
            ));
        }
        Ok(())
    }

    pub(super) fn proxy_url(&self) -> Result<Option<Url>, Error> {
        let Some(proxy) = self.proxy.as_deref().map(str::trim) else { return Ok(None) };
        let url = match proxy.split_once("://") {
            None => Url::parse(&format!("http://{proxy}")).ok(),
            Some(("http", _)) => Url::parse(proxy).ok(),
            // As in a browser, it is the proxy that looks names up.
            Some(("socks5" | "socks5h", rest)) => Url::parse(&format!("socks5h://{rest}")).ok(),
            Some(_) => None,
        };
        // The text is not quoted, because it may hold a password.
        let expected = "the proxy must be like http://HOST:PORT or socks5://HOST:PORT, with USER:PASSWORD@ before \
                        the host if it needs them (percent-encoded)";
        let is_bare = |url: &Url| {
            url.has_host() && matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none()
        };
        url.filter(is_bare).map(Some).ok_or_else(|| Error::Invalid(expected.into()))
    }

    /// The certificates of `ca_file`, in DER.
    pub(super) fn authorities(&self) -> Result<Vec<Vec<u8>>, Error> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let invalid = |reason: String| {
            Error::Invalid(format!("the certificate authority file {} {reason}", path.display()))
        };
        let bytes = std::fs::read(path).map_err(|error| invalid(format!("cannot be read: {error}")))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut authorities = Vec::new();
        for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
            let is_sound = |it: &CertificateDer| rustls::RootCertStore::empty().add(it.clone()).is_ok();
            let damaged = || invalid(format!("is damaged in certificate {}", authorities.len() + 1));
            authorities.push(certificate.ok().filter(is_sound).ok_or_else(damaged)?.to_vec());
        }
        if authorities.is_empty() {
            return Err(invalid("has no \"-----BEGIN CERTIFICATE-----\". Export it as PEM (Base64)".into()));
        }
        Ok(authorities)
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
