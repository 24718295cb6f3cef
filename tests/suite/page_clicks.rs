//! A click lands exactly once on the element meant, and not too early, or the gesture says why not.

use std::time::Duration;

use rutter::browser::Order;
use rutter::model::{Gesture, Hitch};

use crate::driver::*;
use crate::site::Site;

const GO: &str = "<button id=go onclick='note(event.isTrusted)'>Go</button>";

#[tokio::test]
async fn reaches_what_is_out_of_view() {
    let browser = browser().await;
    let gap = "<div style='height: 3000px'></div>";
    for html in [
        GO.to_owned(),
        format!("<style>html {{ scroll-behavior: smooth }}</style>{gap}{GO}{gap}"),
        format!("<header style='position: fixed; inset: 0 0 35%; background: grey'></header>{gap}{GO}{gap}"),
        format!(
            "{gap}<div style='height: 90px; overflow: auto'>{gap}<p style='margin-left: 4000px'>{GO}</div>"
        ),
        format!("<style>#go {{ height: 5000px }}</style>{GO}"),
        format!("<style>#go {{ transform: rotate(40deg) scale(2); margin: 99px; zoom: 1.5 }}</style>{GO}"),
        format!("<style>p:not(:hover) #go {{ opacity: 0 }}</style><p style='margin: 99px'>A row {GO}"),
    ] {
        check(&browser, &html, [click("Go")], &["true"]).await;
    }
    let spacer = "<style>a::before { content: 'Code'; visibility: hidden }</style><a style='cursor: pointer'>Code</a>\
        <script>onclick = (event) => note(event.target.localName)</script>";
    check(&browser, spacer, [Gesture::Click(named("link", "Code"))], &["a"]).await;
    let wrapped = "<p style='width: 8em; font-family: monospace'>aaaaaaaa <a href=# onclick='note(1)'>bb cc</a> dddddddd";
    check(&browser, wrapped, [Gesture::Click(named("link", "bb cc"))], &["1"]).await;
    let row = "<li onclick='note(event.target.localName)' style='text-align: center; padding: 0 9px'>\
        Invoice<button style='width: 80%'>Delete</button>";
    check(&browser, row, [Gesture::Click(role("listitem"))], &["li"]).await;
}

#[tokio::test]
async fn is_not_early() {
    let browser = browser().await;
    let sliding = "<style>@keyframes slide { from { translate: 500px } } p { animation: slide .4s }</style>\
        <p id=p><button onclick='note(p.getAnimations().length)'>Go</button>";
    check(&browser, sliding, [click("Go")], &["0"]).await;
    let scripted = "<button id=b style='position: absolute; left: 0' onclick='note(x)'>Go</button><script>
        let x = 0; (function move() { b.style.left = ++x + 'px'; if (x < 25) requestAnimationFrame(move) })()</script>";
    check(&browser, scripted, [click("Go")], &["25"]).await;
    let disabled = "<button id=b aria-disabled=true onclick='note(b.ariaDisabled)'>Go</button>\
        <script>setTimeout(() => b.ariaDisabled = false, 300)</script>";
    check(&browser, disabled, [click("Go")], &["false"]).await;
    let by_style_sheet = "<style>button { display: none }</style><button onclick='note(1)'>Go</button>\
        <script>setTimeout(() => document.styleSheets[0].deleteRule(0), 300)</script>";
    check(&browser, by_style_sheet, [click("Go")], &["1"]).await;

    let in_a_frame = "<button onclick='note(step); requestAnimationFrame(() => step++)'>Go</button><script>let step = 0</script>";
    check(&browser, in_a_frame, [click("Go"), click("Go"), click("Go")], &["0", "1", "2"]).await;

    let wired_late =
        "<button id=b>Go</button><script>setTimeout(() => b.onclick = () => note(1), 300)</script>";
    check(&browser, wired_late, [click("Go")], &["1"]).await;

    for loader in ["<script async src=/late.js></script>", "<script>import('/late.js')</script>"] {
        let site = Site::new().page("/", format!("<button id=go>Go</button>{loader}")).route_async(
            "/late.js",
            async |_| {
                tokio::time::sleep(Duration::from_millis(400)).await;
                ([("content-type", "text/javascript")], "go.onclick = () => note('wired')")
            },
        );
        let driver = Driver::on_site(&browser, site).await;
        driver.does(click("Go")).await;
        driver.noted(&["wired"]).await;
    }
}

