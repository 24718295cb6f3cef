//! `rutter record`, in a real window under Xvfb with a real mouse and keyboard. What it wrote is then run, and the
//! site has to get from the workflow what it got from the person.
#![cfg(target_os = "linux")]

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::command::{Project, Ran, signal};
use crate::site::{Hit, PATIENCE, Site, html, redirect, status};

/// As the pointer moves, a page tells what is under it, and where on the screen each `data-at` is.
const EYES: &str =
    "<style>iframe { position: fixed; left: 500px; top: 0; width: 400px; height: 400px }</style><script>
addEventListener('pointermove', (event) => {
    const seen = new URLSearchParams({ over: event.target.closest('[data-at]')?.dataset.at ?? '' });
    for (const element of document.querySelectorAll('[data-at]')) {
        const { x, y, width, height } = element.getBoundingClientRect();
        const place = [event.screenX - event.x + x + width / 2, event.screenY - event.y + y + height / 2];
        if (width) seen.set(element.dataset.at, place.map(Math.round).join(' '));
    }
    fetch('/eyes?' + seen);
})</script>";

fn page(body: &str) -> String {
    format!("{EYES}{body}")
}

/// Someone at a screen of their own, with `rutter record` running on it.
struct Person<'a> {
    site: &'a Site,
    project: Project,
    display: String,
    recorder: Child,
    _screen: Screen,
}

/// Xvfb, which takes its socket away only when it is asked to end.
struct Screen(Child);

impl Drop for Screen {
    fn drop(&mut self) {
        self.0.id().inspect(|&id| signal(id, rustix::process::Signal::TERM));
    }
}

