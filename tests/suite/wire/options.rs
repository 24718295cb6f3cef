//! Viewport, locale, proxy, private authorities, and attaching.

use std::process::Stdio;

use rutter::browser::{Browser, Options};
use rutter::model::{Gesture, Hitch};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::front::{Authority, Front, Setup, hang_up};
use super::rig::{ALLOW, ONCE, Rig, closed_port};
use crate::site::{Site, redirect};

/// Why the page, and then the HTTP client, refused an address for good.
async fn refusals(rig: &Rig, url: &str) -> [String; 2] {
    [rig.perform(Gesture::Goto(url.into())).await.map(drop), rig.get(url).await.map(drop)].map(
        |it| match it {
            Err(Hitch::Failed(reason)) => reason,
            other => panic!("{url} gave {other:?}"),
        },
    )
}

#[tokio::test]
async fn viewport_and_locale_reach_the_page_and_the_site() {
    let site = Site::new().page("/", "").start().await;
    let rig = Rig::with(
        Options { viewport: (700, 500), locale: Some("de-DE".into()), ..Options::default() },
        ALLOW,
    )
    .await;
    rig.go(&site.url).await;
    rig.get(&site.url).await.unwrap();
    let seen =
        rig.js("return [innerWidth, innerHeight, navigator.language, (1234.5).toLocaleString()]").await;
    assert_eq!(seen, json!([700, 500, "de-DE", "1.234,5"]));
    assert!(site.hits("/").iter().all(|hit| hit.header("accept-language").starts_with("de-DE")));
    assert!(site.hits("/")[0].header("user-agent").starts_with("Mozilla"));
}

#[tokio::test]
async fn a_private_authority_switches_no_other_check_off() {
    let (site, ours, theirs) = (Site::new().page("/", "").start().await, Authority::new(), Authority::new());
    let rig =
        Rig::with(Options { ca_file: Some(ours.file.path().into()), ..Options::default() }, ALLOW).await;
    for (authority, host, until) in
        [(&ours, "localhost", 2001), (&ours, "other.test", 2200), (&theirs, "localhost", 2200)]
    {
        let front = Front::start(&site, authority.certify(host, until, "h2")).await;
        let reasons = refusals(&rig, &format!("https://localhost:{}/", front.port)).await;
        assert!(reasons.iter().all(|reason| reason.contains("certificate")), "{reasons:?}");
    }
    assert_eq!(site.hits("/").len(), 0);

    let front = Front::start(&site, ours.certify("localhost", 2200, "h2")).await;
    let url = format!("https://localhost:{}/", front.port);
    rig.go(&url).await;
    rig.get(&url).await.unwrap();
    refusals(&Rig::start(ALLOW).await, &url).await;
    assert_eq!(site.hits("/").len(), 2);
}

#[tokio::test]
async fn a_proxy_with_a_login_carries_everything() {
    let site =
        Site::new().page("/", "<form method=post><button>Pay</button></form>").route("POST /", |_| hang_up());
    let (site, authority) = (site.start().await, Authority::new());
    let secure = Front::start(&site, authority.certify("portal.test", 2200, "h2")).await;
    // "ada:p@ss"
    let setup = Setup { login: Some("Basic YWRhOnBAc3M="), tunnel_to: Some(secure.port), tls: None };
    let proxy = Front::start(&site, setup).await;
    let through = |login: &str| Options {
        proxy: Some(format!("http://{login}@127.0.0.1:{}", proxy.port)),
        ..Options::default()
    };

    let rig =
        Rig::with(Options { ca_file: Some(authority.file.path().into()), ..through("ada:p%40ss") }, ONCE)
            .await;
    for url in ["https://portal.test/", "http://portal.test/"] {
        rig.go(url).await;
        assert_eq!(rig.get(url).await.unwrap().status, 200);
    }
    rig.js("setTimeout(() => document.forms[0].submit())").await;
    assert_eq!(rig.log.answer("portal.test/").await.status, None);
    assert_eq!((site.hits("/").len(), site.hits("POST /").len()), (4, 1));

    let reasons = refusals(&Rig::with(through("ada:wrong"), ALLOW).await, "https://portal.test/").await;
    assert!(
        reasons.iter().all(|reason| reason.contains("proxy") && !reason.contains("wrong")),
        "{reasons:?}"
    );
}

