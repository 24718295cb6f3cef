//! Writes workflows at random, out of most of the language.

use fastrand::Rng;

const SIGNALS: &[&str] = &[
    r#"PageEvent("a")"#,
    r#"PageEvent("b")"#,
    r#"Visible(Text("{{ n }}"))"#,
    r#"Appears(Text("c"))"#,
    r#"Raised("r")"#,
    r#"After("1s")"#,
    r#"All([Hidden(Text("d")), After("1s")])"#,
    r#"Any([Crashed, Debounce(PageEvent("a"), "1s")])"#,
];

const GUARDS: &[&str] = &[r#"Expr("n > 1")"#, r#"Page(Visible(Text("e")))"#];

const ACTIONS: &[&str] = &[
    r#"Set("n", "n + 1")"#,
    r#"Raise("r")"#,
    r#"Goto("https://a.test/0")"#,
    r#"Click(Button("Go"))"#,
    r#"Fill(Field("Name"), "x")"#,
    r#"Wait(PageEvent("a"))"#,
    r#"Http(method: "POST", url: "https://a.test/")"#,
    r#"Poll([Reload], Page(Idle), "1s")"#,
    r#"Run("double.ron")"#,
    r#"Undoable(Click(Button("Add")), [Click(Button("Drop"))])"#,
];

/// The fields of a workflow, all but its name. Not every one passes the checks.
pub fn workflow(dice: &mut Rng) -> String {
    let mut writer = Writer { dice, paths: Vec::new() };
    let shape = writer.shape("", 0);
    let states = writer.states(&shape);
    let around = writer.interruptions();
    format!(
        r#"inputs: {{"n": Number}}, timeout: "3s", budget: (steps: 200, irreversible: 99), {around} states: [{states}
        State(name: "last", entry: [Raise("r")])]"#
    )
}

struct Shape {
    path: String,
    children: Vec<Shape>,
}

struct Writer<'a> {
    dice: &'a mut Rng,
    paths: Vec<String>,
}

impl Writer<'_> {
    fn shape(&mut self, prefix: &str, depth: u8) -> Vec<Shape> {
        let child = |_| {
            let path = format!("{prefix}s{}", self.paths.len());
            self.paths.push(path.clone());
            let has_children = depth < 2 && self.dice.u8(..5) < 2;
            let children = if has_children { self.shape(&format!("{path}."), depth + 1) } else { Vec::new() };
            Shape { path, children }
        };
        (0..2).map(child).collect()
    }

    fn states(&mut self, shapes: &[Shape]) -> String {
        shapes.iter().map(|shape| self.state(shape)).collect()
    }

    fn state(&mut self, Shape { path, children }: &Shape) -> String {
        let name = path.rsplit('.').next().unwrap();
        let is_irreversible = children.is_empty() && self.dice.u8(..6) == 0;
        let last = if is_irreversible { r#"Irreversible(Click(Button("Pay")))"# } else { "" };
        let mut text = format!("\nState(name: {name:?}, entry: [{}{last}], ", self.actions());
        if is_irreversible || children.is_empty() && self.dice.bool() {
            text += &format!("expect: {}, ", self.pick(SIGNALS));
        }
        if is_irreversible {
            text += r#"once: "{{ n }}", "#;
            text += &self.maybe(2, |it| {
                format!(
                    r#"verify: (actions: [{}], done: Visible(Text("y")), not_done: Visible(Text("z"))), "#,
                    it.actions()
                )
            });
        }
        text += &self.maybe(4, |it| format!("exit: [{}], ", it.actions()));
        text += &self.maybe(2, |it| format!("on: [{}{}], ", it.on(), it.maybe(2, Self::on)));
        text += &self.maybe(4, |_| "retries: 1, ".into());
        text += &self.maybe(6, |_| r#"for_each: ("item", "[1, 2]"), "#.into());
        text += &self.maybe(8, |it| format!("tab: {}, ", it.pick(&["New", "Popup"])));
        text += &self.interruptions();
        if !children.is_empty() {
            text += &self.maybe(2, |it| format!("history: {}, ", it.pick(&["Shallow", "Deep"])));
            text += &format!("{}: [{}]", self.pick(&["states", "regions"]), self.states(children));
        }
        text + "),"
    }

    fn interruptions(&mut self) -> String {
        let handler = self.maybe(6, |it| {
            let (when, actions, then) = (it.pick(SIGNALS), it.actions(), it.pick(&["Continue", "Restart"]));
            format!("handlers: [Handler(when: {when}, actions: [{actions} Reload], then: {then})], ")
        });
        let session = self.maybe(8, |it| {
            format!(
                r#"session: (expired: Visible(Text("out")), renew: [{} Reload], lifetime: "5s"), "#,
                it.actions()
            )
        });
        handler + &session
    }

    fn on(&mut self) -> String {
        let trigger = match self.dice.u8(..6) {
            0 => format!("guard: {}", self.pick(GUARDS)),
            1 => "signal: Timeout".into(),
            2 => format!("signal: {}, guard: {}", self.pick(SIGNALS), self.pick(GUARDS)),
            _ => format!("signal: {}", self.pick(SIGNALS)),
        };
        let goal = match self.dice.u8(..10) {
            0 => r#"fail: "no""#.into(),
            1..3 => String::new(),
            _ => format!("to: {:?}", self.dice.choice(&self.paths).unwrap()),
        };
        format!("On({trigger}, actions: [{}], {goal}), ", self.actions())
    }

    fn actions(&mut self) -> String {
        (0..self.dice.u8(..3)).map(|_| format!("{}, ", self.pick(ACTIONS))).collect()
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.dice.usize(..choices.len())]
    }

    /// One time in so many.
    fn maybe(&mut self, times: u8, write: impl FnOnce(&mut Self) -> String) -> String {
        if self.dice.u8(..times) == 0 { write(self) } else { String::new() }
    }
}
