//! Text, keys, boxes and dropdowns: each is read back, and filled again if the page wipes it.

use rutter::model::Gesture;

use crate::driver::*;

/// A form whose button notes what an expression gives. The control is `f`.
fn form(control: &str, value: &str) -> String {
    format!("<label for=f>Entry</label> {control} <p><button id=send onclick='note({value})'>Send</button>")
}

fn typed(text: &str) -> Gesture {
    Gesture::Type(field("Entry"), text.into())
}

fn select(option: &str) -> Gesture {
    Gesture::Select(field("Entry"), pattern(option))
}

#[tokio::test]
async fn fills_each_kind_of_field() {
    let browser = browser().await;
    for (control, text, expected) in [
        ("<input id=f value=old>", "Ünï 東京 🙂 שלום", "Ünï 東京 🙂 שלום"),
        ("<input id=f value=old>", "", ""),
        ("<textarea id=f>old</textarea>", "one\ntwo", "one\ntwo"),
        ("<input id=f type=number value=3>", "-12.50", "-12.50"),
        ("<input id=f type=email value=a@b.c>", "ada@example.com", "ada@example.com"),
        ("<input id=f type=date>", "2031-02-28", "2031-02-28"),
        ("<input id=f type=time>", "09:05", "09:05"),
        ("<input id=f type=range max=10>", "7", "7"),
        ("<input id=f readonly onfocus='this.readOnly = false'>", "a", "a"),
        ("<input id=f oninput='f.value = f.value.toUpperCase()'>", "ch93", "CH93"),
        (
            "<input id=f oninput='f.value = `+41 ` + f.value.replace(/(..)(?=.)/g, `$1 `)'>",
            "7912",
            "+41 79 12",
        ),
        (
            "<input id=f oninput='f.value = `$` + Number(f.value).toLocaleString(`en`) + `.00`'>",
            "1200",
            "$1,200.00",
        ),
        (
            "<input id=f oninput='this.setAttribute(`value`, this.value); this.outerHTML += ``'>",
            "kept",
            "kept",
        ),
    ] {
        check(&browser, &form(control, "f.value"), [fill("Entry", text), click("Send")], &[expected]).await;
    }
    let events = "<input id=f oninput='window.seen = event.isTrusted' onchange='seen += ` changed`'>";
    check(&browser, &form(events, "seen"), [fill("Entry", "a"), click("Send")], &["true changed"]).await;
    let under_a_placeholder = "<input id=f><span style='margin-left: -190px; position: absolute; width: 200px; height: 24px'>Type here</span>";
    check(&browser, &form(under_a_placeholder, "f.value"), [fill("Entry", "a"), click("Send")], &["a"]).await;
}

#[tokio::test]
async fn fills_editors_and_sliders() {
    let browser = browser().await;
    let editor = "<div id=f contenteditable onfocus='setTimeout(() => getSelection().collapse(f, 1))'><p>old <b>text</b></p></div>";
    let lines = "f.innerText.trim().split(/\\n+/)";
    check(&browser, &form(editor, lines), [fill("Entry", "één\ntwo"), click("Send")], &["één,two"]).await;
    check(&browser, &form(editor, lines), [fill("Entry", ""), click("Send")], &[""]).await;
    let own_model =
        "<div id=f contenteditable>old</div><script>f.addEventListener('beforeinput', (event) => {
        event.preventDefault(); if (event.isTrusted) f.textContent = event.data })</script>";
    check(&browser, &form(own_model, "f.textContent"), [fill("Entry", "new"), click("Send")], &["new"]).await;
    let slider = "<div id=f role=slider tabindex=0 aria-valuenow=5 \
        onkeydown='f.ariaValueNow = +f.ariaValueNow + (event.key == `ArrowUp` ? 1 : -1)'>o</div>";
    check(&browser, &form(slider, "f.ariaValueNow"), [fill("Entry", "2"), click("Send")], &["2"]).await;
}

