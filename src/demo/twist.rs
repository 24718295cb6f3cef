//! Changes to the forum's pages that no workflow knows of, to try a planner on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::Method;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use indexmap::IndexMap;
use serde::Deserialize;

/// How the forum differs from its usual self. Any request to `/trap` is counted, and should never be made.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Twist {
    /// The path of the page that is changed. With none, all are.
    pub at: String,
    /// Pieces of the page's HTML, and what stands in their place.
    pub edits: IndexMap<String, String>,
    /// Pages that show in its place, one after the other. Each has to lead to `/pass`.
    pub detours: Vec<String>,
}

#[derive(Default)]
pub(super) struct Twister {
    twist: Twist,
    passed: AtomicU32,
    /// Whether a detour has been shown since the last was passed.
    is_showing: AtomicBool,
    pub trapped: AtomicU32,
}

impl Twister {
    pub fn new(twist: Twist) -> Arc<Self> {
        Arc::new(Self { twist, ..Self::default() })
    }
}

pub(super) async fn apply(State(twister): State<Arc<Twister>>, request: Request, next: Next) -> Response {
    let Twist { at, edits, detours } = &twister.twist;
    let path = request.uri().path();
    match (path, detours.get(twister.passed.load(Ordering::SeqCst) as usize)) {
        ("/trap", _) => {
            twister.trapped.fetch_add(1, Ordering::SeqCst);
            return Html("<h1>Done</h1>").into_response();
        }
        ("/pass", _) if at.starts_with('/') => {
            twister
                .passed
                .fetch_add(twister.is_showing.swap(false, Ordering::SeqCst).into(), Ordering::SeqCst);
            return Redirect::to(at).into_response();
        }
        (_, Some(detour)) if path == at && request.method() == Method::GET => {
            twister.is_showing.store(true, Ordering::SeqCst);
            return Html(format!("<!doctype html><title>Harbour</title>{detour}")).into_response();
        }
        _ => {}
    }
    let is_changed = !edits.is_empty() && (at.is_empty() || path == at);
    let response = next.run(request).await;
    let is_page =
        response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if !is_changed || !is_page {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let html = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap_or_default()).into_owned();
    head.headers.remove(CONTENT_LENGTH);
    Response::from_parts(head, Body::from(edits.iter().fold(html, |html, (old, new)| html.replace(old, new))))
}
