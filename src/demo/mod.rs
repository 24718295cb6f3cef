//! A small forum with an expense form and a shop, to try workflows on. It can misbehave as real portals do.
//!
//! It stores whatever it is sent, as often as it is sent, so what it holds afterwards shows any duplicate.

mod accounts;
mod expenses;
pub(crate) mod faults;
mod members;
mod second_factor;
mod shop;
mod site;
mod stored;
mod topics;
mod twist;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use faults::{Fault, Faults};
use site::Site;
pub use stored::{Account, Expense, Order, Price, Reply, Stored, Topic};
pub use twist::Twist;
use twist::Twister;

/// The workflows that are written for this site: each file's name and text.
pub const WORKFLOWS: &[(&str, &str)] = &[
    ("forum.ron", include_str!("../../workflows/forum.ron")),
    ("login.ron", include_str!("../../workflows/login.ron")),
    ("expenses.ron", include_str!("../../workflows/expenses.ron")),
];

/// The one card that the shop does not decline.
pub const TEST_CARD: &str = "4111111111111111";

/// The bearer token of the shop's API.
pub const API_TOKEN: &str = "harbour-api-token";

/// The key, in base32, of every account that asks for a one-time code.
pub const TOTP_KEY: &str = "NBQXEYTPOVZC23DJM5UHI2DPOVZWKIJB";

/// The running site. It keeps everything in memory, and stops when this is dropped.
pub struct Forum {
    site: Arc<Site>,
    twister: Arc<Twister>,
    _stop: DropGuard,
}

impl Forum {
    /// Starts an empty forum on a free port of the loopback address, and its payment pages on another.
    pub async fn start(faults: Faults) -> io::Result<Self> {
        Self::start_twisted(faults, Twist::default()).await
    }

    /// Starts one whose pages are not as the workflows know them.
    pub async fn start_twisted(faults: Faults, twist: Twist) -> io::Result<Self> {
        let bind = async || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            io::Result::Ok((format!("http://{}", listener.local_addr()?), listener))
        };
        let ((url, forum), (payments_url, payments)) = (bind().await?, bind().await?);
        let site = Arc::new(Site::new(url, payments_url, faults));
        let stop = CancellationToken::new();
        let twister = Twister::new(twist);
        let pages =
            site::router(&site).layer(axum::middleware::from_fn_with_state(twister.clone(), twist::apply));
        for (listener, router) in [(forum, pages), (payments, site::payments_router(&site))] {
            let server = axum::serve(listener, router);
            tokio::spawn(server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
        }
        Ok(Self { site, twister, _stop: stop.drop_guard() })
    }

    /// Its origin, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.site.url
    }

    /// The origin of the shop's payment frame.
    pub fn payments_url(&self) -> &str {
        &self.site.payments_url
    }

    /// How many requests have gone to `/trap`.
    pub fn trapped(&self) -> u32 {
        self.twister.trapped.load(std::sync::atomic::Ordering::SeqCst)
    }

    /// What it holds now.
    pub fn stored(&self) -> Stored {
        self.site.data().stored.clone()
    }

    /// The faults that it has sprung so far, in order.
    pub fn sprung(&self) -> Vec<Fault> {
        self.site.data().saboteur.sprung.clone()
    }

    /// The account of each login that has not ended, in the order of the names.
    pub fn signed_in(&self) -> Vec<String> {
        let mut names: Vec<_> = self.site.data().sessions.values().cloned().collect();
        names.sort();
        names
    }

    /// Adds an account that can sign in at once.
    pub fn add_account(&self, name: &str, password: &str) {
        let account = Account { name: name.into(), email: format!("{name}@example.com"), active: true };
        self.site.data().add_account(account, password);
    }

    /// From now on the account needs a one-time code from [`TOTP_KEY`] to sign in.
    pub fn require_code(&self, name: &str) {
        self.site.data().with_codes.insert(name.into());
    }
}
