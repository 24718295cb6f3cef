//! What `inspect` and `record` have in common: an address, and a browser to open it in.

use miette::IntoDiagnostic;
use url::Url;

use crate::browser::Options;
use crate::recorder::{Error, Window};

pub(super) fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an address that starts with http:// or https://")
}

pub(super) fn with_window<T>(
    options: &Options,
    work: impl AsyncFnOnce(&mut Window) -> Result<T, Error>,
) -> miette::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
    runtime.block_on(async {
        let mut window = Window::open(options).await?;
        let result = work(&mut window).await;
        window.close().await;
        Ok(result?)
    })
}
