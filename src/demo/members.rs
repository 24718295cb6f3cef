//! The door to the members' pages: it asks for a login, and springs the faults.

use std::io;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::RETRY_AFTER;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::Value;

use super::Fault;
use super::accounts::end_session;
use super::faults::Occasion;
use super::site::{Shared, notice, page};

/// Who asks for a page, and the fault that it has to show.
#[derive(Clone)]
pub(super) struct Member {
    pub name: String,
    fault: Option<Fault>,
}

impl Member {
    pub fn page(&self, template: &str, mut context: Value) -> Response {
        context["user"] = self.name.as_str().into();
        context["fault"] = serde_json::json!(self.fault);
        page(template, context)
    }
}

pub(super) async fn admit(site: Shared, mut request: Request, next: Next) -> Response {
    let Some(name) = site.data().user(request.headers()).cloned() else {
        return Redirect::to("/login").into_response();
    };
    let occasion = match request.method() {
        &Method::POST => Occasion::Submission,
        _ if request.uri().path().ends_with("/new") => Occasion::Form,
        _ => Occasion::Page,
    };
    let fault = site.data().saboteur.strike(occasion);
    request.extensions_mut().insert(Member { name, fault });
    match fault {
        Some(Fault::RateLimit) => {
            let page = notice(StatusCode::TOO_MANY_REQUESTS, "Too many requests", "Try again in a second.");
            ([(RETRY_AFTER, "1")], page).into_response()
        }
        Some(Fault::LoginExpires) => {
            end_session(&site, request.headers());
            Redirect::to("/login").into_response()
        }
        Some(Fault::Lost) => bad_gateway(),
        Some(Fault::StoredButError) => {
            next.run(request).await;
            bad_gateway()
        }
        Some(Fault::StoredButDropped) => {
            next.run(request).await;
            // A body that fails at once makes the server close the connection before it has sent the head.
            let failure = futures::stream::iter([Err::<Vec<u8>, _>(io::Error::other("dropped on purpose"))]);
            Body::from_stream(failure).into_response()
        }
        Some(Fault::Modal | Fault::Shift | Fault::OffScreen) | None => next.run(request).await,
    }
}

fn bad_gateway() -> Response {
    notice(StatusCode::BAD_GATEWAY, "Bad gateway", "The server behind this one gave no answer.")
}
