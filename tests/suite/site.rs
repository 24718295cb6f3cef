//! A web site on loopback for tests, under two origins, which records what it was asked.
//!
//! ```ignore
//! let site = Site::new()
//!     .page("/", "<form method=post action=/pay><button>Pay</button></form> <a href={other}/away>Away</a>")
//!     .route("POST /pay", |hit| if hit.count == 1 { redirect("/done") } else { status(429) })
//!     .start()
//!     .await;
//! assert_eq!(site.hits("POST /pay").len(), 1);
//! ```

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Long enough for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Opens every [`Routes::page`]. `note(value)` reports to [`Site::notes`], by GET so that it is not a write.
const PRELUDE: &str = "<!doctype html><meta charset=utf-8>\
    <script>const note = (value) => fetch('/note?' + new URLSearchParams({ value }))</script>";

/// A running site. It stops when it is dropped.
pub struct Site {
    /// Such as `http://127.0.0.1:4001`.
    pub url: String,
    /// The same routes on another site, such as `http://localhost:4002`.
    pub other: String,
    seen: watch::Sender<Vec<Hit>>,
    _servers: JoinSet<()>,
}

/// A request that the site got.
#[derive(Clone, Debug)]
pub struct Hit {
    /// `/path` for a GET, else such as `POST /path`.
    pub route: String,
    /// How many requests this route has had, this one included.
    pub count: usize,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
    /// The site's two origins.
    pub url: String,
    pub other: String,
}

type Handler = Box<dyn Fn(Hit) -> BoxFuture<'static, Response> + Send + Sync>;

/// A site that has not started yet.
#[derive(Default)]
pub struct Routes(HashMap<String, Handler>);

impl Site {
    #[expect(clippy::new_ret_no_self, reason = "it reads best at the head of a chain")]
    pub fn new() -> Routes {
        Routes::default().route("/note", |_| status(204))
    }

    /// The address of a path on the first origin.
    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn hits(&self, route: &str) -> Vec<Hit> {
        self.seen.borrow().iter().filter(|hit| hit.route == route).cloned().collect()
    }

    /// What pages have passed to `note`.
    pub fn notes(&self) -> Vec<String> {
        self.hits("/note").iter().map(|hit| hit.field("value")).collect()
    }

    /// Waits until a route has had this many requests, and gives them.
    pub async fn await_hits(&self, route: &str, count: usize) -> Vec<Hit> {
        let mut seen = self.seen.subscribe();
        let enough = seen.wait_for(|hits| hits.iter().any(|hit| hit.route == route && hit.count >= count));
        let came = tokio::time::timeout(PATIENCE, enough).await.is_ok();
        assert!(came, "expected {count} of {route}, and the site saw {:?}", self.hits(route));
        self.hits(route)
    }

    /// Waits until there are this many notes, and gives them.
    pub async fn await_notes(&self, count: usize) -> Vec<String> {
        self.await_hits("/note", count).await;
        self.notes()
    }
}

impl Routes {
    /// Serves HTML, in which `{url}` and `{other}` stand for the site's origins.
    pub fn page(self, route: &str, body: impl Into<String>) -> Self {
        let body = body.into();
        self.route(route, move |hit| html(&body.replace("{url}", &hit.url).replace("{other}", &hit.other)))
    }

    pub fn route<R: IntoResponse>(
        self,
        route: &str,
        answer: impl Fn(Hit) -> R + Send + Sync + 'static,
    ) -> Self {
        self.route_async(route, move |hit| std::future::ready(answer(hit).into_response()))
    }

    /// A route that takes its time, or with `std::future::pending::<()>()` never answers.
    pub fn route_async<F>(mut self, route: &str, answer: impl Fn(Hit) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        self.0.insert(route.into(), Box::new(move |hit| answer(hit).map(|it| it.into_response()).boxed()));
        self
    }

    pub async fn start(self) -> Site {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listeners = [bind().await, bind().await];
        let url = format!("http://127.0.0.1:{}", listeners[0].local_addr().unwrap().port());
        let other = format!("http://localhost:{}", listeners[1].local_addr().unwrap().port());
        let seen = watch::Sender::new(Vec::new());
        let shared = Arc::new((self, seen.clone(), url.clone(), other.clone()));
        let app = axum::Router::new().fallback(async move |request: Request| {
            let (routes, seen, url, other) = &*shared;
            let mut hit = Hit::read(request, url, other).await;
            seen.send_modify(|hits: &mut Vec<Hit>| {
                hit.count += hits.iter().rfind(|old| old.route == hit.route).map_or(0, |old| old.count);
                hits.push(hit.clone());
            });
            match routes.0.get(&hit.route) {
                Some(answer) => answer(hit).await,
                None => (StatusCode::NOT_FOUND, "Not found").into_response(),
            }
        });
        let mut servers = JoinSet::new();
        for listener in listeners {
            let listener = axum::serve::ListenerExt::tap_io(listener, |tcp| drop(tcp.set_nodelay(true)));
            servers.spawn(axum::serve(listener, app.clone()).into_future().map(drop));
        }
        Site { url, other, seen, _servers: servers }
    }
}

impl Hit {
    /// A field of the query or of a posted form. Empty if there is none.
    pub fn field(&self, name: &str) -> String {
        let mut fields = [&self.query, &self.body]
            .into_iter()
            .flat_map(|text| url::form_urlencoded::parse(text.as_bytes()));
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
    }

    /// A header's value. Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    async fn read(request: Request, url: &str, other: &str) -> Self {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        Self {
            route: format!("{} {}", head.method, head.uri.path()).trim_start_matches("GET ").into(),
            count: 1,
            query: head.uri.query().unwrap_or_default().into(),
            headers: head.headers,
            body: String::from_utf8_lossy(&body).into_owned(),
            url: url.into(),
            other: other.into(),
        }
    }
}

/// A page, with the prelude.
pub fn html(body: &str) -> Response {
    Html(format!("{PRELUDE}{body}")).into_response()
}

/// A 303.
pub fn redirect(location: &str) -> Response {
    Redirect::to(location).into_response()
}

/// An answer with no body.
pub fn status(code: u16) -> Response {
    StatusCode::from_u16(code).unwrap().into_response()
}
