//! Registration, activation by mail, and signing in and out.

use axum::extract::{Path, Query};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Form, Json};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::site::{Data, Shared, Site, not_found, notice, page};
use super::{Account, second_factor};

/// An activation mail. None leaves the process: the mailbox at `/mail` shows them to anyone.
#[derive(Clone, Serialize)]
pub(super) struct Mail {
    to: String,
    subject: &'static str,
    link: String,
    #[serde(skip)]
    account: usize,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Credentials {
    username: String,
    email: String,
    #[serde(skip_serializing)]
    password: String,
}

#[derive(Deserialize)]
pub(super) struct Recipient {
    to: Option<String>,
}

pub(super) async fn register_form() -> Response {
    page("register.html", json!({ "form": {} }))
}

pub(super) async fn register(site: Shared, Form(form): Form<Credentials>) -> Response {
    let mut data = site.data();
    let error = if form.username.trim().is_empty() || !form.email.contains('@') {
        "Give a username and an email address."
    } else if form.password.chars().count() < 8 {
        "The password needs at least 8 characters."
    } else if data.passwords.contains_key(&form.username) {
        "That username is already taken."
    } else {
        let link = format!("{}/activate/{}", site.url, token());
        let account = data.stored.accounts.len();
        data.mails.push(Mail { to: form.email.clone(), subject: "Activate your account", link, account });
        data.add_account(Account { name: form.username, email: form.email, active: false }, &form.password);
        return notice(
            StatusCode::OK,
            "Check your mail",
            "We have sent you a link that activates your account.",
        );
    };
    page("register.html", json!({ "form": form, "error": error }))
}

pub(super) async fn activate(site: Shared, Path(token): Path<String>) -> Response {
    let mut data = site.data();
    let link = format!("{}/activate/{token}", site.url);
    let Some(account) = data.mails.iter().find(|mail| mail.link == link).map(|mail| mail.account) else {
        return not_found();
    };
    data.stored.accounts[account].active = true;
    notice(StatusCode::OK, "Account active", "You can sign in now.")
}

pub(super) async fn mailbox(site: Shared, recipient: Query<Recipient>) -> Response {
    page("mailbox.html", json!({ "mails": mailbox_json(site, recipient).await.0 }))
}

/// Newest first.
pub(super) async fn mailbox_json(site: Shared, Query(Recipient { to }): Query<Recipient>) -> Json<Vec<Mail>> {
    let wanted = |mail: &&Mail| to.as_ref().is_none_or(|to| *to == mail.to);
    Json(site.data().mails.iter().rev().filter(wanted).cloned().collect())
}

pub(super) async fn login_form() -> Response {
    page("login.html", json!({ "form": {} }))
}

pub(super) async fn login(site: Shared, Form(form): Form<Credentials>) -> Response {
    let mut data = site.data();
    let error = if data.passwords.get(&form.username) != Some(&form.password) {
        "Wrong username or password."
    } else if !data.stored.accounts.iter().any(|account| account.name == form.username && account.active) {
        "This account is not activated yet."
    } else if data.with_codes.contains(&form.username) {
        return second_factor::challenge(&mut data, form.username);
    } else {
        return start_session(&mut data, form.username);
    };
    page("login.html", json!({ "form": form, "error": error }))
}

pub(super) fn start_session(data: &mut Data, name: String) -> Response {
    let session = token();
    let cookie = format!("session={session}; Path=/; HttpOnly; SameSite=Lax");
    data.sessions.insert(session, name);
    ([(SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

pub(super) async fn logout(site: Shared, headers: HeaderMap) -> Redirect {
    end_session(&site, &headers);
    Redirect::to("/")
}

pub(super) fn end_session(site: &Site, headers: &HeaderMap) {
    site.data().sessions.remove(session(headers).unwrap_or_default());
}

pub(super) fn session(headers: &HeaderMap) -> Option<&str> {
    headers.get(COOKIE)?.to_str().ok()?.split(';').find_map(|cookie| cookie.trim().strip_prefix("session="))
}

pub(super) fn token() -> String {
    format!("{:032x}", fastrand::u128(..))
}
