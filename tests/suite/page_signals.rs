//! Signals count from the moment of the input, and survive what pages do.

use rutter::model::{Gesture, Probe};

use crate::driver::*;
use crate::site::Site;

#[tokio::test]
async fn each_signal_follows_its_cause() {
    let browser = browser().await;
    let rest = "<p id=p>Old</p><input id=f disabled aria-label=Entry><input id=g aria-label=Other>\
        <h2 id=far style='margin-top: 3000px'>Far</h2>";
    for (reaction, probe) in [
        ("p.innerText = `Saved`; setTimeout(() => p.remove(), 16)", Probe::Appears(text("Saved"))),
        ("p.style.opacity = 0", Probe::Hidden(text("Old"))),
        ("f.disabled = false", Probe::Enabled(field("Entry"))),
        ("g.focus()", Probe::Focused(field("Other"))),
        ("far.scrollIntoView()", Probe::InView(text("Far"))),
        ("history.pushState(0, ``, `/zoë/2`)", Probe::Url(pattern("*/zoë/2"))),
        ("document.title = `Inbox (1)`", Probe::Title(pattern("Inbox*"))),
        ("window.cart = [1]", Probe::Store("cart.length".into())),
        ("p.innerText = `New`", Probe::Changes(css("#p"))),
        ("p.style.height = `90px`", Probe::Resizes(css("#p"))),
        ("fetch(`/nothing`)", Probe::Response(pattern("*/nothing"), Some(404))),
        ("p.dispatchEvent(new Event(`saved`))", Probe::PageEvent("saved".into())),
        ("missing()", Probe::PageError),
    ] {
        let html = format!(
            "<button onclick='fetch(`/`).then(() => setTimeout(() => {{ {reaction} }}))'>Go</button>{rest}"
        );
        let driver = Driver::on(&browser, &html).await;
        let [before] = driver.arms(Gesture::Look, [probe.clone()]).await;
        assert_eq!(driver.readings(before).await, [false; 0], "{probe:?}");
        let [watch] = driver.arms(click("Go"), [probe]).await;
        driver.awaits_true(watch).await;
        driver.close().await;
    }
}

#[tokio::test]
async fn what_was_there_before_does_not_appear() {
    let html = "<div id=box><h1>Form</h1><p>Saved</p></div>\
        <button onclick='box.innerHTML += ``; setTimeout(() => box.after(`Failed`), 50)'>Go</button>";
    let driver = Driver::on(&browser().await, html).await;
    let [saved, failed] =
        driver.arms(click("Go"), ["Saved", "Failed"].map(|it| Probe::Appears(text(it)))).await;
    driver.awaits_true(failed).await;
    assert_eq!(driver.readings(saved).await, [false; 0]);
}

#[tokio::test]
async fn watches_go_along_to_the_next_document_and_through_a_storm() {
    let storm =
        "<div id=s hidden></div><script>setInterval(() => s.innerHTML = '<i></i>'.repeat(2000), 4)</script>";
    let next = format!("<h1>Next</h1><button onclick='this.after(`Calm`)'>Go</button>{storm}");
    let site = Site::new().page("/", "<h1>Start</h1><a href={other}/next>On</a>").page("/next", next);
    let driver = Driver::on_site(&browser().await, site).await;
    let probes = [Probe::Visible(text("Next")), Probe::Visible(text("Start")), Probe::Appears(text("Calm"))];
    let [next, start, calm] = driver.arms(Gesture::Click(named("link", "On")), probes).await;
    driver.awaits_true(next).await;
    assert!(!driver.readings(start).await.contains(&true));
    driver.awaits("a storm", |heard| heard.storms > 0).await;
    driver.does(click("Go")).await;
    driver.awaits_true(calm).await;
    assert_eq!(driver.heard().await.aims.pop().unwrap().origin, driver.site.other);
    driver.does(Gesture::Back).await;
    assert!(driver.holds(Probe::Visible(text("Start"))).await);
    assert_eq!(driver.heard().await.addresses.last(), Some(&driver.site.at("/")));
}

#[tokio::test]
async fn a_modal_dialog_hides_the_rest() {
    let html = "<p>Saved</p><dialog id=d>News <button>Close</button></dialog><script>d.showModal()</script>";
    let driver = Driver::on(&browser().await, html).await;
    assert!(!driver.holds(Probe::Visible(text("Saved"))).await);
    assert!(!driver.holds(Probe::Hidden(text("Saved"))).await);
    driver.arms(Gesture::Look, [Probe::Visible(text("Saved"))]).await;
    driver.awaits("the dialog", |heard| heard.masks.iter().any(|it| it.text == "News")).await;
}

#[tokio::test]
async fn words_are_found_across_the_parts_of_a_long_page() {
    let rows: String = (1..=500).map(|n| format!("<tr><td>Item {n}<td>{n}0 <i hidden>old</i> kg")).collect();
    let driver =
        Driver::on(&browser().await, &format!("<p>Saved</p><table>{rows}</table>Sum <b>9</b>")).await;
    for (words, is_shown) in [
        ("Saved Item 1", true),
        ("Saved Item 2", false),
        ("2500 kg Item 251", true),
        ("2500 kg Item 252", false),
        ("Item 500 5000 kg Sum 9", true),
        ("Saved*Item 400", true),
        ("old kg Item 7", false),
    ] {
        assert_eq!(driver.holds(Probe::Visible(text(words))).await, is_shown, "{words}");
    }
}
