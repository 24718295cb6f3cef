//! A run's share of the browser: its tabs, and its cookies and storage, which outlive a crash.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::driver::{Desk, Setup};
use super::gate::Call;
use super::render::lock;
use super::work::failed;
use crate::browser::{self, Browser, Context, HttpClient, Notice, Options, Storage, Tab};
use crate::model::{Hitch, TabId};
use crate::store::{Home, RunDir};

/// The stored document's name.
const CHECKPOINT: &str = "storage";

/// A page that hangs must not keep the run from ending.
const LAST_CHECKPOINT: Duration = Duration::from_secs(3);

/// A browser that is started when it is first needed, and again if it has died.
#[derive(Clone, Default)]
pub(super) struct SharedBrowser(Arc<tokio::sync::Mutex<Option<Browser>>>);

pub(super) struct Stage {
    browser: SharedBrowser,
    notify: mpsc::UnboundedSender<Notice>,
    pub http: HttpClient,
    /// Whether any template asks for the page's title, which costs a round trip.
    pub reads_title: bool,
    context: tokio::sync::Mutex<Option<(Browser, Context)>>,
    tabs: Mutex<BTreeMap<TabId, Tab>>,
    /// As of the latest checkpoint.
    storage: Mutex<Storage>,
    /// Held while a checkpoint is taken, so that an older one never replaces a newer.
    saving: tokio::sync::Mutex<()>,
    /// Whether anything has been sent since the latest checkpoint.
    touched: AtomicBool,
}

/// Cookies and storage, with any secret that the site keeps in them masked.
#[derive(Serialize, Deserialize)]
struct Stored {
    nonce: String,
    storage: serde_json::Value,
}

impl SharedBrowser {
    pub async fn get(&self, options: &Options) -> Result<Browser, browser::Error> {
        let mut slot = self.0.lock().await;
        match slot.as_ref().filter(|browser| browser.is_alive()) {
            Some(browser) => Ok(browser.clone()),
            None => Ok(slot.insert(Browser::start(options).await?).clone()),
        }
    }

    pub async fn close(&self) {
        if let Some(browser) = self.0.lock().await.take() {
            browser.close().await;
        }
    }
}

impl Stage {
    pub fn new(
        setup: &Setup,
        home: &Home,
        run: &RunDir,
        browser: SharedBrowser,
        notify: mpsc::UnboundedSender<Notice>,
    ) -> Result<Self, Error> {
        let stored: Option<Stored> = match (run.load(CHECKPOINT)?, setup.login_name()) {
            (None, Some(name)) => home.load_login(&name)?,
            (stored, _) => stored,
        };
        let storage = stored.map(|Stored { nonce, mut storage }| {
            setup.vault.under_nonce(&nonce).reveal_json(&mut storage);
            serde_json::from_value(storage)
                .map_err(|error| Error::Usage(format!("the saved cookies are damaged: {error}")))
        });
        let mentions_title = |source: &str| source.contains("page.title") || source.contains("page[");
        Ok(Self {
            http: HttpClient::new(&setup.settings.browser, notify.clone())?,
            reads_title: setup.chart.flows().iter().any(|flow| mentions_title(&flow.source)),
            storage: Mutex::new(storage.transpose()?.unwrap_or_default()),
            browser,
            notify,
            context: Default::default(),
            tabs: Mutex::default(),
            saving: Default::default(),
            touched: AtomicBool::new(false),
        })
    }

    pub fn tab(&self, id: TabId) -> Option<Tab> {
        lock(&self.tabs).get(&id).cloned()
    }

    pub fn release(&self, id: TabId) -> Option<Tab> {
        lock(&self.tabs).remove(&id)
    }

    pub fn crashed(&self, which: Option<TabId>) {
        if which.is_none() {
            lock(&self.tabs).clear();
        }
    }

    pub fn touch(&self) {
        self.touched.store(true, Ordering::Relaxed);
    }

    pub fn wants_checkpoint(&self) -> bool {
        self.touched.swap(false, Ordering::Relaxed)
    }

    async fn live_context(&self) -> Option<Context> {
        let slot = self.context.lock().await;
        slot.as_ref().filter(|(browser, _)| browser.is_alive()).map(|(_, context)| context.clone())
    }
}

impl Setup {
    /// A login saved for one tenant is never another's.
    fn login_name(&self) -> Option<String> {
        Some(format!("{} at {}", self.manifest.login.as_ref()?, self.manifest.tenant))
    }
}

impl Desk {
    async fn context(&self) -> Result<Context, Hitch> {
        let stage = &self.stage;
        let mut slot = stage.context.lock().await;
        if let Some((_, context)) = slot.as_ref().filter(|(browser, _)| browser.is_alive()) {
            return Ok(context.clone());
        }
        let browser = stage.browser.get(&self.setup.settings.browser).await.map_err(|error| match error {
            // It ran a moment ago, so it has died again, or has been killed while it started.
            browser::Error::Launch { .. } => Hitch::Crashed,
            error => failed(error),
        })?;
        let context = browser.context(stage.notify.clone()).await?;
        let storage = lock(&stage.storage).clone();
        if storage != Storage::default() {
            context.restore(&storage).await?;
        }
        Ok(slot.insert((browser, context)).1.clone())
    }

    pub async fn context_for_http(&self) -> Result<Option<Context>, Hitch> {
        if self.setup.chart.uses_page() { self.context().await.map(Some) } else { Ok(None) }
    }

    pub async fn open_tab(
        &self,
        id: TabId,
        opener: Option<TabId>,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<(), Hitch> {
        let context = self.context().await?;
        if let Some(crashed) = self.stage.release(id) {
            crashed.close().await;
        }
        let tab = match opener {
            None => context.open(id).await?,
            Some(opener) => cancel
                .run_until_cancelled(context.adopt(id, opener, timeout))
                .await
                .ok_or(Hitch::Cancelled)??,
        };
        lock(&self.stage.tabs).insert(id, tab);
        Ok(())
    }

    pub async fn conceal_secrets(&self) {
        if let Some(context) = self.stage.live_context().await {
            context.conceal(self.setup.vault.secrets().values());
        }
    }

    pub async fn checkpoint(&self) {
        let _turn = self.stage.saving.lock().await;
        let Some(context) = self.stage.live_context().await else { return };
        let Ok(storage) = context.save().await else { return self.stage.touch() };
        if *lock(&self.stage.storage) == storage {
            return;
        }
        let mut stored =
            Stored { nonce: self.setup.manifest.nonce.clone(), storage: serde_json::json!(storage) };
        *lock(&self.stage.storage) = storage;
        self.setup.vault.under_nonce(&stored.nonce).mask_json(&mut stored.storage);
        let login = self.setup.login_name().map_or(Ok(()), |name| self.home.save_login(&name, &stored));
        if let Err(error) = self.run.save(CHECKPOINT, &stored).and(login) {
            drop(self.calls.send(Call::Warn(format!("the cookies could not be saved: {error}"))));
        }
    }

    pub async fn leave_stage(&self) {
        drop(tokio::time::timeout(LAST_CHECKPOINT, self.checkpoint()).await);
        lock(&self.stage.tabs).clear();
        if let Some((_, context)) = self.stage.context.lock().await.take() {
            context.close().await;
        }
    }
}
