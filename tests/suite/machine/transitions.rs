//! Which states are entered and left, and in what order.

fn with_history(kind: &str) -> String {
    format!(
        r#"states: [
            State(name: "work", {kind} end: true, on: [On(signal: PageEvent("away"), to: "rest")], states: [
                State(name: "a"),
                State(name: "b", states: [State(name: "c"), State(name: "d", expect: PageEvent("go"))]),
            ]),
            State(name: "rest", next: "work"),
        ]"#
    )
}

const AWAY: &str = r#"Signal(PageEvent("away"))"#;

super::cases! {
    exits_then_actions_then_entries(
        r#"states: [
            State(name: "a", entry: [Set("at", "'a'")], exit: [Set("at", "'/a'")], end: true, states: [
                State(name: "b", entry: [Set("at", "'b'")], exit: [Set("at", "'/b'")], expect: PageEvent("stay"),
                    on: [On(signal: PageEvent("go"), actions: [Set("at", "'between'")], to: "c.e")]),
            ]),
            State(name: "c", entry: [Set("at", "'c'")], exit: [Set("at", "'/c'")], states: [
                State(name: "e", entry: [Set("at", "'e'")], exit: [Set("at", "'/e'")]),
            ]),
        ]"#,
        r#"Signal(PageEvent("go"))"#,
        r#"Signal(PageEvent("stay"))"#,
    );
    a_guard_closes_a_loop(
        r#"outputs: ["n"], states: [
            State(name: "open", entry: [Goto("https://a.test/"), Set("n", "0")]),
            State(name: "add", entry: [Click(Button("Add")), Set("n", "n + 1")], expect: Changes(Css("output"))),
            State(name: "decide", on: [On(guard: Expr("n < 2"), to: "add")]),
        ]"#,
        r#"Signal(Changes(Css("output"))), Signal(Changes(Css("output")))"#,
    );
    the_budget_ends_an_endless_loop(
        r#"budget: (steps: 3), states: [
            State(name: "a", on: [On(guard: Expr("false"), to: "c")], next: "b"), State(name: "b", next: "a"), State(name: "c"),
        ]"#,
        "",
    );
    without_history_a_state_starts_over(with_history(""), AWAY);
    shallow_history_recalls_the_child(with_history("history: Shallow,"), AWAY);
    deep_history_recalls_the_leaf(with_history("history: Deep,"), AWAY);
    a_raised_event_interrupts_from_inside(
        r#"outputs: ["log"], states: [
            State(name: "start", entry: [Set("log", "''"), Set("away", "false")]),
            State(name: "job", history: Deep, exit: [Set("log", "log ~ 'J'")], end: true,
                on: [On(signal: Raised("pause"), to: "idle")], states: [
                State(name: "first"),
                State(name: "second", entry: [Set("log", "log ~ 's'")], exit: [Set("log", "log ~ 'S'")], expect: After("2s"),
                    on: [On(signal: After("1s"), guard: Expr("not away"), actions: [Raise("pause")])]),
            ]),
            State(name: "idle", entry: [Set("away", "true")], next: "job"),
        ]"#,
        r#"Wait("5s")"#,
    );
    regions_complete_together(
        r#"states: [
            State(name: "both", regions: [
                State(name: "left", entry: [Set("at", "'left'")], exit: [Set("at", "'/left'")], expect: PageEvent("l")),
                State(name: "right", entry: [Set("at", "'right'")], exit: [Set("at", "'/right'")], expect: PageEvent("r")),
            ]),
            State(name: "after"),
        ]"#,
        r#"Signal(PageEvent("l")), In("left"), Signal(PageEvent("r"))"#,
    );
    regions_hear_each_other(
        r#"states: [State(name: "both", regions: [
            State(name: "left", states: [State(name: "one", expect: After("1s")), State(name: "two", entry: [Raise("ready")], expect: After("1s"))]),
            State(name: "right", states: [
                State(name: "idle", on: [On(signal: Raised("ready"), guard: In("two"), to: "busy")]),
                State(name: "busy", entry: [Goto("https://a.test/")], tab: New),
            ]),
        ])]"#,
        r#"Wait("1s"), Wait("1s")"#,
    );
    a_region_that_watches_the_page_misses_no_raised_event(
        r#"states: [State(name: "both", regions: [
            State(name: "left", entry: [Raise("early")]),
            State(name: "right", entry: [Set("at", "'right'")], expect: Any([Visible(Text("Never")), Raised("early")])),
            State(name: "last", entry: [Set("at", "'last'")]),
        ])]"#,
        "",
    );
    a_region_sees_those_entered_with_it(
        r#"states: [
            State(name: "both", end: true, regions: [
                State(name: "left", on: [On(guard: All([In("right"), Expr("ready")]), to: "seen")]),
                State(name: "right", entry: [Set("ready", "true")], expect: PageEvent("ok")),
            ]),
            State(name: "seen"),
        ]"#,
        "",
    );
    the_loser_of_a_conflict_does_not_keep_the_event(
        r#"states: [
            State(name: "both", end: true, regions: [
                State(name: "left", states: [
                    State(name: "one", on: [On(signal: PageEvent("go"), to: "two")]), State(name: "two", expect: PageEvent("ok")),
                ]),
                State(name: "right", on: [On(signal: Any([PageEvent("go"), PageEvent("stop")]), to: "out")]),
            ]),
            State(name: "out"),
        ]"#,
        r#"Signal(PageEvent("go"))"#,
        r#"Signal(All([PageEvent("go"), PageEvent("stop")]))"#,
    );
    one_region_takes_all_out(
        r#"states: [
            State(name: "both", end: true, regions: [
                State(name: "worker", entry: [Goto("https://a.test/"), Click(Button("Go"))], exit: [Set("at", "'/worker'")]),
                State(name: "watcher", exit: [Set("at", "'/watcher'")], on: [On(signal: Appears(Text("Stop")), to: "stopped")]),
            ]),
            State(name: "stopped"),
        ]"#,
        r#"Fault(Click, Missing), Signal(Appears(Text("Stop")))"#,
    );
    deep_history_does_not_repeat_a_finished_region(
        r#"states: [
            State(name: "both", history: Deep, end: true, on: [On(signal: PageEvent("away"), to: "rest")], regions: [
                State(name: "quick", entry: [Set("ran", "true")]),
                State(name: "slow", states: [State(name: "a"), State(name: "b", expect: PageEvent("go"))]),
            ]),
            State(name: "rest", next: "both"),
        ]"#,
        r#"Signal(PageEvent("away")), Signal(PageEvent("go"))"#,
    );
    inner_on_then_outer_on_then_expect(
        r#"states: [
            State(name: "outer", end: true, on: [On(signal: PageEvent("o"), to: "by_outer")], states: [
                State(name: "inner", expect: PageEvent("e"), on: [
                    On(signal: PageEvent("1"), to: "by_first"), On(signal: PageEvent("2"), fail: "second"),
                ]),
            ]),
            State(name: "by_outer", end: true), State(name: "by_first"),
        ]"#,
        r#"Signal(All([PageEvent("e"), PageEvent("o"), PageEvent("2"), PageEvent("1")]))"#,
        r#"Signal(All([PageEvent("e"), PageEvent("o"), PageEvent("2")]))"#,
        r#"Signal(All([PageEvent("e"), PageEvent("o")]))"#,
    );
    for_each_keeps_variables_between_rounds(
        r#"inputs: {"items": List}, outputs: ["sum"], states: [
            State(name: "start", entry: [Set("sum", "0")]),
            State(name: "each", for_each: ("item", "items"), history: Shallow, states: [
                State(name: "add", entry: [Set("sum", "sum + item")]), State(name: "last"),
            ]),
        ]"#,
        r#"Input("items", [3, 4])"#,
        r#"Input("items", [])"#,
    );
    for_each_needs_a_list(r#"states: [State(name: "each", for_each: ("item", "'abc'"))]"#, "");
    run_has_variables_of_its_own(
        r#"outputs: ["result", "own"], on: [On(signal: PageEvent("stop"), fail: "stopped at {{ n }}")], states: [
            State(name: "call", entry: [Set("n", "4"), Set("own", "0"), Run("double.ron"), Run("double.ron", {"n": "{{ result }}", "by": "3"})]),
        ]"#,
        r#"Wait("2s")"#,
        r#"Signal(PageEvent("stop"))"#,
    );
    poll_repeats_until_its_guard_holds(
        r#"timeout: "1s", states: [State(name: "mail", entry: [
            Poll([Http(method: "GET", url: "https://a.test/mail", into: "mail")], Expr("mail.json | length > 0"), "400ms"),
            Goto("{{ mail.json[0] }}"),
        ])]"#,
        r#"Give("mail", {"json": []}), Give("mail", {"json": ["https://a.test/link"]}), Wait("400ms")"#,
        r#"Always("mail", {"json": []}), Wait("2s")"#,
    );
    files_and_http_need_no_page(
        r#"states: [State(name: "count", entry: [
            ReadFile("text", "list.txt"), Set("numbers", "text | find_all('#(.)')"), WriteFile("count.txt", "{{ numbers | length }}\n"),
            Http(method: "POST", url: "https://a.test/api", json: "{'numbers': numbers}"), Assert(Expr("numbers[0] > 5")),
        ])]"#,
        r##"Give("text", "#1 and #2")"##,
    );
}
