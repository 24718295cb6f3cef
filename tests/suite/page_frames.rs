//! Targets and input reach into frames, shadow roots and pop-ups, and native dialogs get their answer.

use rutter::browser::Order;
use rutter::model::{DialogReply, Gesture, Probe, TabId};

use crate::driver::*;
use crate::site::{PATIENCE, Site};

const FORM: &str = "<label>Card <input id=card></label><button onclick='note(card.value)'>Pay</button>";

#[tokio::test]
async fn works_in_frames_of_any_origin() {
    let browser = browser().await;
    for top in [
        "<iframe src={other}/form style='margin: 2000px 300px; scale: 0.7'></iframe>",
        "<iframe src={other}/outer width=500 height=400></iframe>",
        // Touching a frame's first, empty document makes its page take over that window.
        "<iframe src=/form></iframe><script>frames[0].touched = true</script>",
        "<p style='height: 9000px'></p><iframe src=/form loading=lazy></iframe>",
        "<frameset cols=50%,50%><frame src=/missing><frame src=/form></frameset>",
        "<body><script>fetch('/form').then((it) => it.text()).then((html) => {
           const { contentDocument: inner } = document.body.appendChild(document.createElement('iframe'));
           inner.open(); inner.write(html); inner.close() })</script>",
    ] {
        println!("{top}");
        let site =
            Site::new().page("/", top).page("/outer", "<iframe src={url}/form></iframe>").page("/form", FORM);
        let driver = Driver::on_site(&browser, site).await;
        driver.does(fill("Card", "4242")).await;
        driver.does(click("Pay")).await;
        driver.noted(&["4242"]).await;
    }
}

#[tokio::test]
async fn works_in_shadow_roots() {
    let browser = browser().await;
    let button = "<button onclick=note(1)><slot></slot></button>";
    for html in [
        format!("<p id=p>Go</p><script>p.attachShadow({{ mode: 'closed' }}).innerHTML = '{button}'</script>"),
        format!("<div><template shadowrootmode=open>{button}</template>Go</div>"),
        format!("<div><template shadowrootmode=closed>{button}</template>Go</div>"),
    ] {
        check(&browser, &html, [click("Go")], &["1"]).await;
    }
}

#[tokio::test]
async fn takes_over_pop_ups() {
    let browser = browser().await;
    for opener in [
        "<a href=# onclick='window.open(`/form`)'>Open</a>",
        "<a href=# onclick='window.open(`{other}/form`, `pay`, `width=400,height=300`)'>Open</a>",
        "<a href=# onclick='const it = window.open(); setTimeout(() => it.location = `/form`, 200)'>Open</a>",
        "<a href=/form target=_blank>Open</a>",
    ] {
        println!("{opener}");
        let site = Site::new().page("/", opener).page("/form", format!("{FORM}<img src=/hang>"));
        let driver =
            Driver::on_site(&browser, site.route_async("/hang", |_| std::future::pending::<()>())).await;
        let [opened] = driver.arms(Gesture::Click(named("link", "Open")), [Probe::Popup]).await;
        driver.awaits_true(opened).await;
        let popup = driver.context.adopt(TabId(1), TabId(0), PATIENCE).await.unwrap();
        for gesture in [fill("Card", "4242"), click("Pay")] {
            popup.perform(&gesture, order()).await.unwrap();
        }
        driver.noted(&["4242"]).await;
    }
}

#[tokio::test]
async fn answers_native_dialogs() {
    let html = "<button onclick='alert(`Hello`); note(prompt(`Name?`))'>Ask</button>";
    let driver = Driver::on(&browser().await, html).await;
    let answer = Order { dialog: DialogReply::Answer("Ada".into()), ..order() };
    driver.tab.perform(&click("Ask"), answer).await.unwrap();
    driver.noted(&["Ada"]).await;
    assert_eq!(driver.heard().await.dialogs, [("Hello".into(), false), ("Name?".into(), false)]);
    let refusal = driver.tab.perform(&click("Ask"), order()).await.unwrap_err();
    assert!(refusal.to_string().contains("Name?"), "{refusal}");
    driver.noted(&["Ada", "null"]).await;
}

#[tokio::test]
async fn works_where_scripts_are_forbidden() {
    let site = Site::new()
        .page("/", "<iframe sandbox=allow-forms src=/form></iframe>")
        .page("/form", "<form action=/note><input name=value aria-label=Card><button>Pay</button></form>");
    let driver = Driver::on_site(&browser().await, site).await;
    driver.does(fill("Card", "4242")).await;
    driver.does(click("Pay")).await;
    driver.noted(&["4242"]).await;
}
