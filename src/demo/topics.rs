//! Topics and their replies.

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::members::Member;
use super::site::{Shared, not_found, page};
use super::{Reply, Stored, Topic};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Draft {
    title: String,
    body: String,
}

pub(super) async fn latest(site: Shared, headers: HeaderMap) -> Response {
    let data = site.data();
    page(
        "topics.html",
        json!({ "title": "Latest topics", "topics": data.stored.topics, "user": data.user(&headers) }),
    )
}

pub(super) async fn mine(site: Shared, member: Extension<Member>) -> Response {
    let data = site.data();
    let topics: Vec<_> = data.stored.topics.iter().filter(|topic| topic.author == member.name).collect();
    member.page("topics.html", json!({ "title": "My topics", "topics": topics }))
}

pub(super) async fn show(site: Shared, member: Extension<Member>, Path(id): Path<usize>) -> Response {
    let stored = &site.data().stored;
    let Some(topic) = find(stored, id) else { return not_found() };
    let replies: Vec<_> = stored.replies.iter().filter(|reply| reply.topic == id).collect();
    member.page("topic.html", json!({ "title": topic.title, "topic": topic, "replies": replies }))
}

pub(super) async fn form(member: Extension<Member>) -> Response {
    member.page("new-topic.html", json!({ "form": {} }))
}

pub(super) async fn publish(site: Shared, member: Extension<Member>, Form(draft): Form<Draft>) -> Response {
    if draft.title.trim().chars().count() < 3 {
        return member.page("new-topic.html", json!({ "form": draft, "error": "The title is too short." }));
    }
    let topics = &mut site.data().stored.topics;
    let id = topics.len() + 1;
    topics.push(Topic { id, author: member.name.clone(), title: draft.title, body: draft.body });
    Redirect::to(&format!("/topics/{id}")).into_response()
}

pub(super) async fn reply_form(site: Shared, member: Extension<Member>, Path(id): Path<usize>) -> Response {
    match find(&site.data().stored, id) {
        Some(topic) => member.page("new-reply.html", json!({ "topic": topic })),
        None => not_found(),
    }
}

pub(super) async fn reply(
    site: Shared,
    member: Extension<Member>,
    Path(id): Path<usize>,
    Form(draft): Form<Draft>,
) -> Response {
    let stored = &mut site.data().stored;
    let Some(topic) = find(stored, id) else { return not_found() };
    if draft.body.trim().is_empty() {
        return member.page("new-reply.html", json!({ "topic": topic, "error": "The reply is empty." }));
    }
    stored.replies.push(Reply { topic: id, author: member.name.clone(), body: draft.body });
    Redirect::to(&format!("/topics/{id}")).into_response()
}

fn find(stored: &Stored, id: usize) -> Option<&Topic> {
    stored.topics.get(id.checked_sub(1)?)
}