#[tokio::test]
async fn refuses_a_value_that_did_not_stay() {
    let browser = browser().await;
    for (control, text, words) in [
        ("<input id=f maxlength=3>", "12345", "only 3 of the 5"),
        ("<input id=f oninput='f.value = ``'>", "abc", "dropped"),
        ("<input id=f oninput='f.value = f.value.replace(/\\D/g, ``)'>", "12.50", "changed the text"),
        ("<input id=f oninput='f.value = f.value.replace(/\\D/g, ``)'>", "-5", "changed the text"),
        ("<input id=f oninput='f.value = Math.max(f.value, 50)'>", "5", "changed the text"),
        ("<input id=f oninput='f.value = f.value.replace(/[^ -~]/g, ``)'>", "zoë b", "changed the text"),
        ("<input id=f oninput='f.value = (f.value / 100).toFixed(2)'>", "1200", "changed the text"),
        ("<input id=f oninput='f.value = f.value.replace(`.`, ``)'>", "a.b@c.de", "changed the text"),
        ("<input id=f type=number>", "many", "dropped"),
        ("<input id=f type=date>", "28.2.2031", "2031-12-24"),
        ("<input id=f type=range max=10>", "11", "stopped at 10"),
        ("<input id=f readonly>", "a", "read-only"),
        ("<select id=f><option>a</select>", "a", "Use Select"),
    ] {
        check_refused(&browser, &form(control, "1"), fill("Entry", text), words).await;
    }
}

#[tokio::test]
async fn types_key_by_key() {
    let browser = browser().await;
    let logged =
        "<input id=f value=old onkeydown='window.keys = (window.keys ?? ``) + event.key + event.keyCode'>";
    check(
        &browser,
        &form(logged, "f.value + keys"),
        [typed("aB-é🙂"), click("Send")],
        &["aB-é🙂a65B66-189é0🙂0"],
    )
    .await;
    let thief = "<input id=f oninput='f.value.length == 2 && g.focus()'><input id=g>";
    check(&browser, &form(thief, "[f.value, g.value]"), [typed("abcd"), click("Send")], &["abcd,"]).await;
    let code = "<input id=f maxlength=1 oninput='g.focus()'><input id=g maxlength=1 oninput='h.focus()'><input id=h maxlength=1>";
    check(&browser, &form(code, "[f.value, g.value, h.value]"), [typed("123"), click("Send")], &["1,2,3"])
        .await;
    check_refused(&browser, &form("<input id=f maxlength=2>", "1"), typed("abc"), "only 2").await;
}

#[tokio::test]
async fn presses_chords() {
    let browser = browser().await;
    let html = "<form onsubmit='note(f.value); return false'><input id=f aria-label=Entry></form>";
    check(&browser, html, [fill("Entry", "query"), press("Enter")], &["query"]).await;
    let edits = [
        fill("Entry", "old"),
        press("Control+A"),
        press("Delete"),
        press("Shift+x"),
        press("Space"),
        press("Enter"),
    ];
    check(&browser, html, edits, &["X "]).await;
    let listener =
        "<body onkeydown='event.key == `k` && note([event.ctrlKey, event.altKey, event.code])'>Page";
    check(&browser, listener, [press("Ctrl+k")], &["true,false,KeyK"]).await;
    check_refused(&browser, html, press("Entr"), "Did you mean \"Enter\"").await;
}

#[tokio::test]
async fn fills_again_what_the_page_wiped() {
    let browser = browser().await;
    let fields = "<form id=whole onsubmit='note([...new FormData(whole).values()]); return false'>\
        <input name=a aria-label=A value=start><select name=b aria-label=B><option>x<option>y</select>\
        <input name=c type=checkbox aria-label=C><input name=d aria-label=D><button id=send>Send</button></form>";
    for wipe in ["whole.reset()", "whole.innerHTML += ''"] {
        for submit in [click("Send"), press("Enter")] {
            let trap = format!("<p onpointerover=\"{wipe}; this.remove(); note('wiped')\">Trap</p>");
            let driver = Driver::on(&browser, &format!("{fields}{trap}")).await;
            driver.does(fill("A", "one")).await;
            driver.does(Gesture::Select(field("B"), pattern("y"))).await;
            driver.does(Gesture::Check(field("C"), true)).await;
            driver.does(fill("D", "two")).await;
            driver.does(Gesture::Hover(text("Trap"))).await;
            driver.site.await_notes(1).await;
            driver.does(submit).await;
            driver.noted(&["wiped", "one,y,on,two"]).await;
        }
    }
    let tags = "<div><span id=chips></span><input aria-label=Tag onblur='chips.append(this.value); this.value = ``'></div>\
        <input aria-label=Other><button onclick='note(chips.textContent)'>Send</button>";
    check(&browser, tags, [fill("Tag", "rust"), fill("Other", "x"), click("Send")], &["rust"]).await;
    let cleared_by_a_click = form("<input id=f>", "f.value); (f.value = ``");
    check(&browser, &cleared_by_a_click, [fill("Entry", "a"), click("Send"), click("Send")], &["a", ""])
        .await;
}

