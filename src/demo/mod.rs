//! A small forum with an expense form, to try workflows on. It can misbehave as real portals do.
//!
//! It stores whatever it is sent, as often as it is sent, so what it holds afterwards shows any duplicate.

mod accounts;
mod expenses;
mod faults;
mod members;
mod site;
mod stored;
mod topics;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use faults::{Fault, Faults};
use site::Site;
pub use stored::{Account, Expense, Reply, Stored, Topic};

/// The workflows that are written for this site: each file's name and text.
pub const WORKFLOWS: &[(&str, &str)] = &[
    ("forum.ron", include_str!("../../workflows/forum.ron")),
    ("login.ron", include_str!("../../workflows/login.ron")),
    ("expenses.ron", include_str!("../../workflows/expenses.ron")),
];

/// The running site. It keeps everything in memory, and stops when this is dropped.
pub struct Forum {
    site: Arc<Site>,
    _stop: DropGuard,
}

impl Forum {
    /// Starts an empty forum on a free port of the loopback address.
    pub async fn start(faults: Faults) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let site = Arc::new(Site::new(format!("http://{}", listener.local_addr()?), faults));
        let stop = CancellationToken::new();
        let server = axum::serve(listener, site::router(&site));
        tokio::spawn(server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
        Ok(Self { site, _stop: stop.drop_guard() })
    }

    /// Its origin, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.site.url
    }

    /// What it holds now.
    pub fn stored(&self) -> Stored {
        self.site.data().stored.clone()
    }

    /// The faults that it has sprung so far, in order.
    pub fn sprung(&self) -> Vec<Fault> {
        self.site.data().saboteur.sprung.clone()
    }

    /// Adds an account that can sign in at once.
    pub fn add_account(&self, name: &str, password: &str) {
        let account = Account { name: name.into(), email: format!("{name}@example.com"), active: true };
        self.site.data().add_account(account, password);
    }
}
