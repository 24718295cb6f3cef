//! `Verdict::Once`: the site sees the write once whatever becomes of its connection, and the page sees the answer.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use futures::StreamExt;
use rutter::browser::{Options, Verdict};
use rutter::model::Gesture;
use tokio::sync::Notify;

use super::front::{Authority, Front, Setup, hang_up};
use super::rig::{ALLOW, Judge, ONCE, Rig, css};
use crate::site::{Routes, Site, redirect, status};

const GUARDED: Judge = |request| if request.is_write() { Verdict::Guarded } else { Verdict::Allow };

/// Leaves several connections open, any of which Chromium could use for a repeat.
const WARM: &str =
    "<script>Promise.all([1, 2, 3].map((n) => fetch('/idle?' + n))).then(() => note('warm'))</script>";

/// Ways to send a write: the path, the page, and what sends it.
const WAYS: &[(&str, &str, &str)] = &[
    ("/form", "<form method=post action=/form><input name=a value=1></form>", "document.forms[0].submit()"),
    ("/fetch", "", "fetch('/fetch', { method: 'POST', body: 'a=1' }).catch(() => {})"),
    ("/empty", "", "fetch('/empty', { method: 'POST' }).catch(() => {})"),
    ("/xhr", "", "const xhr = new XMLHttpRequest(); xhr.open('POST', '/xhr'); xhr.send('a=1')"),
    ("/timeout", "", "fetch('/timeout', { method: 'POST', body: 'a=1' }).catch(() => {})"),
    ("/hop", "", "fetch('/307', { method: 'POST', body: 'a=1' }).catch(() => {})"),
    ("/form-hop", "<form method=post action=/308></form>", "document.forms[0].submit()"),
    ("/worker", "", "new Worker('/worker.js')"),
];

fn dropping_site() -> Routes {
    let routes = WAYS.iter().fold(Site::new(), |routes, (path, page, _)| {
        routes
            .page(&format!("/page{path}"), format!("{page}{WARM}"))
            .route(&format!("POST {path}"), |_| hang_up())
    });
    let worker = "fetch('/worker', { method: 'POST' }).catch(() => {})";
    routes
        .route("/idle", |_| status(204))
        .route("POST /timeout", |_| status(408))
        .route("POST /307", |_| Redirect::temporary("/hop"))
        .route("POST /308", |_| Redirect::permanent("/form-hop"))
        .route("/worker.js", move |_| ([("content-type", "text/javascript")], worker))
}