impl<'a> Person<'a> {
    async fn at(site: &'a Site) -> Self {
        let mut xvfb = Command::new("Xvfb");
        // It would otherwise start over whenever its only client leaves, and turn the browser away meanwhile.
        xvfb.args(["-noreset", "-displayfd", "1", "-screen", "0", "1280x800x24"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut screen = Screen(xvfb.spawn().expect("`make test` installs Xvfb"));
        let number =
            BufReader::new(screen.0.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        let display = format!(":{number}");
        // The browser that other tests are told to use may have no window.
        let project =
            Project::empty("").env("DISPLAY", &display).env("WAYLAND_DISPLAY", "").env("RUTTER_BROWSER", "");
        let recorder = project.spawn(&format!("record {}", site.url));
        Self { site, project, display, recorder, _screen: screen }
    }

    async fn does(&self, words: &str) {
        self.xdotool(words.split(' ')).await;
    }

    async fn types(&self, text: &str) {
        self.xdotool(["type", text]).await;
    }

    async fn xdotool(&self, arguments: impl IntoIterator<Item = &str>) {
        let done = Command::new("xdotool").args(arguments).env("DISPLAY", &self.display).status().await;
        assert!(done.expect("`make test` installs xdotool").success());
    }

    /// Looks around, on the page and in its frame, until the pointer is on the element.
    async fn finds(&self, name: &str) {
        let began = Instant::now();
        let mut told = self.site.hits("/eyes").len();
        let mut place = String::new();
        for turn in 0.. {
            assert!(began.elapsed() < 2 * PATIENCE, "{name} is not on the screen, after {told} looks");
            let around = format!("{} {}", [400, 800][turn % 2], 400 + turn % 7);
            self.does(&format!("mousemove {}", if place.is_empty() { &around } else { &place })).await;
            tokio::time::sleep(Duration::from_millis(60)).await;
            let news = self.site.hits("/eyes").split_off(told);
            told += news.len();
            if !place.is_empty() && news.last().is_some_and(|hit| hit.field("over") == name) {
                return;
            }
            let places = news.iter().map(|hit| hit.field(name));
            let seen = places.rev().find(|seen| !seen.is_empty());
            // A page that is slow to tell gets another move on the same element.
            let nudged =
                || place.split_once(' ').map(|(x, y)| format!("{} {y}", x.parse::<i32>().unwrap() ^ 1));
            place = seen
                .filter(|seen| *seen != place)
                .or_else(nudged)
                .filter(|_| turn % 16 != 15)
                .unwrap_or_default();
        }
    }

    async fn clicks(&self, name: &str) {
        self.finds(name).await;
        self.does("mousedown 1 sleep 0.08 mouseup 1").await;
    }

    /// Waits for the recorder to end, and gives the workflow, with the ports taken out.
    async fn finishes(self) -> (Project, String) {
        let ran = Ran::of(self.recorder).await;
        assert_eq!(ran.code, Some(0), "{ran:?}");
        assert!(!ran.stderr.contains(PASSWORD), "{ran:?}");
        let text = std::fs::read_to_string(self.project.path("recorded.ron")).unwrap();
        (self.project, text.replace(&self.site.url, "SITE").replace(&self.site.other, "OTHER"))
    }
}

const PASSWORD: &str = "fair-winds-77";

fn bodies(site: &Site, route: &str) -> Vec<String> {
    site.hits(route).into_iter().map(|hit| hit.body).collect()
}

#[tokio::test]
async fn a_sign_in_and_a_form_are_replayed_with_other_inputs() {
    let sign_in = "<h1>Sign in</h1><form method=post action=/in><label>User <input name=user data-at=user></label>
        <label>Password <input name=password type=password id=p></label>
        <button type=button data-at=show onclick=\"p.type = 'text'\">Show</button> <button>Sign in</button></form>";
    let list = "<h1>Projects</h1><table><tr><td>Ferry<td><a href=/claim?of=ferry>Claim</a>
        <tr><td>Tug<td><a href=/claim?of=tug data-at=tug>Claim</a></table>";
    let claim = "<h1>New claim</h1><form method=post><label>Title <input name=title data-at=title></label>
        <label>Kind <select name=kind><option>Meals<option>Travel</select></label>
        <label data-at=urgent><input type=checkbox name=urgent hidden> Urgent</label>
        <label>Notes <textarea name=notes data-at=notes></textarea></label> <button data-at=file>File claim</button></form>";
    let site = Site::new()
        .page("/", page(sign_in))
        .route("POST /in", |_| redirect("/projects"))
        .page("/projects", page(list))
        .page("/claim", page(claim))
        .route("POST /claim", |hit: Hit| {
            html(&page(&format!("<h1 data-at=end>Claim {} for {}</h1>", 40 + hit.count, hit.field("title"))))
        })
        .start()
        .await;
    let person = Person::at(&site).await;
    person.clicks("show").await;
    person.clicks("user").await;
    person.types(&format!("pilot\t{PASSWORD}\n")).await;
    person.clicks("tug").await;
    person.clicks("title").await;
    person.types("Tow lime").await;
    person.does("key BackSpace BackSpace n e Tab Down").await;
    person.clicks("urgent").await;
    person.clicks("notes").await;
    person.types("{{ 1 }} \"a\"\nb").await;
    person.clicks("file").await;
    person.finds("end").await;
    signal(person.recorder.id().unwrap(), rustix::process::Signal::INT);
    let (project, text) = person.finishes().await;
    insta::assert_snapshot!(text);

    let project = project.env("RUTTER_INPUT_PASSWORD", PASSWORD);
    project.command("run recorded.ron --json -i title=Fuel").await.paused("needs approval");
    project.resume("--approve new_claim").await.done();
    let (logins, claims) = (bodies(&site, "POST /in"), bodies(&site, "POST /claim"));
    assert_eq!(logins, [&*format!("user=pilot&password={PASSWORD}"); 2]);
    assert!(claims[0].starts_with("title=Tow+line&kind=Travel&urgent=on&notes=%7B%7B"), "{claims:?}");
    assert_eq!(claims[1..], [claims[0].replace("Tow+line", "Fuel")]);
    assert!(site.hits("POST /claim").iter().all(|hit| hit.query == "of=tug"));
    assert!(project.files_with(PASSWORD).is_empty());
}

#[tokio::test]
async fn frames_dialogs_windows_and_the_address_bar_are_followed() {
    let app = r#"<h1>Basket</h1><p><span data-at=idle>Nothing to see</span></p><button data-at=more onclick="note('page')">More</button>
        <button data-at=delete onclick="note('asking'); confirm('Sure?') && drop()">Delete item</button>
        <a href=/terms target=_blank rel=opener data-at=terms>Terms</a> <a href=/list.csv download data-at=list>List</a>
        <p id=out></p><iframe title=Payment src={other}/frame></iframe>
        <script>const drop = async () => { await fetch('/item', { method: 'DELETE' }); out.innerHTML = '<b data-at=gone>Item gone</b>' }</script>"#;
    let frame = r#"<button data-at=inner onclick="note('frame')">More</button><form method=post>
        <label>Card number <input name=card data-at=card></label> <button data-at=pay>Pay</button></form>"#;
    let site = Site::new()
        .page("/", page(app))
        .page("/frame", page(frame))
        .page("POST /frame", page("<p role=status data-at=paid>Paid at 12:01</p>"))
        .route("DELETE /item", |_| status(204))
        .route("/list.csv", |_| "a,b\n")
        .page("/terms", page(r#"<h1>Terms</h1><button data-at=read onclick="note('read').then(() => window.close())">Read</button>"#))
        .page("/bye", page("<h1 data-at=bye>Goodbye</h1>"))
        .start()
        .await;
    let person = Person::at(&site).await;
    for name in ["idle", "more", "inner", "delete"] {
        person.clicks(name).await;
    }
    site.await_notes(2).await;
    // The dialog takes no key in its first moments, and no page can tell when it is up.
    for tries in 1.. {
        assert!(tries < 10, "the dialog is never accepted");
        person.does("sleep 1 key Return").await;
        // One more would press the button again, so a slow page gets its time.
        if tokio::time::timeout(Duration::from_secs(8), site.await_hits("DELETE /item", 1)).await.is_ok() {
            break;
        }
    }
    person.finds("gone").await;
    for name in ["terms", "read", "card"] {
        person.clicks(name).await;
    }
    person.types("4111111111111111").await;
    person.clicks("pay").await;
    person.finds("paid").await;
    person.clicks("list").await;
    site.await_hits("/list.csv", 1).await;
    person.does("sleep 0.5 key ctrl+l").await;
    person.types(&format!("{}\n", site.at("/bye"))).await;
    person.finds("bye").await;
    person.does("key ctrl+w").await;
    let (project, text) = person.finishes().await;
    insta::assert_snapshot!(text);

    let notes = site.notes();
    let project = project.env("RUTTER_INPUT_CARD_NUMBER", "4242424242424242");
    project.command("run recorded.ron --json --approve basket --approve basket_3").await.done();
    assert_eq!(site.notes(), [notes.clone(), notes].concat());
    assert_eq!(bodies(&site, "POST /frame"), ["card=4111111111111111", "card=4242424242424242"]);
    assert_eq!((site.hits("DELETE /item").len(), site.hits("/bye").len()), (2, 2));
    assert_eq!(std::fs::read_to_string(project.path("list.csv")).unwrap(), "a,b\n");
}