#[tokio::test]
async fn a_socks_proxy_gets_the_login_and_looks_names_up() {
    let site = Site::new().page("/", "").start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = Some(format!("socks5://ada:key@{}", listener.local_addr().unwrap()));
    let address = site.url.replace("http://", "");
    let dialogue: [(&[u8], &[u8]); 3] = [
        (b"", b"\x05\x02"),
        (b"\x03ada\x03key", b"\x01\x00"),
        (b"\x0bportal.test\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
    ];
    let serve = move |mut near: TcpStream, address: String| async move {
        for (expected, answer) in dialogue {
            let mut heard = Vec::new();
            near.read_buf(&mut heard).await?;
            near.write_all(if heard.ends_with(expected) { answer } else { b"\x05\xff" }).await?;
        }
        tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(address).await?).await
    };
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(serve(near, address.clone()));
        }
    });
    let rig = Rig::with(Options { proxy, ..Options::default() }, ALLOW).await;
    rig.go("http://portal.test/").await;
    rig.get("http://portal.test/").await.unwrap();
    assert_eq!(site.hits("/").len(), 2);
}

#[tokio::test]
async fn bad_options_are_refused_with_the_reason() {
    let (_socket, nobody) = closed_port();
    let (site, not_pem) = (Site::new().start().await, tempfile::NamedTempFile::new().unwrap());
    let with = |change: &dyn Fn(&mut Options)| {
        let mut options = Options::default();
        change(&mut options);
        options
    };
    let cases = [
        (with(&|it| it.executable = Some("/nowhere/chromium".into())), "install"),
        (with(&|it| it.viewport = (0, 9)), "0x9"),
        (with(&|it| it.locale = Some("de_DE.UTF-8".into())), "language tag"),
        (with(&|it| it.proxy = Some("ftp://ada:hunter2@host".into())), "http://HOST:PORT"),
        (with(&|it| it.ca_file = Some("/nowhere/ca.pem".into())), "/nowhere/ca.pem cannot be read"),
        (with(&|it| it.ca_file = Some(not_pem.path().into())), "as PEM"),
        (with(&|it| it.attach = Some(format!("{nobody}/?token=hunter2"))), "--remote-debugging-port"),
        (with(&|it| it.attach = Some(site.url.clone())), "not a browser"),
    ];
    for (options, reason) in cases {
        let error = Browser::start(&options).await.err().expect(reason).to_string();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn an_attached_browser_lends_its_logins_and_keeps_its_tabs() {
    let beat = "<script>localStorage.token = 'mine'; setInterval(() => fetch('/beat', { method: 'POST' }), 50)</script>";
    let site = Site::new()
        .route("/theirs", move |_| ([("set-cookie", "sid=7; HttpOnly")], crate::site::html(beat)))
        .page("/", "<form method=post action=/pay><input name=a value=1><button>Pay</button></form>")
        .route("POST /pay", |_| ([("set-cookie", "paid=1")], redirect("/done")))
        .page("/done", "<script>note(localStorage.token)</script>")
        .route("POST /drop", |_| hang_up());
    let site = site.start().await;
    let front = Front::start(&site, Setup::default()).await;
    let origin = format!("http://127.0.0.1:{}", front.port);

    let profile = tempfile::tempdir().unwrap();
    let mut theirs = tokio::process::Command::new(
        chromiumoxide::detection::default_executable(Default::default()).unwrap(),
    );
    theirs.args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--remote-debugging-port=0",
    ]);
    theirs.args([
        "--disable-component-update",
        "--disable-background-timer-throttling",
        "--password-store=basic",
    ]);
    theirs.arg(format!("--user-data-dir={}", profile.path().display())).arg(format!("{origin}/theirs"));
    let mut theirs = theirs.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut said = BufReader::new(theirs.stderr.take().unwrap()).lines();
    let server = loop {
        if let Some((_, socket)) = said.next_line().await.unwrap().unwrap().split_once("listening on ws://") {
            break format!("http://{}", socket.split('/').next().unwrap());
        }
    };
    tokio::spawn(async move { while let Ok(Some(_)) = said.next_line().await {} });
    site.await_hits("POST /beat", 1).await;

    let rig = Rig::with(Options { attach: Some(server.clone()), ..Options::default() }, ONCE).await;
    rig.go(&origin).await;
    rig.click("button").await;
    assert_eq!(site.await_notes(1).await, ["mine"]);
    let pay = &site.hits("POST /pay")[0];
    assert_eq!(
        [&pay.body, pay.header("cookie"), site.hits("/done")[0].header("cookie")],
        ["a=1", "sid=7", "sid=7; paid=1"]
    );
    rig.js("fetch('/drop', { method: 'POST' }).catch(() => note('dropped'))").await;
    site.await_notes(2).await;
    assert_eq!(site.hits("POST /drop").len(), 1);
    assert!(!format!("{:?}", rig.log.entries()).contains("/beat"));
    assert_eq!(rig.context.save().await.unwrap(), Default::default());

    rig.context.close().await;
    rig.browser.close().await;
    site.await_hits("POST /beat", site.hits("POST /beat").len() + 2).await;
    let list = super::rig::request("GET", &format!("{server}/json/list"));
    let tabs = rig.http.send(None, Default::default(), list).await.unwrap().text;
    assert!(tabs.contains("/theirs") && !tabs.contains("/done"), "{tabs}");
}
