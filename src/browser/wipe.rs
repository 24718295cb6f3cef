//! Changes the data of a context that is in use: wipes it for another run, or adds a login to it.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Context, Storage, Tab};
use crate::model::Hitch;

/// All that an origin can store, but for cookies and session storage.
const STORES: &str = "local_storage,indexeddb,cache_storage,file_systems,service_workers";

impl Context {
    /// Makes it as good as new, but for its cache. Closes all tabs but this one, which it gives back blank if
    /// it can.
    pub(crate) async fn wipe(&self, tab: Tab) -> Result<Option<Tab>, Hitch> {
        join_all(self.open_tabs().into_iter().filter(|other| other.core.top != tab.core.top).map(Tab::close))
            .await;
        tab.core.make_blank(tab.clear_session_storage()).await?;
        let origins = self.traffic().storage.lock().visited();
        tokio::try_join!(tab.clear(&origins, STORES), self.clear_cookies())?;
        // The page may have stored something as it went.
        if self.traffic().storage.lock().forget(&tab.core.top) {
            return Ok(Some(tab));
        }
        tab.close().await;
        Ok(None)
    }

    /// Adds cookies and storage to those that it has. Pages see the storage once they are loaded again.
    pub(crate) async fn add(&self, storage: &Storage) -> Result<(), Hitch> {
        if !storage.has_items() {
            return self.set_cookies(storage.cookies()).await;
        }
        // Items are put in place only where there are none.
        let (all, tabs) = (self.save().await?.with(storage), self.open_tabs());
        join_all(tabs.iter().map(Tab::clear_session_storage)).await;
        let origins = self.traffic().storage.lock().visited();
        try_join_all(tabs.first().map(|tab| tab.clear(&origins, "local_storage"))).await?;
        self.restore(&all).await
    }
}

impl Tab {
    async fn clear(&self, origins: &BTreeSet<String>, stores: &str) -> Result<(), Hitch> {
        let clear = |origin| {
            let params = json!({ "origin": origin, "storageTypes": stores });
            self.core.session.call::<IgnoredAny>("Storage.clearDataForOrigin", params)
        };
        Ok(try_join_all(origins.iter().map(clear)).await.map(drop)?)
    }

    /// That works only for an origin whose page is open.
    async fn clear_session_storage(&self) {
        let origins = self.context.traffic().storage.lock().session_origins(&self.core.top);
        let clear = |origin| {
            let area = json!({ "storageKey": format!("{origin}/"), "isLocalStorage": false });
            self.core.session.call::<IgnoredAny>("DOMStorage.clear", json!({ "storageId": area }))
        };
        join_all(origins.iter().map(clear)).await;
    }
}
