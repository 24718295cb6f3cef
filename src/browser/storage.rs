//! Saves and restores what keeps a run logged in: cookies, local storage and session storage.
//!
//! Web storage can be read only while a document of its origin is open. So each change is mirrored here as it
//! happens, and saving costs one round trip, for the cookies. Restored items are put in place by a script, just
//! before their origin's first document runs. IndexedDB is not kept, nor the storage of third-party frames.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, AddScriptToEvaluateOnNewDocumentReturns,
    RemoveScriptToEvaluateOnNewDocumentParams,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Context;
use super::cookies::Cookie;
use super::network::Traffic;
use super::session::{Event, Reply, Session};
use crate::model::{Hitch, TabId};

const SEED: &str = include_str!("seed.js");

/// The most bytes of web storage. Chromium limits each origin's, but not the number of origins.
const MAX_ITEMS: usize = 64 << 20;

/// A context's cookies and web storage. It holds logins: keep it as private as a password.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    cookies: Vec<Cookie>,
    local: Origins,
    /// By the number of the tab.
    session: BTreeMap<String, Origins>,
}

/// Items, by origin.
type Origins = BTreeMap<String, BTreeMap<String, String>>;

impl Context {
    /// Empty for an attached browser: it keeps its logins itself, and they are not a run's to copy.
    pub async fn save(&self) -> Result<Storage, Hitch> {
        if self.id().is_none() {
            return Ok(Storage::default());
        }
        let cookies = self.cookies().await?;
        let web = self.traffic().storage.lock();
        Ok(Storage { cookies, local: web.local.items.clone(), session: web.session_items() })
    }

    /// Puts saved data into a context that has loaded no page yet. An attached browser is left as it is.
    pub async fn restore(&self, storage: &Storage) -> Result<(), Hitch> {
        if self.id().is_none() {
            return Ok(());
        }
        self.traffic().storage.lock().restore(storage);
        self.set_cookies(&storage.cookies).await
    }
}

impl Storage {
    pub(super) fn of_cookies(cookies: Vec<Cookie>) -> Self {
        Self { cookies, ..Self::default() }
    }

    pub(super) fn cookies(&self) -> &[Cookie] {
        &self.cookies
    }

    pub(super) fn has_items(&self) -> bool {
        !self.local.is_empty() || !self.session.is_empty()
    }

    /// Where both have the same cookie or item, the other's counts.
    pub(super) fn with(mut self, other: &Self) -> Self {
        let add = |own: &mut Origins, other: &Origins| {
            other
                .iter()
                .for_each(|(origin, items)| own.entry(origin.clone()).or_default().extend(items.clone()));
        };
        super::cookies::merge(&mut self.cookies, other.cookies.clone());
        add(&mut self.local, &other.local);
        other
            .session
            .iter()
            .for_each(|(tab, origins)| add(self.session.entry(tab.clone()).or_default(), origins));
        self
    }

    /// Leaves out the cookies and items that the other has too, with the same values.
    pub(crate) fn without(mut self, other: &Self) -> Self {
        let keeps_any = |own: &mut Origins, other: Option<&Origins>| {
            own.retain(|origin, items| {
                items.retain(|key, value| other.and_then(|it| it.get(origin)?.get(key)) != Some(value));
                !items.is_empty()
            });
            !own.is_empty()
        };
        self.cookies.retain(|cookie| !other.cookies.contains(cookie));
        keeps_any(&mut self.local, Some(&other.local));
        self.session.retain(|tab, origins| keeps_any(origins, other.session.get(tab)));
        self
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Storage({} cookies, local storage of {:?})", self.cookies.len(), self.local.keys())
    }
}

/// The mirror of one context's web storage.
#[derive(Default)]
pub(super) struct WebStorage {
    local: Area,
    /// By target id.
    tabs: HashMap<String, TabStorage>,
    /// Restored session storage whose tab has not been opened yet, by the number of the tab.
    unclaimed: BTreeMap<String, Origins>,
    /// The bytes of the changes since all was last measured.
    unmeasured: usize,
    /// The origins whose documents have been open.
    visited: BTreeSet<String>,
}

