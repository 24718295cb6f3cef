//! The client behind the `Http` action.

use std::time::Duration;

use axum::body::Body;
use axum::response::Redirect;
use rutter::browser::{HttpClient, HttpRequest, MAX_BODY, Options, Verdict};
use rutter::model::{Hitch, TabId};

use super::front::{Front, Setup, hang_up};
use super::rig::{ALLOW, Entry, Judge, Log, Rig, request};
use crate::site::{Site, redirect, status};

fn client(judge: Judge) -> (HttpClient, Log) {
    let (log, notices) = Log::start(judge);
    (HttpClient::new(&Options::default(), notices).unwrap(), log)
}

#[tokio::test]
async fn it_shares_cookies_with_the_browser() {
    let site = Site::new()
        .route("/login", |_| ([("set-cookie", "page=1; HttpOnly")], "In"))
        .route("/api", |_| [("set-cookie", "api=2")])
        .route("/logout", |_| [("set-cookie", "page=; Max-Age=0")])
        .page("/", "")
        .start()
        .await;
    let rig = Rig::start(ALLOW).await;
    rig.go(&site.at("/login")).await;
    for url in [site.at("/api"), format!("{}/api", site.other), site.at("/logout")] {
        rig.get(&url).await.unwrap();
    }
    rig.go(&site.url).await;
    let sent: Vec<_> = site.hits("/api").iter().map(|hit| hit.header("cookie").to_owned()).collect();
    assert_eq!(sent, ["page=1", ""]);
    assert_eq!(site.hits("/")[0].header("cookie"), "api=2");
}

#[tokio::test]
async fn redirects_keep_cookies_and_leave_credentials_behind() {
    let site = Site::new()
        .route("POST /a", |_| ([("set-cookie", "jar=1")], Redirect::temporary("/b")))
        .route("POST /b", |hit| redirect(&format!("{}/c", hit.other)))
        .route("/c", |_| ([("content-type", "text/plain; charset=latin1")], &b"caf\xe9"[..]))
        .start()
        .await;
    let (client, log) = client(ALLOW);
    let headers = vec![("X-Api-Key".into(), "key\n".into())];
    let post = HttpRequest { headers, json: Some(serde_json::json!([1])), ..request("post", &site.at("/a")) };
    assert_eq!(client.send(None, TabId(0), post).await.unwrap().text, "café");

    let (b, c) = (&site.hits("POST /b")[0], &site.hits("/c")[0]);
    assert_eq!([&b.body, b.header("cookie"), b.header("x-api-key")], ["[1]", "jar=1", "key"]);
    assert_eq!([&c.body, c.header("cookie"), c.header("x-api-key"), c.header("content-type")], [""; 4]);
    let answer = log.answer("/a").await;
    assert_eq!(
        (answer.status, answer.redirects),
        (Some(307), vec![site.at("/b"), format!("{}/c", site.other)])
    );
}

#[tokio::test]
async fn each_hop_needs_a_verdict_and_loops_end() {
    let site = Site::new()
        .route("/away", |_| redirect("/there"))
        .route("/file", |_| redirect("file:///nowhere"))
        .route("/loop", |_| redirect("/loop"));
    let site = site.start().await;
    let (client, _) = client(|it| if it.url.ends_with("/there") { Verdict::Block } else { Verdict::Allow });
    for (path, reason) in [("/away", "blocked"), ("/file", "not an http"), ("/loop", "more than 20")] {
        let hitch = client.send(None, TabId(0), request("GET", &site.at(path))).await.unwrap_err();
        assert!(matches!(&hitch, Hitch::Failed(text) if text.contains(reason)), "{hitch:?}");
    }
    assert_eq!(site.hits("/there").len(), 0);
}

#[tokio::test]
async fn a_write_is_sent_once_and_always_reported() {
    let site = Site::new()
        .route("POST /busy", |_| ([("retry-after", "3")], status(429)))
        .route("POST /drop", |_| hang_up())
        .route_async("POST /slow", |_| std::future::pending::<()>());
    let site = site.start().await;
    let front = Front::start(&site, Setup::default()).await;
    let post = |path| request("POST", &format!("http://127.0.0.1:{}{path}", front.port));
    let (client, log) = client(ALLOW);

    assert_eq!(client.send(None, TabId(0), post("/busy")).await.unwrap().status, 429);
    assert!(matches!(client.send(None, TabId(0), post("/drop")).await, Err(Hitch::Unreachable(_))));
    let slow = HttpRequest { timeout: Duration::from_millis(200), ..post("/slow") };
    assert!(matches!(client.send(None, TabId(0), slow).await, Err(Hitch::TimedOut(_))));
    assert_eq!([log.answer("/drop").await.status, log.answer("/slow").await.status], [None, None]);
    assert!(
        matches!(&log.entries()[1..3], [Entry::Answered(_), Entry::Limited(_, Some(wait))] if wait == "3")
    );
    assert_eq!(site.hits("POST /drop").len(), 1);
}

#[tokio::test]
async fn an_endless_body_is_refused() {
    let chunk = axum::body::Bytes::from(vec![b'x'; 1 << 20]);
    let endless = move |_| Body::from_stream(futures::stream::repeat(Ok::<_, String>(chunk.clone())));
    let site = Site::new().route("/", endless).start().await;
    let hitch = client(ALLOW).0.send(None, TabId(0), request("GET", &site.url)).await.unwrap_err();
    assert!(hitch.to_string().contains(&format!("limit of {} MiB", MAX_BODY >> 20)), "{hitch}");
}