#[tokio::test]
async fn does_not_wait_for_what_never_comes() {
    let html = format!("<img src=/hang><iframe src=/hang></iframe><script async src=/hang></script>{GO}");
    let site = Site::new().page("/", html).route_async("/hang", |_| std::future::pending::<()>());
    let driver = Driver::on_site(&browser().await, site).await;
    driver.tab.perform(&click("Go"), Order { timeout: Duration::from_secs(3), ..order() }).await.unwrap();
    driver.noted(&["true"]).await;
}

#[tokio::test]
async fn follows_its_element_when_the_page_shifts() {
    let browser = browser().await;
    let open = || Gesture::Click(within(having(role("listitem"), "A-1"), button("Open")));
    let list = "<ul id=list onclick='note(event.target.parentNode.firstChild?.data)'>\
        <li>A-1<button>Open</button><li>A-12<button>Open</button></ul>";
    let reorder = "list.append(list.firstChild)";
    let recycle = "[list.firstChild.firstChild.data, list.lastChild.firstChild.data] = ['A-12', 'A-1']";
    let redraw = "list.innerHTML += ''";
    for shift in [reorder, recycle, redraw] {
        for event in ["pointerover", "pointermove", "mousedown"] {
            let script = format!(
                "<script>list.addEventListener('{event}', () => {{ {shift} }}, {{ once: true }})</script>"
            );
            check(&browser, &format!("{list}{script}"), [open()], &["A-1"]).await;
        }
    }
    let restless = format!("<p onmousemove='this.innerHTML += ``'>{GO}");
    check(&browser, &restless, [click("Go")], &["true"]).await;
    let message_on_blur =
        format!("<input aria-label=Name onblur='hint.hidden = false'><h1 id=hint hidden>Fine</h1><p>{GO}");
    check(&browser, &message_on_blur, [fill("Name", "Ada"), click("Go")], &["true"]).await;
    let ticking = format!(
        "<form onsubmit='return false'><b id=b></b><p>{GO}</form><script>setInterval(() => b.textContent = performance.now(), 1)</script>"
    );
    check(&browser, &ticking, [click("Go")], &["true"]).await;
}

#[tokio::test]
async fn presses_once_where_the_press_itself_acts() {
    let browser = browser().await;
    for reaction in
        ["this.remove()", "this.outerHTML += ``", "menu.hidden = false", "this.style.marginTop = `90px`"]
    {
        let html = format!(
            "<button onmousedown='note(`down`); {reaction}'>Go</button>\
             <button id=menu hidden style='position: fixed; inset: 0' onmouseup='note(`menu`)' onclick='note(`menu`)'>Item</button>"
        );
        check(&browser, &html, [click("Go")], &["down"]).await;
    }
}

#[tokio::test]
async fn says_why_it_does_not_click() {
    let browser = browser().await;
    for (html, words) in [
        ("<button disabled onclick='note(1)'>Go</button>", "disabled"),
        (
            "<li>One <button onclick='note(1)'>Go</button><li>Two <button onclick='note(2)'>Go</button>",
            "Two Go",
        ),
        ("<button onclick='note(1)'>Go on</button>", "button \"Go on\""),
        ("<a href=# onclick='note(1)'>Go</a>", "link \"Go\""),
        ("<button onclick='note(1)' style='pointer-events: none'>Go</button>", "does not take clicks"),
        ("<button onclick='note(1)' onpointerover='this.textContent = `Erase`'>Go</button>", "Erase"),
        (
            "<button onclick='note(1)'>Go</button><div style='position: fixed; inset: 0'>Saving</div>",
            "Saving",
        ),
    ] {
        check_refused(&browser, html, click("Go"), words).await;
    }
    check_refused(&browser, GO, Gesture::Click(css("p >")), "not a valid CSS selector").await;
}

#[tokio::test]
async fn sends_nothing_without_its_permit() {
    let driver = Driver::on(&browser().await, "<button onpointerover='note(1)'>Forbidden</button>").await;
    assert_eq!(driver.refuses(click("Forbidden")).await, Hitch::Cancelled);

    let order = order();
    let (cancel, missing) = (order.cancel.clone(), click("Missing"));
    let (ended, ()) = tokio::join!(driver.tab.perform(&missing, order), async { cancel.cancel() });
    assert_eq!(ended, Err(Hitch::Cancelled));
    driver.noted(&[]).await;
}

#[tokio::test]
async fn tells_what_it_is_about_to_send() {
    let html = "<form onsubmit='return false'><label>Sum <input value=12></label><label>PIN <input type=password value=77></label>\
        <label><input type=checkbox checked> Urgent</label><button>Pay</button></form>";
    let driver = Driver::on(&browser().await, html).await;
    driver.tab.perform(&click("Pay"), Order { with_form: true, ..order() }).await.unwrap();
    let aim = driver.heard().await.aims.pop().unwrap();
    assert_eq!(
        (aim.origin.as_str(), aim.role.as_str(), aim.name.as_str()),
        (driver.site.url.as_str(), "button", "Pay")
    );
    let form = Vec::from_iter(aim.form.iter().map(|(label, value)| format!("{label}={value}")));
    assert_eq!(form, ["Sum=12", "PIN=", "Urgent=true"]);
}

