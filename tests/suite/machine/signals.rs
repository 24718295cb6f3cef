//! When signals count, and what time does.

super::cases! {
    a_timeout_names_what_was_awaited(
        r#"states: [State(name: "save", timeout: "2s", entry: [Click(Button("Save"))], expect: Appears(Text("Saved")))]"#,
        "Signal(Timeout)",
        "Fault(Click, Missing), Signal(Timeout)",
        r#"Fault(Click, Fails("it is disabled"))"#,
    );
    on_timeout_comes_before_retries(
        r#"states: [
            State(name: "try", timeout: "1s", retries: 2, expect: PageEvent("ok"), on: [On(signal: Timeout, to: "other")], end: true),
            State(name: "other"),
        ]"#,
        "Signal(Timeout)",
    );
    retries_back_off_and_put_variables_back(
        r#"states: [
            State(name: "start", entry: [Set("n", "0")]),
            State(name: "try", timeout: "1s", retries: 2, entry: [Set("n", "n + 1"), Goto("https://a.test/")], expect: PageEvent("ok")),
        ]"#,
        "Signal(Timeout), Signal(Timeout), Signal(Timeout)",
    );
    an_outer_state_takes_the_timeout_that_is_left(
        r#"states: [
            State(name: "outer", timeout: "1s", end: true, on: [On(signal: Timeout, to: "other")], states: [
                State(name: "inner", retries: 1, expect: PageEvent("ok")),
            ]),
            State(name: "other"),
        ]"#,
        "Signal(Timeout), Signal(Timeout)",
    );
    an_outer_retry_starts_its_children_over(
        r#"states: [State(name: "outer", timeout: "1s", retries: 1, states: [
            State(name: "open", entry: [Goto("https://a.test/")]), State(name: "inner", expect: PageEvent("ok"), exit: [Set("left", "true")]),
        ])]"#,
        r#"Signal(Timeout), Signal(PageEvent("ok"))"#,
    );
    a_wait_is_armed_by_the_action_before_it(
        r#"states: [State(name: "s", entry: [
            Click(Button("Load")), Read("text", Css("p")), Wait(Appears(Text("Loaded"))), Click(Button("Next")),
        ])]"#,
        r#"Signal(Appears(Text("Loaded"))), Give("text", "late")"#,
    );
    conditions_of_all_hold_together(
        r#"states: [State(name: "s", expect: All([Visible(Text("A")), Enabled(Button("B")), PageEvent("c")]))]"#,
        r#"Signal(PageEvent("c")), Signal(Visible(Text("A"))), Signal(Hidden(Text("A"))), Signal(Enabled(Button("B"))),
           Signal(Visible(Text("A")))"#,
    );
    debounce_waits_for_quiet(
        r#"states: [State(name: "s", expect: Debounce(PageEvent("key"), "1s"))]"#,
        r#"Signal(PageEvent("key")), Wait("900ms"), Signal(PageEvent("key")), Wait("900ms"), Wait("100ms")"#,
    );
    throttle_lets_one_through(
        r#"states: [State(name: "s", expect: PageEvent("end"),
            on: [On(signal: Throttle(PageEvent("tick"), "1s"), actions: [Set("heard", "true")])])]"#,
        r#"Signal(PageEvent("tick")), Signal(PageEvent("tick")), Wait("1s"), Signal(PageEvent("tick"))"#,
    );
    a_declined_event_is_gone_and_a_condition_is_offered_again(
        r#"states: [
            State(name: "start", entry: [Set("open", "false")]),
            State(name: "s", on: [
                On(signal: PageEvent("knock"), guard: Expr("open"), to: "in"),
                On(signal: Visible(Text("Guest")), guard: Expr("open"), to: "in"),
                On(signal: PageEvent("unlock"), actions: [Set("open", "true")]),
            ]),
            State(name: "in"),
        ]"#,
        r#"Signal(PageEvent("knock")), Signal(PageEvent("unlock"))"#,
        r#"Signal(Visible(Text("Guest"))), Signal(PageEvent("unlock"))"#,
    );
    a_guard_is_asked_again_for_each_occurrence(
        r#"states: [
            State(name: "s", on: [On(signal: Changes(Css("ul")), guard: Page(Visible(Text("Ready"))), to: "in")]),
            State(name: "in"),
        ]"#,
        r#"Give(Page, false), Signal(Changes(Css("ul"))), Give(Page, true), Signal(Changes(Css("ul")))"#,
    );
    a_guard_is_asked_again_for_each_timeout(
        r#"states: [
            State(name: "s", timeout: "1s", expect: PageEvent("ok"), on: [
                On(signal: Timeout, guard: Page(Visible(Text("Ready"))), to: "in"), On(signal: Timeout, actions: [Reload]),
            ]),
            State(name: "in"),
        ]"#,
        "Give(Page, false), Signal(Timeout), Give(Page, true), Signal(Timeout)",
    );
    a_guard_is_asked_again_when_its_state_starts_over(
        r#"states: [
            State(name: "s", entry: [Goto("https://a.test/")], expect: PageEvent("ok"),
                handlers: [Handler(when: PageEvent("stale"), actions: [], then: Restart)],
                on: [On(guard: Page(Visible(Text("Ready"))), to: "in")]),
            State(name: "in"),
        ]"#,
        r#"Give(Page, false), Signal(PageEvent("stale")), Give(Page, true)"#,
    );
    an_enclosing_on_interrupts_between_actions(
        r#"states: [
            State(name: "outer", end: true, on: [On(signal: Raised("stop"), to: "stopped")], states: [
                State(name: "inner", entry: [Click(Button("One")), Raise("stop"), Click(Button("Two"))]),
            ]),
            State(name: "stopped"),
        ]"#,
        "",
    );
    a_parent_expects_after_its_children(
        r#"states: [State(name: "outer", expect: Appears(Text("Saved")), states: [
            State(name: "one", entry: [Click(Button("One"))]), State(name: "two", entry: [Click(Button("Two"))]),
        ])]"#,
        r#"Signal(Appears(Text("Saved")))"#,
    );
}