#[derive(Default)]
struct TabStorage {
    /// `None` for a pop-up that has not been adopted.
    name: Option<TabId>,
    area: Area,
    /// The tab's own first.
    sessions: Vec<Session>,
}

/// Local storage, or one tab's session storage.
#[derive(Default)]
struct Area {
    items: Origins,
    /// Restored origins that no tab has opened yet, with the scripts that wait for them.
    unseeded: BTreeMap<String, Vec<(Session, Reply<AddScriptToEvaluateOnNewDocumentReturns>)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    storage_id: AreaId,
    key: Option<String>,
    new_value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AreaId {
    storage_key: String,
    is_local_storage: bool,
}

/// Takes an event of the tab whose target id is `top_frame`.
pub(super) fn observe(traffic: &Traffic, top_frame: &str, event: &Event) -> Option<()> {
    let web = || traffic.storage.lock();
    match event.method {
        "Page.frameNavigated" => {
            let frame = &event.decode::<serde_json::Value>()?["frame"];
            let origin = frame["securityOrigin"].as_str().filter(|origin| origin.starts_with("http"))?;
            web().visited.insert(origin.into());
            if frame["id"] == top_frame {
                web().opened(top_frame, origin);
            }
        }
        "Target.detachedFromTarget" => {
            web().detached(top_frame, event.decode::<serde_json::Value>()?["sessionId"].as_str()?);
        }
        "Inspector.targetCrashed" => web().crashed(top_frame, event.session.id()),
        method if method.starts_with("DOMStorage.") => web().change(top_frame, event.decode()?)?,
        _ => {}
    }
    Some(())
}

impl WebStorage {
    /// Begins to mirror what a session's documents store.
    pub fn follow(&mut self, session: &Session, top_frame: &str) {
        session.tell("DOMStorage.enable", json!({}));
        let tab = self.tabs.entry(top_frame.into()).or_default();
        self.local.seed("localStorage", session);
        tab.area.seed("sessionStorage", session);
        tab.sessions.push(session.clone());
    }

    /// Takes the size of a change. The whole is measured only now and then.
    pub fn check_size(&mut self, change: usize) -> Result<(), String> {
        self.unmeasured += change;
        if self.unmeasured < MAX_ITEMS / 16 {
            return Ok(());
        }
        self.unmeasured = 0;
        let areas = self.tabs.values().map(|tab| &tab.area).chain([&self.local]);
        let items = areas.flat_map(|area| area.items.values().flatten());
        if items.map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ITEMS {
            return Err(format!("the pages' web storage is over the limit of {} MiB", MAX_ITEMS >> 20));
        }
        Ok(())
    }

    pub fn name_tab(&mut self, top_frame: &str, name: TabId) {
        if let Some(tab) = self.tabs.get_mut(top_frame) {
            tab.name = Some(name);
            tab.claim(&mut self.unclaimed);
        }
    }

    pub fn visited(&self) -> BTreeSet<String> {
        self.visited.clone()
    }

    /// The origins that have session storage in a tab.
    pub fn session_origins(&self, top_frame: &str) -> Vec<String> {
        self.tabs.get(top_frame).into_iter().flat_map(|tab| tab.area.items.keys().cloned()).collect()
    }

    /// All local storage has been cleared. Gives whether the tab has no session storage either.
    pub fn forget(&mut self, top_frame: &str) -> bool {
        (self.local, self.unclaimed, self.visited) = Default::default();
        self.session_origins(top_frame).is_empty()
    }

    fn restore(&mut self, storage: &Storage) {
        self.local = Area::restored(storage.local.clone());
        self.unclaimed = storage.session.clone();
        for tab in self.tabs.values_mut() {
            tab.claim(&mut self.unclaimed);
            tab.sessions.iter().for_each(|session| self.local.seed("localStorage", session));
        }
    }

    fn session_items(&self) -> BTreeMap<String, Origins> {
        let open = self.tabs.values().filter(|tab| !tab.area.items.is_empty());
        let open = open.filter_map(|tab| Some((tab.name?.0.to_string(), tab.area.items.clone())));
        self.unclaimed.clone().into_iter().chain(open).collect()
    }

