//! A run's share of the browser: its tabs, and its cookies and storage, which outlive a crash.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::crew::{Booth, Crew};
use super::driver::{Desk, Setup};
use super::gate::Call;
use super::logins::Holding;
use super::sharing::Parting;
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
    pub crew: Option<Arc<Crew>>,
    /// What an earlier run has left for this one, as long as it is not in use.
    booth: Mutex<Option<Booth>>,
    /// The blank tab that came with it.
    blank: Mutex<Option<Tab>>,
    served: u32,
    pub holding: Mutex<Holding>,
    notify: mpsc::UnboundedSender<Notice>,
    pub http: HttpClient,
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
        crew: Option<Arc<Crew>>,
    ) -> Result<(Self, mpsc::UnboundedReceiver<Notice>), Error> {
        let stored: Option<Stored> = match (run.load(CHECKPOINT)?, setup.login_name()) {
            (None, Some(name)) => home.load_login(&name)?,
            (stored, _) => stored,
        };
        let storage = stored.map(|Stored { nonce, mut storage }| {
            setup.vault.under_nonce(&nonce).reveal_json(&mut storage);
            serde_json::from_value(storage)
                .map_err(|error| Error::Usage(format!("the saved cookies are damaged: {error}")))
        });
        let (storage, holding) = match storage.transpose()? {
            Some(storage) => (storage, Holding::default()),
            None => crew.as_ref().and_then(|crew| crew.keyring.opening(setup)).unwrap_or_default(),
        };
        let (booth, notify, notices) = match crew.as_ref().and_then(|crew| crew.take(&setup.account())) {
            Some((booth, notices)) => {
                let notify = booth.notify.clone();
                (Some(booth), notify, notices)
            }
            None => {
                let (notify, notices) = mpsc::unbounded_channel();
                (None, notify, notices)
            }
        };
        let http = HttpClient::new(&setup.settings.browser, notify.clone())?;
        http.restore(&storage);
        let stage = Self {
            http,
            crew,
            served: booth.as_ref().map_or(0, |booth| booth.served),
            booth: booth.into(),
            blank: Mutex::default(),
            holding: holding.into(),
            storage: storage.into(),
            browser,
            notify,
            context: Default::default(),
            tabs: Mutex::default(),
            saving: Default::default(),
            touched: AtomicBool::new(false),
        };
        Ok((stage, notices))
    }

    pub fn tab(&self, id: TabId) -> Option<Tab> {
        self.tabs.lock().get(&id).cloned()
    }

    pub fn release(&self, id: TabId) -> Option<Tab> {
        self.tabs.lock().remove(&id)
    }

    pub fn crashed(&self, which: Option<TabId>) {
        if which.is_none() {
            self.tabs.lock().clear();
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
    fn account(&self) -> String {
        format!(
            "{} at {}",
            super::account(&self.chart, &self.vault.reveal(&self.inputs)),
            self.manifest.tenant
        )
    }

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
        let booth = stage.booth.lock().take().filter(|booth| booth.browser.is_alive());
        *stage.blank.lock() = booth.as_ref().and_then(|booth| booth.tab.clone());
        let context = match booth {
            Some(booth) => booth.context,
            None => browser.context(stage.notify.clone()).await?,
        };
        let store = Arc::downgrade(&self.store);
        context.fence(move || store.upgrade().is_some_and(|store| store.is_ours()));
        let storage = stage.storage.lock().clone();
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
        let blank = self.stage.blank.lock().take_if(|_| id == TabId(0));
        let tab = match (blank, opener) {
            (Some(tab), _) => tab,
            (None, None) => context.open(id).await?,
            (None, Some(opener)) => cancel
                .run_until_cancelled(context.adopt(id, opener, timeout))
                .await
                .ok_or(Hitch::Cancelled)??,
        };
        self.stage.tabs.lock().insert(id, tab);
        Ok(())
    }

    pub async fn conceal_secrets(&self) {
        if let Some(context) = self.stage.live_context().await {
            context.conceal(self.setup.vault.secrets().values());
        }
    }

    /// The run's cookies and storage. `None` if they are in a browser that it does not have at present.
    pub async fn storage_now(&self) -> Result<Option<Storage>, Hitch> {
        match self.stage.live_context().await {
            Some(context) => context.save().await.map(Some),
            None => Ok((!self.setup.chart.uses_page()).then(|| self.stage.http.save())),
        }
    }

    pub async fn add_storage(&self, storage: &Storage) -> Result<(), Hitch> {
        match self.context_for_http().await? {
            Some(context) => context.add(storage).await?,
            None => self.stage.http.restore(storage),
        }
        self.stage.touch();
        Ok(())
    }

    pub async fn checkpoint(&self) {
        let _turn = self.stage.saving.lock().await;
        let Ok(storage) = self.storage_now().await else { return self.stage.touch() };
        storage.into_iter().for_each(|storage| self.save_storage(storage));
    }

    fn save_storage(&self, storage: Storage) {
        if *self.stage.storage.lock() == storage {
            return;
        }
        let mut stored =
            Stored { nonce: self.setup.manifest.nonce.clone(), storage: serde_json::json!(storage) };
        *self.stage.storage.lock() = storage;
        self.setup.vault.under_nonce(&stored.nonce).mask_json(&mut stored.storage);
        let login = self.setup.login_name().map_or(Ok(()), |name| self.home.save_login(&name, &stored));
        if let Err(error) = self.run.save(CHECKPOINT, &stored).and(login) {
            drop(self.calls.send(Call::Warn(format!("the cookies could not be saved: {error}"))));
        }
    }

    /// Only what a run that is done leaves behind is used again. Any other may have left it in any state.
    pub async fn leave_stage(
        &self,
        mut notices: mpsc::UnboundedReceiver<Notice>,
        is_done: bool,
        parting: Parting,
    ) {
        let stage = &self.stage;
        stage.holding.lock().end_turn();
        // Dropping a notice refuses its request.
        let refuse = async { while notices.recv().await.is_some() {} };
        tokio::select! {
            _ = tokio::time::timeout(LAST_CHECKPOINT, self.checkpoint()) => {}
            () = refuse => {}
        }
        match parting {
            Parting::Kept => stage.holding.lock().keep_logins(),
            Parting::GivenUp if self.setup.manifest.login.is_none() => {
                let own = stage.holding.lock().without_logins(stage.storage.lock().clone());
                self.save_storage(own);
            }
            _ => {}
        }
        let tab = std::mem::take(&mut *stage.tabs.lock()).remove(&TabId(0)).or(stage.blank.lock().take());
        let used = stage.context.lock().await.take().map(|(browser, context)| {
            let (account, notify) = (self.setup.account(), stage.notify.clone());
            Booth { account, browser, context, tab, notify, served: stage.served + 1 }
        });
        let Some(booth) = used.or(stage.booth.lock().take()) else { return };
        match stage.crew.as_ref().filter(|_| is_done) {
            Some(crew) => crew.give_back(booth, notices).await,
            None => {
                drop(notices);
                booth.context.close().await;
            }
        }
    }
}