/// Sends each way in turn, and gives how often the site got each write.
async fn times_seen(rig: &Rig, site: &Site, origin: &str, ways: &[(&'static str, &str, &str)]) -> Vec<usize> {
    for (round, (path, _, send)) in ways.iter().enumerate() {
        rig.go(&format!("{origin}/page{path}")).await;
        site.await_notes(round + 1).await;
        rig.js(&format!("setTimeout(() => {{ {send} }})")).await;
        let first_hop = match *path {
            "/hop" => "/307",
            "/form-hop" => "/308",
            path => path,
        };
        rig.log.answer(first_hop).await;
    }
    ways.iter().map(|(path, ..)| site.hits(&format!("POST {path}")).len()).collect()
}

#[tokio::test]
async fn chromium_repeats_a_write_that_is_only_allowed() {
    let site = dropping_site().start().await;
    let front = Front::start(&site, Setup::default()).await;
    let seen =
        times_seen(&Rig::start(ALLOW).await, &site, &format!("http://127.0.0.1:{}", front.port), WAYS).await;
    assert!(seen.iter().all(|times| *times > 1), "these tests no longer provoke a repeat: {seen:?}");
}

#[tokio::test]
async fn no_kind_of_write_is_repeated() {
    for judge in [ONCE, GUARDED] {
        let site = dropping_site().start().await;
        let front = Front::start(&site, Setup::default()).await;
        let rig = Rig::start(judge).await;
        let seen = times_seen(&rig, &site, &format!("http://127.0.0.1:{}", front.port), WAYS).await;
        assert_eq!(seen, [1; WAYS.len()]);
        assert_eq!(rig.log.answer("/form").await.status, None);
    }
}

#[tokio::test]
async fn nor_over_tls_or_http2() {
    let authority = Authority::new();
    let options = Options { ca_file: Some(authority.file.path().into()), ..Options::default() };
    let browser = rutter::browser::Browser::start(&options).await.unwrap();
    let ways = [WAYS[0], WAYS[1], WAYS[4]];
    for (protocol, version) in [("http/1.1", "HTTP/1.1"), ("h2", "HTTP/2.0")] {
        let site = dropping_site().start().await;
        let front = Front::start(&site, authority.certify("localhost", 2200, protocol)).await;
        let rig = Rig::within(browser.clone(), &options, ONCE).await;
        assert_eq!(
            times_seen(&rig, &site, &format!("https://localhost:{}", front.port), &ways).await,
            [1; 3]
        );
        assert_eq!(site.hits("POST /form")[0].header("x-version"), version);
    }
}

#[tokio::test]
async fn an_upload_from_a_cross_origin_frame_goes_once_and_whole() {
    let form = "<form method=post action=/upload enctype=multipart/form-data><input type=file name=f><button>Go</button></form>";
    let site = Site::new()
        .route("/", |hit| crate::site::html(&format!("<iframe src='{}'></iframe>", hit.field("frame"))))
        .page("/frame", format!("{form}{WARM}"))
        .route("POST /upload", |_| hang_up())
        .start()
        .await;
    let front = Front::start(&site, Setup::default()).await;
    let (file, content) = (tempfile::NamedTempFile::new().unwrap(), "receipt ".repeat(200_000));
    std::fs::write(&file, &content).unwrap();

    let rig = Rig::start(ONCE).await;
    rig.go(&site.at(&format!("/?frame=http://localhost:{}/frame", front.port))).await;
    site.await_notes(1).await;
    rig.perform(Gesture::Upload(css("input"), file.path().into())).await.unwrap();
    rig.click("button").await;
    assert_eq!(rig.log.answer("/upload").await.status, None);
    assert!(rig.log.request("/upload").await.body.contains("[file]"));
    let uploads = site.hits("POST /upload");
    assert_eq!(uploads.len(), 1);
    assert!(uploads[0].body.contains(&content));
}

#[tokio::test]
async fn the_page_gets_cookies_redirects_and_streams() {
    let read_one = "const { body } = await fetch('/stream', { method: 'POST' });
                    note(new TextDecoder().decode((await body.getReader().read()).value))";
    let site = Site::new()
        .page("/", "<form method=post action=/pay><button>Pay</button></form>")
        .route("POST /pay", |_| {
            ([("set-cookie", "paid=1; HttpOnly"), ("connection", "close")], redirect("/done"))
        })
        .page("/done", format!("<script type=module>{read_one}</script>"))
        .route("POST /stream", |_| {
            let first = futures::stream::iter([Ok::<_, std::io::Error>("first")]);
            (
                [("content-type", "application/json")],
                Body::from_stream(first.chain(futures::stream::pending())),
            )
        })
        .start()
        .await;
    let rig = Rig::start(ONCE).await;
    rig.go(&site.url).await;
    rig.click("button").await;
    assert_eq!(site.await_notes(1).await, ["first"]);
    assert_eq!(site.hits("/done")[0].header("cookie"), "paid=1");
    let answer = rig.log.answer("/pay").await;
    assert_eq!((answer.status, answer.redirects), (Some(303), vec![site.at("/done")]));
}

#[tokio::test]
async fn other_requests_go_on_beside_a_slow_write_on_a_server_that_keeps_no_connection() {
    let polled = Arc::new(Notify::new());
    let finish = polled.clone();
    let site = Site::new()
        .page("/", "")
        .route_async("POST /slow", move |_| {
            let finish = finish.clone();
            async move {
                finish.notified().await;
                ([("connection", "close")], "paid").into_response()
            }
        })
        .route("/progress", |_| ([("connection", "close")], "busy"))
        .start()
        .await;
    let rig = Rig::start(ONCE).await;
    rig.go(&site.url).await;
    rig.js("fetch('/slow', { method: 'POST' }).then((reply) => reply.text()).then(note)").await;
    site.await_hits("POST /slow", 1).await;
    // Connections that are written to while the write leaves might be carrying it.
    tokio::time::sleep(Duration::from_secs(2)).await;
    for round in 1..=3 {
        rig.js("fetch('/progress').then((reply) => reply.text()).then(note, () => note('failed'))").await;
        site.await_notes(round).await;
    }
    polled.notify_one();
    assert_eq!(site.await_notes(4).await, ["busy", "busy", "busy", "paid"]);
}

#[tokio::test]
async fn a_guarded_write_costs_the_page_no_request_that_left_with_it() {
    let polled = Arc::new(Notify::new());
    let finish = polled.clone();
    let site = Site::new()
        .page("/", "")
        .route_async("POST /slow", move |_| finish.clone().notified_owned())
        .route("POST /progress", |_| ([("connection", "close")], "busy"))
        .start()
        .await;
    let rig = Rig::start(GUARDED).await;
    rig.go(&site.url).await;
    let script = "const post = (path) => fetch(path, { method: 'POST' }).then((reply) => reply.text(), () => 'failed');
        post('/slow');
        return [await post('/progress'), await post('/progress'), await post('/progress')].join()";
    assert_eq!(rig.js(script).await, "busy,busy,busy");
    polled.notify_one();
    assert_eq!(rig.log.answer("/slow").await.status, Some(200));
}