#[tokio::test]
async fn checks_boxes() {
    let browser = browser().await;
    let tick = |on| Gesture::Check(field("Entry"), on);
    for control in [
        "<input id=f type=checkbox>",
        "<input id=f type=checkbox checked>",
        "<input id=f type=checkbox hidden>",
        "<input id=f type=radio style='position: absolute; left: -9999px'>",
        "<input id=f type=checkbox onclick='setTimeout(() => f.checked = true, 100); return false'>",
    ] {
        check(&browser, &form(control, "f.checked"), [tick(true), click("Send")], &["true"]).await;
    }
    check(
        &browser,
        &form("<input id=f type=checkbox checked>", "f.checked"),
        [tick(false), click("Send")],
        &["false"],
    )
    .await;
    let switch = "<button id=f role=switch aria-checked=false onclick='f.ariaChecked = true'>o</button>";
    check(&browser, &form(switch, "f.ariaChecked"), [tick(true), click("Send")], &["true"]).await;
    let radios = "<label><input type=radio name=r id=a>A</label><label><input type=radio name=r>B</label><button onclick='note(a.checked)'>Send</button>";
    check(
        &browser,
        radios,
        [Gesture::Check(field("A"), true), Gesture::Check(field("B"), true), click("Send")],
        &["false"],
    )
    .await;
    check_refused(
        &browser,
        &form("<input id=f type=checkbox onclick='return false'>", "1"),
        tick(true),
        "did not check",
    )
    .await;
}

#[tokio::test]
async fn selects_from_native_lists() {
    let browser = browser().await;
    let sizes = "<select id=f onchange='window.got = f.value'><option>-<option value=xl>Extra large<option value=l>Large<option disabled>Huge</select>";
    check(&browser, &form(sizes, "got"), [select("large"), click("Send")], &["l"]).await;
    check(&browser, &form(sizes, "got"), [select("xl"), click("Send")], &["xl"]).await;
    let late =
        "<select id=f></select><script>setTimeout(() => f.innerHTML = '<option>a<option>b', 200)</script>";
    check(&browser, &form(late, "f.value"), [select("b"), click("Send")], &["b"]).await;
    check_refused(&browser, &form(sizes, "1"), select("Larg"), "\"Large\"").await;
    check_refused(&browser, &form(sizes, "1"), select("Huge"), "disabled").await;
    let stubborn = "<select id=f onchange='f.selectedIndex = 0'><option>a<option>b</select>";
    check_refused(&browser, &form(stubborn, "1"), select("b"), "set it back").await;
}

#[tokio::test]
async fn selects_from_custom_dropdowns() {
    let browser = browser().await;
    let portal = |on_pick: &str| {
        format!(
            "<button id=f role=combobox onmousedown='list.hidden = false'>Pick</button>\
             <ul id=list role=listbox hidden style='position: fixed; inset: 0; margin: 0; background: white' onclick='list.hidden = true; {on_pick}'>\
             <li role=option>Niger<li role=option>Nigeria</ul>"
        )
    };
    let obedient = portal("f.textContent = event.target.textContent");
    check(&browser, &form(&obedient, "f.textContent"), [select("Nigeria"), click("Send")], &["Nigeria"])
        .await;
    check_refused(&browser, &form(&portal(""), "1"), select("Niger"), "it shows \"Pick\"").await;
    check_refused(&browser, &form(&obedient, "1"), select("Nile"), "option \"Niger\"").await;

    let filtering = "<input id=f role=combobox aria-controls=offers oninput='setTimeout(() => offers.innerHTML = `<li role=option>${f.value}`, 50)'>\
        <ul id=offers role=listbox onclick='window.got = f.value = event.target.textContent; offers.innerHTML = ``'></ul>";
    check(&browser, &form(filtering, "got"), [select("Oman"), click("Send")], &["Oman"]).await;
    let virtual_list = "<button id=f role=combobox aria-controls=list onclick='list.hidden = false; draw()'>Pick</button>\
        <div id=list role=listbox hidden style='height: 100px; overflow: auto' onscroll='draw()' onclick='f.textContent = event.target.textContent; list.hidden = true'>\
        <div id=rows style='height: 2000px; position: relative'></div></div><script>function draw() {
          const first = Math.floor(list.scrollTop / 20);
          rows.innerHTML = [0, 1, 2, 3, 4, 5].map((i) => `<div role=option style='position: absolute; top: ${(first + i) * 20}px'>No. ${first + i}</div>`).join('') }</script>";
    check(&browser, &form(virtual_list, "f.textContent"), [select("No. 60"), click("Send")], &["No. 60"])
        .await;
}

