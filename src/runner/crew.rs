//! What the many runs of a batch or a worker share, so that each costs little: logins, and used tabs.

use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::driver::Setup;
use super::logins::Keyring;
use super::sharing::Room;
use crate::browser::{Browser, Context, Notice, Tab};

/// How many booths may stand empty.
const SPARE: usize = 8;

/// How many runs a booth serves. A page's process keeps some memory of each until it ends.
const RUNS: u32 = 100;

pub(crate) struct Crew {
    pub(super) shares_logins: bool,
    pub(super) keyring: Keyring,
    /// Oldest first.
    spare: Mutex<Vec<(Booth, mpsc::UnboundedReceiver<Notice>)>>,
}

/// A context that has been wiped, and its blank tab. New ones would take a process to start.
pub(super) struct Booth {
    /// Whose runs it is for. No other gets it, since its cache stays.
    pub account: String,
    pub browser: Browser,
    pub context: Context,
    pub tab: Option<Tab>,
    pub notify: mpsc::UnboundedSender<Notice>,
    pub served: u32,
}

impl Crew {
    pub fn new(shares_logins: bool) -> Self {
        Self { shares_logins, keyring: Keyring::default(), spare: Mutex::default() }
    }

    /// Where a run meets the others that have its login, if it shares one.
    pub(super) fn room(&self, setup: &Setup) -> Option<Arc<Room>> {
        (self.shares_logins && !setup.chart.logins.is_empty()).then(|| self.keyring.room(setup))
    }

    pub(super) fn take(&self, account: &str) -> Option<(Booth, mpsc::UnboundedReceiver<Notice>)> {
        let mut spare = self.spare.lock();
        spare.retain(|(booth, _)| booth.browser.is_alive());
        let at = spare.iter().rposition(|(booth, _)| booth.account == account)?;
        let (booth, mut notices) = spare.remove(at);
        while notices.try_recv().is_ok() {}
        Some((booth, notices))
    }

    /// Wipes what a run has left in a booth, and keeps it for the next.
    pub(super) async fn give_back(&self, mut booth: Booth, mut notices: mpsc::UnboundedReceiver<Notice>) {
        let Some(tab) = booth.tab.take().filter(|_| booth.served < RUNS) else {
            drop(notices);
            return booth.context.close().await;
        };
        // Dropping a notice refuses its request, so nothing more leaves the page.
        let refuse = async { while notices.recv().await.is_some() {} };
        let wiped = tokio::select! {
            wiped = booth.context.wipe(tab) => wiped.ok(),
            () = refuse => None,
        };
        let Some(tab) = wiped else { return booth.context.close().await };
        let surplus = {
            let mut spare = self.spare.lock();
            spare.push((Booth { tab, ..booth }, notices));
            (spare.len() > SPARE).then(|| spare.remove(0).0.context)
        };
        join_all(surplus.map(Context::close)).await;
    }

    pub async fn close(&self) {
        let spare = std::mem::take(&mut *self.spare.lock());
        join_all(spare.into_iter().map(|(booth, _)| booth.context.close())).await;
    }
}
