//! At most once: the ledger, `verify`, and what a person may say.

fn pay(more: &str) -> String {
    format!(
        r#"timeout: "5s", states: [State(name: "pay", {more}
            entry: [Goto("https://a.test/cart"), Irreversible(Click(Button("Pay")))], expect: Appears(Text("Paid")))]"#
    )
}

const VERIFY: &str = r#"verify: (actions: [Goto("https://a.test/orders")],
    done: Visible(Link("Order")), not_done: Visible(Heading("Orders"))),"#;

super::cases! {
    with_no_result_it_is_in_doubt(
        pay(""),
        r#"Signal(Timeout), Resume, Happened("pay")"#,
        r#"Signal(Timeout), NotHappened("pay"), Signal(Appears(Text("Paid")))"#,
        "Crash",
    );
    retries_do_not_repeat_it(pay("retries: 2,"), "Signal(Timeout)");
    what_it_has_set_outlasts_a_retry_around_it(
        r#"outputs: ["numbers"], budget: (irreversible: 2), states: [State(name: "order", retries: 2, timeout: "1s", states: [
            State(name: "begin", entry: [Set("numbers", "[]")]),
            State(name: "each", for_each: ("item", "['a', 'b', 'a']"), once: "{{ item }}", entry: [
                Read("number", Css("b")), Set("numbers", "numbers + [number]"),
                Irreversible(Http(method: "POST", url: "https://a.test/pay")),
            ]),
            State(name: "confirm", expect: PageEvent("ok")),
        ])]"#,
        r#"Give("number", "1"), Give("number", "2"), Signal(Timeout), Signal(Timeout), Signal(PageEvent("ok"))"#,
    );
    a_later_run_does_not_repeat_it(pay(""), r#"Signal(Appears(Text("Paid"))), NewRun"#, "NewRun");
    once_skips_it(pay(r#"once: "order 1","#), r#"Signal(Appears(Text("Paid"))), NewRun"#);
    it_waits_for_approval(pay(""), r#"Fault(Click, Unapproved), Resume, Signal(Appears(Text("Paid")))"#);
    a_rate_limit_settles_it(pay(""), r#"Fault(Click, RateLimit("1s")), Signal(Appears(Text("Paid")))"#);
    a_refusal_settles_it(
        pay(r#"on: [On(signal: Appears(Text("Declined")), refused: true, fail: "declined")],"#),
        r#"Signal(Appears(Text("Declined"))), NewRun"#,
    );
    leaving_does_not_settle_it(
        pay(r#"on: [On(signal: Appears(Text("Hm")), to: "pay")],"#),
        r#"Signal(Appears(Text("Hm")))"#,
    );
    verify_finds_it_done(
        pay(VERIFY),
        r#"Fault(Click, LostAnswer), Signal(Timeout), Signal(All([Visible(Heading("Orders")), Visible(Link("Order"))]))"#,
        r#"NewRun, Signal(Visible(Link("Order")))"#,
    );
    verify_finds_it_not_done(
        pay(VERIFY),
        r#"Fault(Click, Status(502)), Signal(Timeout), Signal(Visible(Heading("Orders"))), Signal(Appears(Text("Paid")))"#,
    );
    an_early_look_proves_nothing(
        pay(VERIFY),
        r#"Wait("1s"), Resume, Signal(Visible(Heading("Orders"))), Signal(Visible(Heading("Orders")))"#,
    );
    an_open_request_proves_nothing(
        pay(VERIFY),
        r#"Fault(Click, Hangs), Signal(Timeout), Signal(Visible(Heading("Orders"))), Signal(Visible(Link("Order"))),
           Signal(Timeout)"#,
    );
    verify_that_sees_neither_pauses(pay(VERIFY), "Signal(Timeout), Signal(Timeout)");
    its_guard_is_judged_last(
        r#"states: [State(name: "pay", entry: [Irreversible(Click(Button("Pay")), Page(Visible(Text("$5"))))], expect: PageEvent("ok"))]"#,
        "Give(Page, false)",
        "Give(Page, true)",
    );
    the_budget_caps_a_loop(
        r#"budget: (irreversible: 2), states: [State(name: "each", for_each: ("n", "[1, 1, 2]"), entry: [Run("pay.ron")])]"#,
        "",
    );
    an_http_error_leaves_it_in_doubt(
        r#"states: [State(name: "call", entry: [Run("pay.ron")])]"#,
        "Fault(Http, Status(500))",
        "Fault(Http, LostAnswer)",
        "Fault(Http, Status(429))",
    );
    undo_stops_at_one_of_two_that_was_not_refused(
        r#"states: [
            State(name: "before", entry: [Undoable(Click(Button("Add")), [Click(Button("Drop"))])]),
            State(name: "both", regions: [
                State(name: "card", entry: [Irreversible(Click(Button("Pay")))], expect: PageEvent("ok"),
                    on: [On(signal: PageEvent("declined"), refused: true, fail: "declined")]),
                State(name: "mail", tab: New, entry: [Irreversible(Click(Button("Send")))], expect: PageEvent("sent")),
            ]),
        ]"#,
        r#"Signal(PageEvent("sent")), Signal(PageEvent("declined"))"#,
    );
    undo_stops_at_it(
        r#"states: [
            State(name: "before", entry: [Undoable(Click(Button("Add")), [Click(Button("Drop"))])]),
            State(name: "pay", entry: [Run("pay.ron")]),
            State(name: "after", entry: [Undoable(Click(Button("Pin")), [Click(Button("Unpin"))]), Assert(Expr("false"))]),
        ]"#,
        "",
    );
}