#[tokio::test]
async fn has_the_other_pointer_gestures() {
    let browser = browser().await;
    let html = "<p ondblclick='note(`double`)' oncontextmenu='note(`right`); return false'>Cell</p>\
        <style>div:not(:hover) button { display: none }</style><div>Menu <button onclick='note(`item`)'>Item</button></div>";
    check(&browser, html, [Gesture::DoubleClick(text("Cell"))], &["double"]).await;
    check(&browser, html, [Gesture::RightClick(text("Cell"))], &["right"]).await;
    check(&browser, html, [Gesture::Hover(text("Menu")), click("Item")], &["item"]).await;
}

#[tokio::test]
async fn drags() {
    let browser = browser().await;
    let drag = || Gesture::Drag(text("Card"), text("Done"));
    let native = "<p draggable=true ondragstart='event.dataTransfer.setData(`text`, `card 7`); bin.hidden = false'>Card</p>\
        <div style='height: 2000px'></div>\
        <p id=bin hidden ondragover='return false' ondrop='note(event.dataTransfer.getData(`text`))'>Done</p>";
    check(&browser, native, [drag()], &["card 7"]).await;
    let by_mouse = "<b id=card style='position: absolute; user-select: none'>Card</b><p id=bin style='margin: 200px'>Done</p><script>
        card.onmousedown = () => {
          onmousemove = ({ x, y, buttons }) => buttons && Object.assign(card.style, { left: x - 9 + 'px', top: y - 9 + 'px' });
          onmouseup = ({ x, y }) => note(document.elementsFromPoint(x, y).includes(bin));
        }</script>";
    check(&browser, by_mouse, [drag()], &["true"]).await;
    check_refused(&browser, "<p draggable=true>Card</p><p>Done</p>", drag(), "does not take it").await;
    let range = "<input type=range value=0 style='width: 400px' onchange='note(this.value)'><p style='margin-left: 600px'>Done";
    check(&browser, range, [Gesture::Drag(role("slider"), text("Done"))], &["100"]).await;
}

#[tokio::test]
async fn takes_no_other_row_for_the_one_meant() {
    let browser = browser().await;
    let open = || Gesture::Click(within(having(role("row"), "A-1"), button("Go")));
    let layout = |own: &str| {
        format!(
            "<table><td><table><tr><td>B-2<td><button onclick='note(2)'>Go</button><tr><td>A-1<td>{own}</table></table>"
        )
    };
    check(&browser, &layout(GO), [open()], &["true"]).await;
    check_refused(&browser, &layout("paid"), open(), "nothing matches inside").await;
    let longer = format!("<table><tr><td>X-A-1<td>{GO}<tr><td>A-1/2<td>{GO}</table>");
    check_refused(&browser, &longer, open(), "has these words").await;
}

#[tokio::test]
async fn names_the_layer_that_has_switched_the_page_off() {
    let browser = browser().await;
    let banner = "<div style='position: fixed; bottom: 0; pointer-events: auto'>News <button><svg class=icon-x></svg></button></div>";
    for page in [format!("<main inert>{GO}</main>"), format!("<body style='pointer-events: none'>{GO}")] {
        let driver = Driver::on(&browser, &format!("{page}{banner}")).await;
        let ended = driver.tab.perform(&click("Go"), order()).await;
        let Err(Hitch::Covered(overlay)) = ended else { panic!("{page}: {ended:?}") };
        assert_eq!((overlay.text.as_str(), overlay.controls[0].name.as_str()), ("News", "close"));
    }
}

#[tokio::test]
async fn picks_the_item_meant_from_a_menu_that_opens_under_the_pointer() {
    let html = "<button onclick='menu.hidden = false'>Open</button>\
        <ul id=menu hidden style='position: fixed; inset: 0; margin: 0; padding: 0' onclick='note(active.innerText)'>\
        <li style='height: 60px'>One<li>Two</ul><script>let active; menu.onmouseover = ({ target }) => {
          if (!active) { note('opened'); addEventListener('mousemove', () => active = target, { once: true }) }
          active = target }</script>";
    let driver = Driver::on(&browser().await, html).await;
    driver.does(click("Open")).await;
    driver.site.await_notes(1).await;
    driver.does(Gesture::Click(text("Two"))).await;
    driver.noted(&["opened", "Two"]).await;
}
