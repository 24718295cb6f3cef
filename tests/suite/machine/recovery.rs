//! Handlers, sessions, the built-in rungs of the ladder, and the write rule.

fn form(top: &str) -> String {
    format!(
        r#"timeout: "5s", {top} states: [State(name: "form",
            entry: [Goto("https://a.test/form"), Fill(Field("Name"), "Ada"), Click(Button("Save"))],
            expect: Appears(Text("Saved")))]"#
    )
}

fn handler(then: &str) -> String {
    form(&format!(
        r#"handlers: [Handler(when: Visible(Text("Ad")), actions: [Click(Button("Skip"))], then: {then})],"#
    ))
}

const SESSION: &str = r#"session: (expired: Visible(Heading("Sign in")),
    renew: [Goto("https://a.test/login"), Click(Button("Enter")), Wait(Visible(Link("Sign out")))]),"#;

const WIZARD: &str = r#"states: [
    State(name: "one", entry: [Goto("https://a.test/wizard"), Fill(Field("Name"), "Ada"), Click(Button("Next"))]),
    State(name: "two", entry: [Fill(Field("Town"), "Cork")], expect: PageEvent("ok")),
]"#;

super::cases! {
    a_handler_lets_the_action_go_on(
        handler("Continue"),
        r#"Fault(Fill, Missing), Signal(Visible(Text("Ad"))), Signal(Appears(Text("Saved")))"#,
    );
    a_handler_restarts_the_leaf(handler("Restart"), r#"Signal(Visible(Text("Ad"))), Signal(Appears(Text("Saved")))"#);
    a_handler_that_does_not_help_fails_the_run(
        handler("Continue"),
        r#"Signal(Visible(Text("Ad"))), Signal(Visible(Text("Ad"))), Signal(Visible(Text("Ad"))), Signal(Visible(Text("Ad")))"#,
    );
    time_in_a_handler_does_not_count(
        handler("Continue"),
        r#"Wait("3s"), Signal(Visible(Text("Ad"))), Fault(Click(Button("Skip")), Covered("Wait", ["Close"])),
           Fault(Click(Element), Missing), Signal(Timeout), Signal(Timeout)"#,
    );
    a_lost_login_is_renewed(
        form(SESSION),
        r#"Fault(Click(Button("Save")), Status(401)), Signal(Visible(Heading("Sign in"))), Signal(Visible(Link("Sign out"))),
           Signal(Appears(Text("Saved")))"#,
    );
    a_login_is_renewed_ahead_between_states(
        r#"session: (expired: Visible(Heading("Sign in")), renew: [Goto("https://a.test/login")], lifetime: "10s"), states: [
            State(name: "one", entry: [Goto("https://a.test/list")], expect: PageEvent("ok")),
            State(name: "two", entry: [Click(Link("More"))]),
        ]"#,
        r#"Wait("7s"), Signal(PageEvent("ok"))"#,
        r#"Wait("8s"), Signal(PageEvent("ok"))"#,
    );
    a_rate_limit_is_waited_out_three_times(
        form(""),
        r#"Fault(Click, RateLimit("7s")), Signal(Appears(Text("Saved")))"#,
        r#"Fault(Goto, Status(429)), Fault(Goto, Status(429)), Fault(Goto, Status(429)), Fault(Goto, Status(429)), Resume"#,
        r#"Fault(Goto, RateLimit("2h"))"#,
    );
    an_overlay_is_closed_only_by_what_is_harmless(
        form(""),
        r#"Fault(Fill, Covered("We use cookies", ["Accept all", "Reject all"]))"#,
        r#"Fault(Fill, Covered("Take the tour", ["Start"]))"#,
        r#"Fault(Fill, Covered("Our terms have changed", ["I agree"])), Resume"#,
    );
    a_crash_enters_the_state_again(form(""), r#"Fault(Fill, Crash), Signal(Appears(Text("Saved")))"#, "Crash");
    a_site_that_was_never_there_fails_the_run(
        form(""),
        "Fault(Goto, LostAnswer)",
        "Fault(Goto, LostAnswer), Fault(Goto, LostAnswer), Fault(Goto, LostAnswer), Fault(Goto, LostAnswer)",
    );
    a_write_that_stands_is_not_repeated(
        form(SESSION),
        r#"Fault(Click, Status(200)), Crash, Happened("form")"#,
        r#"Fault(Click, Status(200)), Resume, NotHappened("form")"#,
        r#"Fault(Click, Status(200)), Signal(Visible(Heading("Sign in"))), Signal(Visible(Link("Sign out")))"#,
        "Fault(Click, LostAnswer), Signal(Timeout)",
    );
    resume_reopens_the_page_and_keeps_variables(
        r#"outputs: ["n"], states: [
            State(name: "one", entry: [Goto("https://a.test/list"), Set("n", "1")]),
            State(name: "two", entry: [Set("n", "n + 1"), Click(Link("More"))], expect: PageEvent("ok")),
        ]"#,
        r#"Resume, Signal(PageEvent("ok"))"#,
    );
    resume_keeps_a_timer(
        r#"states: [State(name: "nap", timeout: "1m", expect: After("10s"))]"#,
        r#"Wait("6s"), Resume, Signal(Timeout)"#,
    );
    resume_goes_back_to_the_start_of_a_wizard(WIZARD, "Resume");
    resume_does_not_go_back_for_a_page_that_nothing_needs(
        r#"states: [
            State(name: "read", entry: [Goto("https://a.test/"), Click(Button("More")), Read("total", TestId("total"))]),
            State(name: "send", entry: [Irreversible(Http(method: "POST", url: "https://a.test/", json: "total"))]),
        ]"#,
        r#"Fault(Http, Unapproved), Give("total", "7"), Resume"#,
    );
    the_title_is_read_from_a_page_that_is_back(
        r#"states: [
            State(name: "open", entry: [Goto("https://a.test/")]),
            State(name: "note", entry: [Ask("name", "Which?"), WriteFile("{{ name }}", "{{ page | attr('title') }}")]),
        ]"#,
        r#"Resume, Give("name", "title.txt")"#,
    );
    a_last_guard_is_judged_on_a_page_that_is_back(
        r#"states: [
            State(name: "open", entry: [Goto("https://a.test/")]),
            State(name: "pay", entry: [Irreversible(Http(method: "POST", url: "https://a.test/pay"), Page(Hidden(Text("Paid"))))]),
        ]"#,
        "Always(Page, true), Fault(Http, Unapproved), Resume",
    );
    a_state_that_reads_the_address_before_it_leaves_reads_the_same_again(
        r#"outputs: ["from"], states: [
            State(name: "open", entry: [Goto("https://a.test/7")]),
            State(name: "edit", entry: [Set("from", "page.url"), Goto("{{ page.url }}/edit")], expect: PageEvent("ok")),
        ]"#,
        r#"Crash, Signal(PageEvent("ok"))"#,
    );
    a_variable_named_page_needs_no_page(
        r#"states: [State(name: "list", for_each: ("page", "[1, 2]"), entry: [Goto("https://a.test/{{ page }}")],
            expect: PageEvent("ok"))]"#,
        r#"Signal(PageEvent("ok")), Crash"#,
    );
    a_person_is_asked_once(
        r#"states: [State(name: "code", entry: [Goto("https://a.test/"), Ask("code", "Which code?"), Fill(Field("Code"), "{{ code }}")],
            expect: PageEvent("ok"))]"#,
        r#"Give("code", "1234"), Crash"#,
    );
    an_undo_has_what_its_own_round_went_on_to_read(
        r#"states: [
            State(name: "each", for_each: ("item", "['a', 'b']"), entry: [
                Undoable(Click(Button("Add")), [Click(Button("Drop {{ item }} {{ number }}"))]),
                Read("number", Css("b")), Set("number", "'spent'"),
            ]),
            State(name: "check", on: [On(fail: "no good")]),
        ]"#,
        r#"Give("number", "1"), Give("number", "2")"#,
    );
    each_undo_of_an_on_has_its_own_value(
        r#"states: [State(name: "s", expect: PageEvent("ok"), on: [
            On(signal: PageEvent("more"), actions: [
                Undoable(Click(Button("Add")), [Click(Button("Drop {{ number }}"))]), Read("number", Css("b")),
            ]),
            On(signal: PageEvent("less"), actions: [
                Read("name", Css("i")), Undoable(Click(Button("Hide {{ name }}")), [Click(Button("Show {{ name }}"))]),
            ]),
        ])]"#,
        r#"Signal(PageEvent("more")), Give("number", "1"), Signal(PageEvent("more")), Give("number", "2"), Undo"#,
        r#"Signal(PageEvent("less")), Give("name", "a"), Signal(PageEvent("less")), Give("name", "b"), Undo"#,
    );
    each_undo_in_a_loop_of_states_has_its_own_values(
        r#"states: [
            State(name: "pick", entry: [Read("name", Css("i"))]),
            State(name: "add", entry: [
                Undoable(Click(Button("Add")), [Click(Button("Drop {{ name }} {{ number }}"))]), Read("number", Css("b")),
            ]),
            State(name: "more", on: [On(guard: Expr("name == 'a'"), to: "pick"), On(fail: "no good")]),
        ]"#,
        r#"Give("name", "a"), Give("number", "1"), Give("name", "b"), Give("number", "2")"#,
    );
    undo_goes_last_first(
        r#"states: [
            State(name: "each", for_each: ("item", "['a', 'b']"), entry: [
                Goto("https://a.test/{{ item }}"), Undoable(Click(Button("Add")), [Click(Button("Drop {{ item }}"))]),
            ]),
            State(name: "check", expect: PageEvent("ok"), on: [On(signal: PageEvent("bad"), fail: "no good")]),
        ]"#,
        r#"Signal(PageEvent("bad"))"#,
        r#"Signal(PageEvent("ok")), Undo"#,
        r#"Signal(PageEvent("bad")), Fault(Click(Button("Drop b")), Fails("it is gone"))"#,
    );
}