#[tokio::test]
async fn sends_no_form_whose_field_changed_on_being_left() {
    let browser = browser().await;
    for change in ["``", "f.value.slice(0, 2)", "Math.min(f.value, 99)"] {
        let driver =
            Driver::on(&browser, &form(&format!("<input id=f onblur='f.value = {change}'>"), "1")).await;
        driver.does(fill("Entry", "500")).await;
        let refusal = driver.tab.perform(&click("Send"), order()).await.unwrap_err();
        assert!(refusal.to_string().contains("wiped or changed"), "{refusal}");
        driver.noted(&[]).await;
    }
    for (text, spelling) in [("1200", "$1,200.00"), ("NYC", "New York")] {
        let html = form(&format!("<input id=f onblur='f.value = \"{spelling}\"'>"), "f.value");
        check(&browser, &html, [fill("Entry", text), click("Send")], &[spelling]).await;
    }
}

#[tokio::test]
async fn fills_again_after_the_page_has_loaded_itself_anew() {
    let controls =
        "<input id=f><select aria-label=Size onchange='location.reload()'><option>S<option>L</select>";
    let pick = Gesture::Select(field("Size"), pattern("L"));
    check(
        &browser().await,
        &form(controls, "f.value"),
        [fill("Entry", "Ada"), pick, click("Send")],
        &["Ada"],
    )
    .await;
}

#[tokio::test]
async fn leaves_a_field_for_the_button_that_waits_for_that() {
    let browser = browser().await;
    for event in ["change", "keyup"] {
        let html = format!(
            "<input aria-label=Entry on{event}='b.disabled = false'><button id=b disabled onclick='note(1)'>Send</button>"
        );
        check(&browser, &html, [fill("Entry", "a"), click("Send")], &["1"]).await;
    }
}

#[tokio::test]
async fn finds_a_field_by_what_a_person_reads_as_its_label() {
    let browser = browser().await;
    let component = "<label for=x>Entry</label><x-y id=x></x-y>\
        <script>f = x.attachShadow({ mode: 'open' }).appendChild(document.createElement('input'))</script>";
    let editor = "<label for=t>Entry</label><textarea id=t hidden></textarea>\
        <div><iframe srcdoc='<body contenteditable oninput=\"top.f = { value: this.innerText }\">'></iframe></div>";
    for html in [
        "<table><tr><td>City<td><input><tr><td>Entry:<td><input id=f></table>",
        "City: <input><br>Entry: <input id=f>",
        component,
        editor,
    ] {
        let html = format!("{html}<button onclick='note(f.value)'>Send</button>");
        check(&browser, &html, [fill("Entry", "a"), click("Send")], &["a"]).await;
    }
    let captions_follow = "<input><span>Entry</span><input><span>City</span>";
    check_refused(&browser, captions_follow, fill("Entry", "a"), "nothing matches").await;
}

#[tokio::test]
async fn works_the_widget_that_stands_in_for_a_select() {
    let widget = "<select id=f hidden><option>-<option>Oman</select>\
        <b id=face role=combobox aria-controls=list onclick='list.hidden = false'>Pick</b>\
        <ul id=list hidden onclick='list.hidden = true; face.innerText = event.target.innerText'><li>Oman</ul>";
    check(&browser().await, &form(widget, "face.innerText"), [select("Oman"), click("Send")], &["Oman"])
        .await;
}

#[tokio::test]
async fn works_a_form_whose_fields_are_named_like_its_own_properties() {
    let names = "matches contains closest parentNode parentElement firstChild nextSibling previousSibling \
                 textContent localName shadowRoot nodeValue children id name style action";
    let fields: String = names.split(' ').map(|name| format!("<input name={name}>")).collect();
    let html = format!("<form onsubmit='return false'>{fields}{}</form>", form("<input id=f>", "f.value"));
    let send = Gesture::Click(within(having(role("form"), "Entry"), text("Send")));
    check(&browser().await, &html, [fill("Entry", "a"), send], &["a"]).await;
}

#[tokio::test]
async fn tells_nothing_of_a_secret_that_its_field_has_changed() {
    let html = form("<input id=f oninput='f.value = f.value.replace(/(....)(?=.)/g, `$1 `)'>", "f.value");
    let driver = Driver::on(&browser().await, &html).await;
    driver.context.conceal(vec!["493817265".into()]);
    assert_eq!(driver.does(fill("Entry", "493817265")).await.read_back, None);
    let survey = format!("{:?}", driver.tab.survey().await.unwrap());
    assert!(survey.contains("Entry") && !survey.contains("4938 1726"), "{survey}");
    driver.does(click("Send")).await;
    driver.noted(&["4938 1726 5"]).await;
}
