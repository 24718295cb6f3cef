//! Requests wait for their verdict, and the run hears what became of them.

use rutter::browser::Verdict;
use rutter::model::{Gesture, Hitch};

use super::rig::{ALLOW, Entry, Judge, Rig, closed_port};
use crate::site::{Site, redirect, status};

const NO_WRITES: Judge = |request| if request.is_write() { Verdict::Block } else { Verdict::Allow };
const NOT_THERE: Judge =
    |request| if request.url.contains("/there") { Verdict::Block } else { Verdict::Allow };

#[tokio::test]
async fn no_frame_or_worker_gets_a_blocked_write_out() {
    const TRY: &str = "const attempt = (by) => fetch('/write?' + by, { method: 'POST' }).catch(() => fetch('/note?value=' + by));";
    let script =
        |body: &'static str| move |_| ([("content-type", "text/javascript")], format!("{TRY}{body}"));
    let site = Site::new()
        .page(
            "/",
            format!(
                "<iframe src={{other}}/frame></iframe><script>{TRY}
                 new Worker('/worker.js'); new SharedWorker('/shared.js'); navigator.sendBeacon('/write?beacon');
                 navigator.serviceWorker.oncontrollerchange = () => attempt('page');
                 navigator.serviceWorker.register('/service.js');</script>"
            ),
        )
        .page("/frame", format!("<script>{TRY} attempt('frame')</script>"))
        .route("/worker.js", script("attempt('worker')"))
        .route("/shared.js", script("attempt('shared')"))
        .route(
            "/service.js",
            script(
                "onactivate = (event) => event.waitUntil(attempt('service').then(() => clients.claim()));
                 onfetch = (event) => event.respondWith(fetch(event.request));",
            ),
        )
        .start()
        .await;
    let rig = Rig::start(NO_WRITES).await;
    rig.go(&site.url).await;
    let mut refused = site.await_notes(5).await;
    refused.sort();
    assert_eq!(refused, ["frame", "page", "service", "shared", "worker"]);
    rig.log.request("?beacon").await;
    assert_eq!(site.hits("POST /write").len(), 0);
    assert!(!rig.log.entries().iter().any(|entry| !matches!(entry, Entry::Request(_))));
}

#[tokio::test]
async fn redirects_and_pop_ups_are_stopped_before_they_leave() {
    let site = Site::new()
        .page("/", "<a href=/there?link target=_blank>Open</a><button onclick=\"window.open('/there?script')\">Open</button>")
        .route("/away", |hit| redirect(&format!("{}/there", hit.other)))
        .start()
        .await;
    let rig = Rig::start(NOT_THERE).await;
    rig.go(&site.url).await;
    let blocked = rig.perform(Gesture::Goto(site.at("/away"))).await;
    assert!(matches!(blocked, Err(Hitch::Failed(_))), "{blocked:?}");
    for (selector, path) in [("a", "?link"), ("button", "?script")] {
        rig.click(selector).await;
        let request = rig.log.request(path).await;
        assert!(request.top_level && request.caused);
    }
    rig.go(&site.url).await;
    assert_eq!(site.hits("/there").len(), 0);
}

#[tokio::test]
async fn only_what_a_gesture_led_to_is_caused() {
    let post = "const post = (path) => fetch(path, { method: 'POST', body: 'né' });";
    let site = Site::new()
        .page(
            "/",
            format!(
                "<script>{post} post('/loading')</script>
                 <button onclick=\"navigator.sendBeacon('/beacon'); post('/clicked').then(() => location = '/bridge')\">Go</button>"
            ),
        )
        .page("/bridge", "<form method=post action=/bank></form><script>document.forms[0].submit()</script>")
        .page("POST /bank", format!("<script>{post} post('/stats')</script>"))
        .start()
        .await;
    let rig = Rig::start(ALLOW).await;
    rig.go(&site.url).await;
    rig.log.answer("/loading").await;
    rig.click("button").await;
    for (path, caused) in
        [("/loading", false), ("/beacon", false), ("/clicked", true), ("/bank", true), ("/stats", false)]
    {
        assert_eq!(rig.log.request(path).await.caused, caused, "{path}");
    }
    assert_eq!(rig.log.request("/clicked").await.body, "né");
    assert_eq!(rig.log.answer("/clicked").await.status, Some(404));
}

#[tokio::test]
async fn a_limit_follows_the_answer_and_concerns_only_what_the_run_awaits() {
    let site = Site::new()
        .page("/", "<script>fetch('/own').then(() => note('own'))</script><form method=post action=/add><button>Add</button></form>")
        .route("/own", |_| status(429))
        .route("/down", |_| status(503))
        .route("POST /add", |_| redirect("/cart"))
        .route("/cart", |_| (axum::http::StatusCode::SERVICE_UNAVAILABLE, [("Retry-After", "7")], "Later"))
        .start()
        .await;
    let rig = Rig::start(ALLOW).await;
    rig.go(&site.url).await;
    site.await_notes(1).await;
    rig.js("fetch('/down').then(() => note('down'))").await;
    site.await_notes(2).await;
    rig.click("button").await;
    rig.log.first(|entry| matches!(entry, Entry::Limited(..)).then_some(())).await;
    let mut told = rig.log.entries();
    told.retain(|entry| !matches!(entry, Entry::Request(_)));
    let [Entry::Answered(answer), limited] = &told[..] else { panic!("{told:#?}") };
    assert_eq!((answer.status, &answer.redirects[..]), (Some(303), &[site.at("/cart")][..]));
    assert_eq!(*limited, Entry::Limited(site.at("/cart"), Some("7".into())));
}

#[tokio::test]
async fn an_error_status_without_a_body_is_still_an_answer() {
    let site = Site::new()
        .page("/", "<form method=post><button>Go</button></form>")
        .route("POST /", |_| status(429));
    let (site, rig) = (site.start().await, Rig::start(ALLOW).await);
    rig.go(&site.url).await;
    let _ = rig.perform(Gesture::Click(super::rig::css("button"))).await;
    assert_eq!(rig.log.answer("/").await.status, Some(429));
    rig.log.first(|entry| (*entry == Entry::Limited(site.at("/"), None)).then_some(())).await;
}

#[tokio::test]
async fn a_site_that_is_down_is_named_with_the_reason() {
    let ((_socket, url), rig) = (closed_port(), Rig::start(ALLOW).await);
    let hitch = rig.perform(Gesture::Goto(url)).await.unwrap_err();
    assert!(matches!(&hitch, Hitch::Unreachable(reason) if reason.contains("refused")), "{hitch:?}");
    rig.log
        .first(|entry| {
            matches!(entry, Entry::Unreachable(_, reason) if reason.contains("refused")).then_some(())
        })
        .await;
}

#[tokio::test]
async fn a_write_whose_page_is_left_ends_without_an_answer() {
    let site =
        Site::new().page("/", "").route_async("POST /slow", |_| std::future::pending::<()>()).start().await;
    let rig = Rig::start(super::rig::ONCE).await;
    rig.go(&site.url).await;
    rig.js("fetch('/slow', { method: 'POST' })").await;
    site.await_hits("POST /slow", 1).await;
    rig.go(&site.at("/?again")).await;
    assert_eq!(rig.log.answer("/slow").await.status, None);
    rig.js("note('alive')").await;
    assert_eq!(site.await_notes(1).await, ["alive"]);
    assert!(!rig.log.entries().iter().any(|entry| matches!(entry, Entry::Unreachable(..))));
}
