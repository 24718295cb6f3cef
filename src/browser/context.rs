//! One run's share of a browser: its cookies and its tabs.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::target::{
    AttachToTargetParams, CloseTargetParams, CreateBrowserContextParams, CreateTargetParams,
    DisposeBrowserContextParams,
};
use futures::future::join_all;
use tokio::sync::mpsc;

use super::network::Traffic;
use super::relay::Relay;
use super::routes::OwnerId;
use super::session::{Event, Session};
use super::tab::Tabs;
use super::{Browser, Notice, Options};
use crate::model::Hitch;

/// One run's cookies and tabs. Many may share a [`Browser`].
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    browser: Browser,
    /// `None` in an attached browser, where a run works beside the user's tabs and has their logins.
    id: Option<String>,
    owner: OwnerId,
    notices: mpsc::UnboundedSender<Notice>,
    traffic: Arc<Traffic>,
    tabs: Arc<Tabs>,
}

impl Context {
    pub(super) async fn create(
        browser: Browser,
        notices: mpsc::UnboundedSender<Notice>,
    ) -> Result<Self, Hitch> {
        let connection = browser.connection().clone();
        let (mut id, mut relay) = (None, None);
        if browser.options().attach.is_none() {
            let started = Relay::start(browser.dialer().clone()).await;
            let started =
                started.map_err(|error| Hitch::Failed(format!("cannot listen on loopback: {error}")))?;
            let params = CreateBrowserContextParams {
                proxy_server: Some(started.proxy_rules().into()),
                // Chromium would otherwise reach this machine's own sites directly.
                proxy_bypass_list: Some("<-loopback>".into()),
                ..Default::default()
            };
            id = Some(String::from(connection.root().send(params).await?.browser_context_id));
            relay = Some(started);
        }
        let owner = connection.routes().add_owner(id.clone(), notices.clone());
        let traffic =
            Arc::new(Traffic::new(browser.options(), notices.clone(), relay, browser.transport().clone()));
        Ok(Self(Arc::new(Shared { browser, id, owner, notices, traffic, tabs: Arc::default() })))
    }

    /// Closes its tabs and forgets its cookies. In an attached browser the cookies are the user's, and stay.
    pub async fn close(self) {
        let root = self.root();
        let (_listener, targets) = root.connection.routes().remove_owner(self.0.owner);
        match self.id() {
            Some(id) => drop(root.send(DisposeBrowserContextParams::new(id.to_owned())).await),
            None => drop(join_all(targets.into_iter().map(|id| root.send(CloseTargetParams::new(id)))).await),
        }
        if let Some(relay) = &self.0.traffic.relay {
            relay.stop();
        }
    }

    /// Has this asked just before any bytes leave for a site. A request that was let out may wait for long, in a
    /// process that is stopped. An attached browser cannot be fenced.
    pub(crate) fn fence(&self, is_open: impl Fn() -> bool + Send + 'static) {
        if let Some(relay) = &self.0.traffic.relay {
            relay.fence(Box::new(is_open));
        }
    }

    /// Sets who gets this context's events; do so before its first tab is made. They are:
    /// - `Target.attachedToTarget` for each of its tabs, pop-ups, service and shared workers. Each waits
    ///   for `Runtime.runIfWaitingForDebugger`.
    /// - All events of those sessions and of sessions attached under them, each one's
    ///   `Target.detachedFromTarget` included, unless [`Session::listen`] has taken them over.
    /// - The browser's own events, such as those of downloads, whichever context they concern.
    pub(crate) fn listen(&self, listener: impl Fn(&Event) + Send + Sync + 'static) {
        self.0.browser.connection().routes().listen_as(self.0.owner, Arc::new(listener));
    }

    /// Makes a blank tab, and gives its target id. The listener has seen it attach by then.
    pub(crate) async fn create_target(&self) -> Result<String, Hitch> {
        let root = self.root();
        let mut params = CreateTargetParams::new("about:blank");
        params.browser_context_id = self.0.id.clone().map(Into::into);
        let target = root.send(params).await?.target_id;
        if self.id().is_none() {
            // It looked like one of the user's tabs when it came up, and was let go.
            root.connection.routes().claim(target.as_ref(), self.0.owner);
            root.send(AttachToTargetParams { target_id: target.clone(), flatten: Some(true) }).await?;
        }
        Ok(target.into())
    }

    /// The session of the browser itself.
    pub(crate) fn root(&self) -> Session {
        self.0.browser.connection().root()
    }

    /// The protocol's `browserContextId`, if the context is not the browser's default one.
    pub(crate) fn id(&self) -> Option<&str> {
        self.0.id.as_deref()
    }

    pub(super) fn browser(&self) -> &Browser {
        &self.0.browser
    }

    pub(super) fn tabs(&self) -> &Arc<Tabs> {
        &self.0.tabs
    }

    pub(crate) fn options(&self) -> &Options {
        self.0.browser.options()
    }

    pub(crate) fn notices(&self) -> &mpsc::UnboundedSender<Notice> {
        &self.0.notices
    }

    /// What the [`Network`](super::network::Network)s of its tabs share.
    pub(crate) fn traffic(&self) -> &Arc<Traffic> {
        &self.0.traffic
    }
}
