//! Uploads and downloads.

use std::path::Path;
use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::SetInterceptFileChooserDialogParams;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::Job;
use super::aim::{Intent, Way};
use crate::browser::Context;
use crate::browser::tab::{Download, State};
use crate::model::{Hitch, Locator};

const MAX_DOWNLOAD: u64 = 2 << 30;
/// How long a download may keep coming, unless the state's timeout is longer.
const DOWNLOAD_TIME: Duration = Duration::from_secs(3600);

impl Job<'_> {
    pub(super) async fn upload(&mut self, locator: &Locator, path: &Path) -> Result<(), Hitch> {
        let file = std::path::absolute(path).map_err(|error| cannot("upload", path, error))?;
        // The browser takes any path, and would send an empty file for one that it cannot read.
        let opened = tokio::fs::File::open(&file).await.map_err(|error| cannot("upload", path, error))?;
        if !opened.metadata().await.is_ok_and(|metadata| metadata.is_file()) {
            return Err(cannot("upload", path, "it is not a file"));
        }
        self.intercept_choosers(true);
        let chosen = self.choose_file(locator, &file).await;
        self.intercept_choosers(false);
        chosen
    }

    fn intercept_choosers(&self, on: bool) {
        for session in &self.core.state().sessions {
            session.post(SetInterceptFileChooserDialogParams::new(on));
        }
    }

    async fn choose_file(&mut self, locator: &Locator, file: &Path) -> Result<(), Hitch> {
        let mut quest = self.quest(locator, Intent::Upload);
        let (document, session, mut input) = loop {
            let target = self.acquire(&mut quest).await?;
            let session = target.document.session.clone();
            if target.way == Way::Files {
                let object = target.document.object(&target.element).await?;
                if self.admit(&mut quest, &target).await? {
                    break (target.document, session, json!({ "objectId": object }));
                }
            } else if self.click_once(&mut quest, &target, None).await?.is_some() {
                let core = self.core;
                let opened = |limit| core.until(limit, |state| state.effects.chooser.take());
                let mut chooser = opened(self.read_back_time()).await?;
                if chooser.is_none() {
                    let files = json!({ "items": [], "files": [file], "dragOperationsMask": 1 });
                    if self.drop_on(&target, &files).await? {
                        return self.settle(&target.document, None).await.map(drop);
                    }
                    chooser = opened(self.order.timeout - self.read_back_time()).await?;
                }
                let why = "the click opened no file chooser, and no file can be dropped there";
                let (session, node) = chooser.ok_or_else(|| Hitch::TimedOut(self.core.with_address(why)))?;
                break (target.document, session, json!({ "backendNodeId": node }));
            }
        };
        input["files"] = json!([file]);
        session.call::<IgnoredAny>("DOM.setFileInputFiles", input).await?;
        self.settle(&document, None).await.map(drop)
    }

    pub(super) async fn download(&mut self, locator: &Locator, path: &Path) -> Result<(), Hitch> {
        let context = &self.tab.context;
        let _turn = self.cancellable(async { Ok(context.tabs().downloading.lock().await) }).await?;
        let failed = |error| cannot("download to", path, error);
        let file = std::path::absolute(path).map_err(failed)?;
        let parent = file.parent().unwrap_or(&file).to_owned();
        tokio::fs::create_dir_all(&parent).await.map_err(failed)?;
        // Not among the user's files: the browser may make this folder again after a download is called off.
        let folder = context.browser().scratch_folder().map_err(failed)?;

        let allow = context.download_behavior("allowAndName", Some(folder.path()));
        context.root().call::<IgnoredAny>("Browser.setDownloadBehavior", allow).await?;
        let fetched = self.fetch_file(locator).await;
        context.refuse_downloads();
        let download = fetched?;

        let arrived = folder.path().join(&download.guid);
        if is_unwanted_page(&arrived, &download.suggested_name, &file).await.map_err(failed)? {
            return Err(cannot(
                "download to",
                path,
                "a web page or an error came in place of the file. Has the login ended?",
            ));
        }
        // From beside its destination, the whole file takes its place in one step.
        let copy = tempfile::NamedTempFile::with_prefix_in(".download-", parent).map_err(failed)?;
        tokio::fs::copy(&arrived, &copy).await.map_err(failed)?;
        copy.persist(&file).map(drop).map_err(|error| failed(error.error))
    }

    async fn fetch_file(&mut self, locator: &Locator) -> Result<Download, Hitch> {
        let (core, timeout) = (self.core, self.order.timeout);
        let moves = core.state().moves;
        let old_popup = core.state().popup.as_ref().map(|popup| popup.top.clone());
        self.click(locator, Intent::Click).await?;
        let shown = |state: &State, top: &str| state.ready_document(top).filter(|_| !state.by_post).map(Err);
        let began = core.until(timeout, |state| match (state.effects.download.clone(), &state.popup) {
            (Some(download), _) => Some(Ok(download)),
            (None, Some(popup)) if Some(&popup.top) != old_popup.as_ref() => Some(popup.state())
                .filter(|state| state.moves > 0)
                .and_then(|state| shown(&state, &popup.top)),
            _ => shown(state, &core.top).filter(|_| state.moves > moves),
        });
        let mut download = match began.await? {
            Some(Ok(download)) => Some(download),
            // The browser shows some kinds of file itself, and some pages start their download a moment later.
            Some(Err(document)) => {
                document.post("saveIfFile", ());
                core.until(timeout, |state| state.effects.download.clone()).await?
            }
            None => None,
        };
        if download.is_none() {
            let moved = core.state().moves > moves;
            let why =
                if moved { "a web page came in place of the file" } else { "the click started no download" };
            return Err(Hitch::TimedOut(core.with_address(why)));
        }
        let began = Instant::now();
        while let Some(Download { received, announced, complete: None, .. }) = download {
            if received.max(announced) > MAX_DOWNLOAD {
                return Err(Hitch::Failed(format!(
                    "the download is over the limit of {} GiB",
                    MAX_DOWNLOAD >> 30
                )));
            }
            if began.elapsed() > DOWNLOAD_TIME.max(timeout) {
                let why =
                    "the download has taken more than an hour. Give the state a timeout that is long enough";
                return Err(Hitch::Failed(why.into()));
            }
            let further = |it: &Download| it.received > received || it.complete.is_some();
            download = core.until(timeout, |state| state.effects.download.clone().filter(further)).await?;
        }
        match download {
            Some(download) if download.complete == Some(true) => Ok(download),
            Some(_) => Err(Hitch::Failed("the download broke off, or the site refused it".into())),
            None => Err(Hitch::TimedOut("the download stalled".into())),
        }
    }
}