    fn change(&mut self, top_frame: &str, change: Change) -> Option<()> {
        // The key of a third-party frame's storage goes on after the slash, with the site that embeds it.
        let origin = change.storage_id.storage_key.strip_suffix('/')?;
        let area = if change.storage_id.is_local_storage {
            &mut self.local
        } else {
            &mut self.tabs.get_mut(top_frame)?.area
        };
        let items = area.items.entry(origin.into()).or_default();
        // A value that was not well-formed has come altered. The page is better off without it.
        match (change.key, change.new_value.filter(|value| !value.contains(char::REPLACEMENT_CHARACTER))) {
            (Some(key), Some(value)) => drop(items.insert(key, value)),
            (Some(key), None) => drop(items.remove(&key)),
            (None, _) => items.clear(),
        }
        if items.is_empty() {
            area.items.remove(origin);
        }
        Some(())
    }

    fn opened(&mut self, top_frame: &str, origin: &str) {
        self.local.stop_seeding(origin);
        if let Some(tab) = self.tabs.get_mut(top_frame) {
            tab.area.stop_seeding(origin);
        }
    }

    /// The tab that replaces a crashed one has its name, and gets its items.
    fn crashed(&mut self, top_frame: &str, session: &str) {
        if let Some(tab) = self.tabs.get_mut(top_frame).filter(|tab| tab.is_own(session))
            && let Some(name) = tab.name.take()
        {
            self.unclaimed.insert(name.0.to_string(), std::mem::take(&mut tab.area.items));
        }
    }

    fn detached(&mut self, top_frame: &str, session: &str) {
        let Some(tab) = self.tabs.get_mut(top_frame) else { return };
        if tab.is_own(session) {
            self.tabs.remove(top_frame);
        } else {
            tab.sessions.retain(|other| other.id() != session);
        }
        self.local.unseeded.values_mut().for_each(|scripts| scripts.retain(|(it, _)| it.id() != session));
    }
}

impl TabStorage {
    fn is_own(&self, session: &str) -> bool {
        self.sessions.first().is_some_and(|own| own.id() == session)
    }

    fn claim(&mut self, unclaimed: &mut BTreeMap<String, Origins>) {
        if let Some(items) = self.name.and_then(|name| unclaimed.remove(&name.0.to_string())) {
            self.area = Area::restored(items);
            self.sessions.iter().for_each(|session| self.area.seed("sessionStorage", session));
        }
    }
}

impl Area {
    fn restored(items: Origins) -> Self {
        Self { unseeded: items.keys().map(|origin| (origin.clone(), Vec::new())).collect(), items }
    }

    fn seed(&mut self, kind: &str, session: &Session) {
        for (origin, scripts) in &mut self.unseeded {
            let items = Vec::from_iter(self.items.get(origin).into_iter().flatten());
            let source =
                format!("{{ {}\nseed(...{}); }}", SEED.replace("export ", ""), json!([origin, kind, items]));
            let mut script = AddScriptToEvaluateOnNewDocumentParams::new(source);
            script.world_name = Some("rutter-seed".into());
            scripts.push((session.clone(), session.send(script)));
        }
    }

    /// Otherwise a later document would get back what the page has removed, as on logging out.
    fn stop_seeding(&mut self, origin: &str) {
        for (session, script) in self.unseeded.remove(origin).unwrap_or_default() {
            // A tab that has been closed, or a process that is ending, needs no clearing up.
            let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
            runtime.spawn(async move {
                if let Ok(script) = script.await {
                    session.post(RemoveScriptToEvaluateOnNewDocumentParams::new(script.identifier));
                }
            });
        }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        self.unseeded.keys().cloned().collect::<Vec<_>>().iter().for_each(|origin| self.stop_seeding(origin));
    }
}

#[test]
fn many_origins_cannot_fill_the_mirror() {
    let mut web = WebStorage::default();
    let is_refused = |port: &u16| {
        let storage_id = AreaId { storage_key: format!("http://a:{port}/"), is_local_storage: true };
        web.change("", Change { storage_id, key: Some("k".into()), new_value: Some("v".repeat(5 << 20)) });
        web.check_size(5 << 20).is_err()
    };
    assert_eq!((1..20).find(is_refused), Some(13));
}
