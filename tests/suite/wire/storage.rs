//! Saving a context's logins, and restoring them in another.

use rutter::browser::{Options, Storage};
use serde_json::json;

use super::rig::{ALLOW, Rig};
use crate::site::{Site, html};

#[tokio::test]
async fn cookies_and_storage_of_every_origin_come_back_once() {
    let site = Site::new()
        .route("/login", |_| ([("set-cookie", "sid=1; HttpOnly; SameSite=Strict")], html("")))
        .page("/", "<script>note(JSON.stringify([{ ...localStorage }, { ...sessionStorage }]))</script>");
    let site = site.start().await;
    let first = Rig::start(ALLOW).await;
    first.go(&site.at("/login")).await;
    first.js("localStorage.token = '</script>é'; localStorage.old = 1; delete localStorage.old; sessionStorage.step = 2").await;
    first.go(&format!("{}/login", site.other)).await;
    first.js("localStorage.other = 3; return new Promise((done) => setTimeout(done, 200))").await;
    let saved = first.context.save().await.unwrap();
    let saved: Storage = serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap();

    let second = Rig::within(first.browser.clone(), &Options::default(), ALLOW).await;
    assert_eq!(second.context.save().await.unwrap(), Storage::default());
    second.context.restore(&saved).await.unwrap();
    assert_eq!(second.context.save().await.unwrap(), saved);
    for (round, origin) in [&site.other, &site.url, &site.url].into_iter().enumerate() {
        second.go(origin).await;
        site.await_notes(round + 1).await;
        second.js("localStorage.clear(); sessionStorage.clear()").await;
    }
    let expected =
        [json!([{ "other": "3" }, {}]), json!([{ "token": "</script>é" }, { "step": "2" }]), json!([{}, {}])];
    assert_eq!(site.notes(), expected.map(|it| it.to_string()));
    assert!(site.hits("/").iter().all(|hit| hit.header("cookie") == "sid=1"));
}
