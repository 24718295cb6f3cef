//! Reading from pages and lists, and files that go up and come down.

use rutter::model::{Column, Gesture, Locator, Part};
use serde_json::{Value, json};

use crate::driver::*;
use crate::site::{Site, redirect};

fn read_all(rows: Locator, cell: Locator) -> Gesture {
    Gesture::ReadAll(rows, vec![Column { name: "it".into(), locator: cell, part: Part::Content }])
}

fn numbered(count: usize) -> Value {
    (0..count).map(|n| json!({ "it": format!("Row {n}") })).collect()
}

#[tokio::test]
async fn reads_each_part() {
    let html = "<p>Total: <b>12</b><i hidden>0</i> €</p><p><a href=next?a=1 data-id=7>Next</a></p>\
        <select aria-label=Size><option value=l>Large</select>";
    let driver = Driver::on(&browser().await, html).await;
    assert_eq!(driver.text_of(nth(role("paragraph"), 1)).await, "Total: 12 €");
    for (locator, part, expected) in [
        (role("link"), Part::Href, json!(driver.site.at("/next?a=1"))),
        (role("link"), Part::Attr("data-id".into()), json!("7")),
        (role("link"), Part::Optional(Part::Attr("title".into()).into()), Value::Null),
        (field("Size"), Part::Value, json!("l")),
    ] {
        assert_eq!(driver.does(Gesture::Read(locator, part)).await.value, expected);
    }
}

#[tokio::test]
async fn reads_and_searches_lists_that_show_their_rows_bit_by_bit() {
    let browser = browser().await;
    let recycling = "<div id=v style='height: 200px; overflow: auto'><ul id=u style='height: 1200px; margin: 0; position: relative'></ul></div>
        <script>u.innerHTML = '<li style=position:absolute><b></b>'.repeat(12);
        (v.onscroll = () => { const first = Math.min(48, Math.floor(v.scrollTop / 20));
          for (let n = first; n < first + 12; n++) { const row = u.children[n % 12];
            row.style.top = n * 20 + 'px'; row.firstChild.textContent = 'Row ' + n } })()</script>";
    let lazy = "<ul id=u></ul><p id=end>More</p><script>
        const more = () => { for (let i = 0; i < 20 && u.children.length < 60; i++) u.innerHTML += `<li style=height:60px><b>Row ${u.children.length}</b>` };
        more(); new IntersectionObserver(([it]) => it.isIntersecting && fetch('/').then(more)).observe(end)</script>";
    for html in [recycling, lazy] {
        let driver = Driver::on(&browser, html).await;
        assert_eq!(driver.does(read_all(role("listitem"), css("b"))).await.value, numbered(60));
        driver.does(Gesture::Reload).await;
        driver.does(Gesture::ScrollTo(text("Row 55"))).await;
        assert_eq!(driver.text_of(text("Row 55")).await, "Row 55");
    }
}

#[tokio::test]
async fn misses_no_row_that_is_drawn_late() {
    let browser = browser().await;
    let drawn_late = |meanwhile: &str| {
        format!(
        "<div id=v style='height: 200px; overflow: auto'><ul id=u style='height: 800px; margin: 0; position: relative'></ul></div><script>
        let timer; const draw = (text) => {{ const first = Math.min(28, Math.floor(v.scrollTop / 20));
          u.innerHTML = Array.from({{ length: 12 }}, (_, i) =>
            `<li style=position:absolute;top:${{(first + i) * 20}}px><b>${{text ?? 'Row ' + (first + i)}}</b>`).join('') }};
        draw(); v.onscroll = () => {{ {meanwhile}; clearTimeout(timer); timer = setTimeout(draw, 80) }}</script>"
    )
    };
    for html in [drawn_late(""), drawn_late("draw('Loading…')")] {
        let driver = Driver::on(&browser, &html).await;
        assert_eq!(driver.does(read_all(role("listitem"), css("b"))).await.value, numbered(40));
    }
    let driver = Driver::on(&browser, "<table><tr><th>Name<tr><td>Row 0<tr><td>Row 1</table>").await;
    assert_eq!(driver.does(read_all(role("row"), role("cell"))).await.value, numbered(2));
}

#[tokio::test]
async fn uploads() {
    let (browser, folder) = (browser().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("reçu.txt");
    std::fs::write(&file, "taxi").unwrap();
    let input =
        "<input id=f type=file hidden onchange='f.files[0].text().then((it) => note(f.files[0].name + it))'>";
    for (opener, target) in [
        ("<label for=f>Receipt</label>", field("Receipt")),
        ("<button onclick=f.click()>Add</button>", button("Add")),
    ] {
        check(
            &browser,
            &format!("{opener}{input}"),
            [Gesture::Upload(target, file.clone())],
            &["reçu.txttaxi"],
        )
        .await;
    }
    let zone = "<p ondragover='return false' ondrop='note(event.dataTransfer.files[0].name); return false'>Drop here";
    check(&browser, zone, [Gesture::Upload(text("Drop here"), file)], &["reçu.txt"]).await;
    check_refused(&browser, input, Gesture::Upload(css("#f"), folder.path().into()), "not a file").await;
}

#[tokio::test]
async fn downloads_files_and_no_pages() {
    let folder = tempfile::tempdir().unwrap();
    let links = "<a href=/file>Attached</a> <a href=/file target=_blank>Apart</a> <a href=/gone download>Gone</a> <a href=/text>Shown</a>";
    let site = Site::new()
        .page("/", links)
        .route("/file", |_| ([("content-disposition", "attachment")], "a,b"))
        .route("/text", |_| "a,b")
        .route("/gone", |_| redirect("/"));
    let driver = Driver::on_site(&browser().await, site).await;
    let download = |name: &str| Gesture::Download(named("link", name), folder.path().join(name));
    let refusal = driver.tab.perform(&download("Gone"), order()).await.unwrap_err();
    assert!(refusal.to_string().contains("in place of the file"), "{refusal}");
    for name in ["Attached", "Apart", "Shown"] {
        driver.does(download(name)).await;
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), "a,b");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[tokio::test]
async fn a_screenshot_has_all_that_was_never_drawn() {
    let html = "<body style='margin: 0; height: 9000px; background: linear-gradient(#f00 50%, #00f 50%)'>";
    let (driver, file) = (Driver::on(&browser().await, html).await, tempfile::NamedTempFile::new().unwrap());
    assert_eq!(
        driver.runs("return [innerWidth, innerHeight, outerWidth >= innerWidth].join()").await,
        "1280,720,true"
    );
    let viewport = driver.tab.screenshot(&[]).await.unwrap();
    driver.does(Gesture::Screenshot(file.path().into())).await;
    for (png, expected) in
        [(viewport, "1280,720,255,0,0"), (std::fs::read(&file).unwrap(), "1280,9000,0,0,255")]
    {
        let last_pixel = format!(
            "const image = await createImageBitmap(new Blob([new Uint8Array({png:?})]));
             const pen = new OffscreenCanvas(1, 1).getContext('2d');
             pen.drawImage(image, 1 - image.width, 1 - image.height);
             return [image.width, image.height, ...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)].join()"
        );
        assert_eq!(driver.runs(&last_pixel).await, expected);
    }
}
