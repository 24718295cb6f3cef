//! The browser's command line.

use std::ffi::OsString;
use std::path::Path;

use crate::browser::Options;

const ALWAYS: &[&str] = &[
    // Nothing but what a run asks for: no first tab, no questions, no calls home.
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--metrics-recording-only",
    "--password-store=basic",
    "--use-mock-keychain",
    "--log-level=2",
    // A tab in the background works as fast as the one in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--disable-hang-monitor",
    "--disable-popup-blocking",
    // Input is otherwise dropped until a new document has painted.
    "--allow-pre-commit-input",
    // An error page would otherwise load its address again by itself.
    "--disable-auto-reload",
    // The headless shell otherwise keeps cross-origin frames in their parent's process.
    "--site-per-process",
    // Containers give /dev/shm 64 MB, and tabs crash when it is full.
    "--disable-dev-shm-usage",
    "--force-color-profile=srgb",
];

/// For a browser that nobody looks at.
const HEADLESS: &[&str] = &[
    "--headless",
    "--hide-scrollbars",
    "--mute-audio",
    "--disable-gpu",
    // Pages that heed this show their dialogs and menus at once.
    "--force-prefers-reduced-motion",
];

/// Chromium otherwise paints 4,000 pixels beyond the viewport, for a person who may scroll there.
const PAINT_ONLY_THE_VIEWPORT: &str = "ExpandCompositedCullRect:pixels/0/changed_enough/0";

const FEATURES_OFF: &[&str] = &[
    // These cost memory or time on every navigation.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "RenderDocument",
    "PaintHolding",
    // A script that V8 has compiled for one page would be parsed again for the next, on another thread.
    "ScriptStreaming",
    // The spare process is one context's. With two at work, each navigation would end it and start another.
    "SpareRendererForSitePerProcess",
    // A page that has been left would keep its requests open, unwatched.
    "BackForwardCache",
    // These send requests that no page asked for, or ask for another address than the one given.
    "AutofillServerCommunication",
    "HttpsUpgrades",
    "MediaRouter",
    "OptimizationHints",
    "Prerender2",
    "Translate",
];

pub(super) fn for_options(options: &Options, profile: &Path) -> Vec<OsString> {
    let mut flags: Vec<String> = ALWAYS.iter().map(|flag| flag.to_string()).collect();
    flags.push(format!("--disable-features={}", FEATURES_OFF.join(",")));
    flags.push(format!("--window-size={},{}", options.viewport.0, options.viewport.1));
    let mut features = Vec::new();
    if !options.headed {
        flags.extend(HEADLESS.iter().map(|flag| flag.to_string()));
        features.push(PAINT_ONLY_THE_VIEWPORT);
    }
    // It saves a process, and a hop for each request. On Linux that process has no sandbox to lose.
    if cfg!(target_os = "linux") {
        features.push("NetworkServiceInProcess2");
    }
    flags.push(format!("--enable-features={}", features.join(",")));
    // Chromium refuses to use its sandbox as root.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        flags.push("--no-sandbox".into());
    }
    let mut folder = OsString::from("--user-data-dir=");
    folder.push(profile);
    flags.into_iter().map(OsString::from).chain([folder]).collect()
}