impl Context {
    /// Without this, a page could fill the user's own download folder.
    pub(in crate::browser) fn refuse_downloads(&self) {
        let behavior = if self.options().attach.is_some() { "default" } else { "deny" };
        self.root().tell("Browser.setDownloadBehavior", self.download_behavior(behavior, None));
        // That is only for those to come. One that is under way would go on, into a file that nobody sees.
        for guid in self.tabs().downloads.lock().drain() {
            self.root().tell("Browser.cancelDownload", self.in_context(json!({ "guid": guid })));
        }
    }

    fn in_context(&self, mut params: Value) -> Value {
        if let Some(id) = self.id() {
            params["browserContextId"] = json!(id);
        }
        params
    }

    fn download_behavior(&self, behavior: &str, folder: Option<&Path>) -> Value {
        let mut params = self.in_context(json!({ "behavior": behavior, "eventsEnabled": folder.is_some() }));
        if let Some(folder) = folder {
            params["downloadPath"] = json!(folder.to_string_lossy());
        }
        params
    }
}

/// Whether a download is a web page, such as a login form, though none was asked for.
async fn is_unwanted_page(arrived: &Path, suggested_name: &str, wanted: &Path) -> std::io::Result<bool> {
    let extension = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (wanted, suggested) = (extension(wanted), extension(Path::new(suggested_name)));
    let is_html = |extension: &str| matches!(extension, "html" | "htm" | "xhtml");
    let mut start = Vec::new();
    tokio::fs::File::open(arrived).await?.take(4096).read_to_end(&mut start).await?;
    let start = String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').trim_start().to_lowercase();
    let is_page =
        ["<!doctype html", "<html", "<head>", "<body", "<form"].iter().any(|tag| start.contains(tag))
            && !(start.starts_with("<?xml") || start.starts_with("<svg"));
    // No file of these kinds starts like markup or JSON.
    let is_foreign =
        matches!(wanted.as_str(), "pdf" | "csv" | "zip" | "xlsx" | "docx" | "png" | "jpg" | "jpeg");
    let looks_like_page =
        start.starts_with('<') && (is_page || is_foreign) || is_foreign && start.starts_with("{\"");
    // Many portals export a table as HTML under the name of an office file.
    let is_export =
        matches!(wanted.as_str(), "xls" | "doc") && wanted == suggested && start.contains("<table");
    Ok(!is_html(&wanted) && !is_export && (looks_like_page || is_html(&suggested)))
}

pub(super) fn cannot(verb: &str, path: &Path, reason: impl std::fmt::Display) -> Hitch {
    Hitch::Failed(format!("cannot {verb} {}: {reason}", path.display()))
}
