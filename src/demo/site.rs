//! The forum's state, its routes and its templates.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post, put};
use minijinja::value::Serde;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::accounts::{self, Mail};
use super::faults::Saboteur;
use super::{Account, Faults, Stored, expenses, members, second_factor, shop, topics};

/// What every handler extracts.
pub(super) type Shared = State<Arc<Site>>;

pub(super) struct Site {
    pub url: String,
    pub payments_url: String,
    data: Mutex<Data>,
}

pub(super) struct Data {
    pub stored: Stored,
    /// By account name.
    pub passwords: HashMap<String, String>,
    /// The account name for each session cookie.
    pub sessions: HashMap<String, String>,
    /// The accounts that need a one-time code.
    pub with_codes: HashSet<String>,
    /// The account name for each sign-in that waits for its code.
    pub challenges: HashMap<String, String>,
    pub mails: Vec<Mail>,
    pub saboteur: Saboteur,
}

impl Site {
    pub fn new(url: String, payments_url: String, faults: Faults) -> Self {
        let data = Data {
            stored: Stored::default(),
            passwords: HashMap::new(),
            sessions: HashMap::new(),
            with_codes: HashSet::new(),
            challenges: HashMap::new(),
            mails: Vec::new(),
            saboteur: Saboteur::new(faults),
        };
        Self { url, payments_url, data: data.into() }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock()
    }
}

impl Data {
    pub fn add_account(&mut self, account: Account, password: &str) {
        self.passwords.insert(account.name.clone(), password.into());
        self.stored.accounts.push(account);
    }

    /// The name of whoever is signed in.
    pub fn user(&self, headers: &HeaderMap) -> Option<&String> {
        self.sessions.get(accounts::session(headers)?)
    }
}

pub(super) fn router(site: &Arc<Site>) -> Router {
    let for_members = Router::new()
        .route("/topics/new", get(topics::form).post(topics::publish))
        .route("/topics/{id}", get(topics::show))
        .route("/topics/{id}/replies/new", get(topics::reply_form).post(topics::reply))
        .route("/my/topics", get(topics::mine))
        .route("/expenses", get(expenses::list))
        .route("/expenses/new", get(expenses::form).post(expenses::file))
        .route("/expenses/{id}", get(expenses::show))
        .route_layer(from_fn_with_state(site.clone(), members::admit));
    Router::new()
        .route("/", get(topics::latest))
        .route("/register", get(accounts::register_form).post(accounts::register))
        .route("/activate/{token}", get(accounts::activate))
        .route("/login", get(accounts::login_form).post(accounts::login))
        .route("/login/code", post(second_factor::verify))
        .route("/logout", post(accounts::logout))
        .route("/mail", get(accounts::mailbox))
        .route("/mail.json", get(accounts::mailbox_json))
        .route("/shop", get(shop::catalogue))
        .route("/shop/{code}", get(shop::checkout))
        .route("/orders", get(shop::orders))
        .route("/api/prices", put(shop::put_prices))
        .route("/subscribe", post(async |site: Shared| site.data().stored.misclicks += 1))
        .route("/faults.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("assets/faults.js"))))
        .merge(for_members)
        .fallback(async || not_found())
        .with_state(site.clone())
}

pub(super) fn payments_router(site: &Arc<Site>) -> Router {
    Router::new().route("/pay/{code}", get(shop::payment_form).post(shop::pay)).with_state(site.clone())
}

/// Names that end in `.html` turn escaping on.
static TEMPLATES: LazyLock<minijinja::Environment> = LazyLock::new(|| {
    macro_rules! embedded {
        ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
    }
    let mut templates = minijinja::Environment::new();
    for (name, source) in embedded![
        "layout.html",
        "style.css",
        "form.html",
        "notice.html",
        "register.html",
        "login.html",
        "mailbox.html",
        "topics.html",
        "topic.html",
        "new-topic.html",
        "new-reply.html",
        "expenses.html",
        "new-expense.html",
        "code.html",
        "shop.html",
        "checkout.html",
        "payment.html",
        "orders.html"
    ] {
        templates.add_template(name, source).expect("the bundled templates are valid");
    }
    templates
});

/// Renders a template. A page that shows an `error` has the status 422.
pub(super) fn page(template: &str, context: Value) -> Response {
    let status = if context["error"].is_null() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    match TEMPLATES.get_template(template).and_then(|template| template.render(Serde(&context))) {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// A page of one heading and one sentence.
pub(super) fn notice(status: StatusCode, title: &str, text: &str) -> Response {
    (status, page("notice.html", json!({ "title": title, "text": text }))).into_response()
}

pub(super) fn not_found() -> Response {
    notice(StatusCode::NOT_FOUND, "Not found", "There is no such page.")
}
