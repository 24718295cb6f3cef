//! Decides whose an event is. Many contexts share a browser, and an attached one has its user's tabs too.

use std::collections::HashMap;
use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::target::DetachFromTargetParams;
use chromiumoxide::cdp::js_protocol::runtime::RunIfWaitingForDebuggerParams;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::Notice;
use super::connection::Outcome;
use super::session::{Event, Listener};

#[derive(Default)]
pub(super) struct Routes {
    sessions: HashMap<Arc<str>, Listener>,
    owners: HashMap<OwnerId, Owner>,
    /// The owner of each target that is attached under the browser's own session.
    targets: HashMap<String, OwnerId>,
    next_owner: OwnerId,
}

pub(super) type OwnerId = u64;

/// A context, as the router knows it.
struct Owner {
    /// `None` for one that lives among the user's own tabs.
    browser_context: Option<String>,
    listener: Option<Listener>,
    notices: mpsc::UnboundedSender<Notice>,
}

/// `Target.attachedToTarget`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attached<'a> {
    pub session_id: &'a str,
    pub target_info: TargetInfo<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TargetInfo<'a> {
    pub target_id: &'a str,
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub opener_id: Option<&'a str>,
    browser_context_id: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detached<'a> {
    session_id: &'a str,
    target_id: Option<&'a str>,
}

/// Hands an event to its listeners. No lock is held while they run.
pub(super) fn deliver(event: &Event) {
    let connection = &event.session.connection;
    let listeners = match event.method {
        "Target.attachedToTarget" => {
            let Some(attached) = event.decode::<Attached>() else { return };
            let listener = connection.routes().attach(event.session.id(), &attached);
            if listener.is_none() {
                event.session.sibling(attached.session_id).post(RunIfWaitingForDebuggerParams {});
                let session_id = Some(attached.session_id.to_owned().into());
                event.session.post(DetachFromTargetParams { session_id });
            }
            Vec::from_iter(listener)
        }
        "Target.detachedFromTarget" => {
            let Some(detached) = event.decode::<Detached>() else { return };
            let listener = connection.routes().detach(&detached);
            listener.inspect(|listener| listener(event));
            return connection.abandon(detached.session_id, Outcome::Detached);
        }
        _ if event.session.id().is_empty() => {
            connection.routes().owners.values().filter_map(|owner| owner.listener.clone()).collect()
        }
        _ => Vec::from_iter(connection.routes().sessions.get(event.session.id()).cloned()),
    };
    listeners.iter().for_each(|listener| listener(event));
    if event.method == "Inspector.targetCrashed" {
        connection.abandon(event.session.id(), Outcome::Crashed);
    }
}

impl Routes {
    pub fn add_owner(
        &mut self,
        browser_context: Option<String>,
        notices: mpsc::UnboundedSender<Notice>,
    ) -> OwnerId {
        self.next_owner += 1;
        self.owners.insert(self.next_owner, Owner { browser_context, listener: None, notices });
        self.next_owner
    }

    /// Gives back the owner's listener, so that it is dropped outside the lock, and its open targets.
    pub fn remove_owner(&mut self, id: OwnerId) -> (Option<Listener>, Vec<String>) {
        let targets = self.targets.extract_if(|_, owner| *owner == id).map(|(target, _)| target).collect();
        (self.owners.remove(&id).and_then(|owner| owner.listener), targets)
    }

    pub fn listen_as(&mut self, id: OwnerId, listener: Listener) {
        if let Some(owner) = self.owners.get_mut(&id) {
            owner.listener = Some(listener);
        }
    }

    pub fn listen(&mut self, session: Arc<str>, listener: Listener) {
        self.sessions.insert(session, listener);
    }

    pub fn claim(&mut self, target: &str, owner: OwnerId) {
        self.targets.insert(target.to_owned(), owner);
    }

    pub fn report_crash(&self) {
        for owner in self.owners.values() {
            let _ = owner.notices.send(Notice::Crashed { tab: None });
        }
    }

    /// A new session inherits the listener of its parent, or at the top that of its context.
    fn attach(&mut self, parent: &str, attached: &Attached) -> Option<Listener> {
        let listener = if parent.is_empty() {
            let owner = self.owner_of(&attached.target_info)?;
            self.claim(attached.target_info.target_id, owner);
            self.owners.get(&owner)?.listener.clone()?
        } else {
            self.sessions.get(parent)?.clone()
        };
        self.sessions.insert(attached.session_id.into(), listener.clone());
        Some(listener)
    }

    fn detach(&mut self, detached: &Detached) -> Option<Listener> {
        let listener = self.sessions.remove(detached.session_id)?;
        if let Some(target) = detached.target_id {
            self.targets.remove(target);
        }
        Some(listener)
    }

    fn owner_of(&self, target: &TargetInfo) -> Option<OwnerId> {
        let known = |id: &str| self.targets.get(id).copied();
        known(target.target_id).or_else(|| known(target.opener_id?)).or_else(|| {
            let context = target.browser_context_id?;
            let mut owners = self.owners.iter();
            owners.find(|(_, owner)| owner.browser_context.as_deref() == Some(context)).map(|(id, _)| *id)
        })
    }
}
