//! The second step of signing in, for accounts that have a key for one-time codes.

use std::time::SystemTime;

use axum::Form;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::TOTP_KEY;
use super::accounts::{start_session, token};
use super::site::{Data, Shared, not_found, page};

/// The seconds that a code lasts. The one before is taken too, since typing takes time.
const STEP: u64 = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    challenge: String,
    code: String,
}

/// Asks someone who has given the right password for a code.
pub(super) fn challenge(data: &mut Data, name: String) -> Response {
    let challenge = token();
    data.challenges.insert(challenge.clone(), name);
    page("code.html", json!({ "challenge": challenge }))
}

pub(super) async fn verify(site: Shared, Form(Answer { challenge, code }): Form<Answer>) -> Response {
    let mut data = site.data();
    let key = totp_rs::Secret::try_from_base32(TOTP_KEY).expect("the key is base32");
    let codes = totp_rs::Builder::new().with_secret(key).build_noncompliant();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    if [now, now - STEP].iter().all(|&time| codes.generate(time).to_string() != code) {
        return page("code.html", json!({ "challenge": challenge, "error": "That code is wrong." }));
    }
    data.challenges.remove(&challenge).map_or_else(not_found, |name| start_session(&mut data, name))
}
