//! Compiles templates and expressions, once each.
//!
//! MiniJinja has no hook for `<` and none that tells an author's text from a value, so its instructions are
//! edited: comparisons call [`order`], and each value that is written out is set aside for escaping.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions, Token};
use minijinja::{AutoEscape, Error, Value};
use parking_lot::Mutex;

use super::engine::{self, ENGINE, FILTERS, HOLE, INSERT, TESTS};
use super::{RenderError, filters, order, refusal};
use crate::chart::limits::{MAX_BRANCHES, MAX_OPERATORS};
use crate::chart::nearest;
use crate::model::Template;

/// When this many programs are cached, the cache starts again.
const CACHED: usize = 2048;
/// Tells MiniJinja that a filter has no slot in its own cache.
const UNCACHED: u8 = !0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::chart) enum Syntax {
    Template,
    Expression,
}

/// A compiled template or expression.
pub(in crate::chart) struct Program {
    code: Code,
    /// The names that it reads and does not set itself.
    pub variables: BTreeSet<String>,
    /// Whether it does more with `page` than take its `url`.
    pub(super) reads_title: bool,
    /// What is sure to go wrong if that part of it is run.
    pub flaws: Vec<Flaw>,
    /// Every name that it looks up, its own too.
    pub(super) lookups: BTreeSet<String>,
}

pub(in crate::chart) struct Flaw {
    /// The word to underline.
    pub word: String,
    pub message: String,
    pub near: Option<&'static str>,
}

self_cell::self_cell! {
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
}

impl Template {
    /// Its text, if there is nothing in it to render.
    pub fn as_literal(&self) -> Option<&str> {
        Some(literal_start(&self.0)).filter(|start| start.len() == self.0.len())
    }
}

/// The text before a template's first tag.
pub(in crate::chart) fn literal_start(source: &str) -> &str {
    let mut braces = source.match_indices('{');
    braces
        .find(|(at, _)| source[at + 1..].starts_with(['{', '%', '#']))
        .map_or(source, |(at, _)| &source[..at])
}

impl Program {
    pub fn of(source: &Arc<str>, syntax: Syntax) -> Result<Arc<Self>, RenderError> {
        type Cache = HashMap<(Arc<str>, Syntax), Arc<Program>>;
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

        let mut cache = CACHE.lock();
        let key = (source.clone(), syntax);
        if let Some(program) = cache.get(&key) {
            return Ok(program.clone());
        }
        let program = Self::new(source, syntax).map_err(|error| RenderError::from_engine(source, &error))?;
        if cache.len() >= CACHED {
            cache.clear();
        }
        Ok(cache.entry(key).or_insert(Arc::new(program)).clone())
    }

    /// A template's output, with a [`HOLE`] for each value, or an expression's value.
    pub(super) fn run(&self, context: Value) -> Result<(String, Option<Value>), Error> {
        let (mut text, blocks) = (String::new(), BTreeMap::new());
        let mut output = machinery::make_string_output(&mut text);
        let instructions = self.code.borrow_dependent();
        let (value, _) =
            machinery::eval(&ENGINE, instructions, context, &blocks, &mut output, AutoEscape::None)?;
        Ok((text, value))
    }

    fn new(source: &str, syntax: Syntax) -> Result<Self, Error> {
        let mut code = Code::try_new(prepare(source, syntax)?, |source| compile(source, syntax))?;
        let (mut variables, mut lookups, mut locals) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut flaws = Vec::new();
        let instructions: Vec<_> = all(code.borrow_dependent()).collect();
        for (at, instruction) in instructions.iter().enumerate() {
            match **instruction {
                Instruction::StoreLocal(name) => _ = locals.insert(name),
                Instruction::PushLoop(_) => _ = locals.insert("loop"),
                Instruction::Lookup(name) | Instruction::CallFunction(name, _) => {
                    lookups.insert(name.to_owned());
                    if !locals.contains(name) && name != "caller" {
                        variables.insert(name.to_owned());
                    }
                }
                _ => flaws.extend(flaw(instruction, &instructions[..at])),
            }
        }
        let reads_title = instructions.iter().enumerate().any(|(at, instruction)| {
            matches!(instruction, Instruction::Lookup("page"))
                && !matches!(instructions.get(at + 1), Some(Instruction::GetAttr("url")))
        });
        code.with_dependent_mut(|_, instructions| edit(instructions));
        Ok(Self { code, variables, reads_title, flaws, lookups })
    }
}

/// Refuses what would overflow the compiler's stack, and keeps it from working out `'9' > 500` by itself.
fn prepare(source: &str, syntax: Syntax) -> Result<String, Error> {
    if source.contains(HOLE) {
        return Err(refusal("U+FDD0 is not a character"));
    }
    let tokens = machinery::tokenize(source, syntax == Syntax::Expression, ENGINE.syntax().clone());
    let tokens: Vec<_> = tokens.collect::<Result<_, _>>()?;
    if tokens.iter().filter(|(token, _)| matches!(token, Token::Ident("elif"))).count() > MAX_BRANCHES {
        return Err(refusal(format!("more than {MAX_BRANCHES} `elif` branches")));
    }
    // For each open bracket, the operators since its last comma.
    let mut chains = vec![0];
    for (token, _) in &tokens {
        use Token::*;
        let last = chains.len() - 1;
        match token {
            Comma | VariableStart | BlockStart => chains[last] = 0,
            ParenClose | BracketClose | BraceClose if last > 0 => _ = chains.pop(),
            Ident(word) if !["and", "or", "not", "is", "if"].contains(word) => {}
            Str(_) | String(_) | Int(_) | Float(_) => {}
            _ => chains[last] += 1,
        }
        if matches!(token, ParenOpen | BracketOpen | BraceOpen) {
            chains.push(0);
        }
        if chains.iter().sum::<usize>() > MAX_OPERATORS {
            return Err(refusal(format!("more than {MAX_OPERATORS} operators follow each other")));
        }
    }
    if !tokens.iter().any(|(token, _)| matches!(token, Token::Lt | Token::Lte | Token::Gt | Token::Gte)) {
        return Ok(source.to_owned());
    }
    // Behind a filter, a literal text is no constant.
    let is_text = |token: &Token| matches!(token, Token::Str(_) | Token::String(_));
    let (mut prepared, mut done) = (String::new(), 0);
    for texts in tokens.chunk_by(|a, b| is_text(&a.0) == is_text(&b.0)).filter(|run| is_text(&run[0].0)) {
        let (start, end) = (texts[0].1.start_offset as usize, texts[texts.len() - 1].1.end_offset as usize);
        prepared.extend([&source[done..start], "(", &source[start..end], "|string)"]);
        done = end;
    }
    Ok(prepared + &source[done..])
}

fn compile(source: &str, syntax: Syntax) -> Result<Instructions<'_>, Error> {
    let mut generator = CodeGenerator::new("", source);
    match syntax {
        Syntax::Template => generator.compile_stmt(&machinery::parse(source, "", ENGINE.syntax().clone())?),
        Syntax::Expression => generator.compile_expr(&machinery::parse_expr(source)?),
    }
    Ok(generator.finish().0)
}

fn all<'a, 's>(instructions: &'a Instructions<'s>) -> impl Iterator<Item = &'a Instruction<'s>> {
    (0..).map_while(|at| instructions.get(at))
}

fn flaw(instruction: &Instruction, before: &[&Instruction]) -> Option<Flaw> {
    use Instruction::*;
    let unknown = |kind: &str, name: &str, known: &'static str| {
        let near = || nearest(name, known.split(' '));
        (!engine::has(kind, name)).then(|| Flaw {
            word: name.to_owned(),
            message: format!("unknown {kind}: `{name}`"),
            near: near(),
        })
    };
    let other = |word: &str, message| Some(Flaw { word: word.to_owned(), message, near: None });
    match (instruction, before) {
        (
            ApplyFilter(name @ ("find" | "find_all"), Some(2), _),
            [.., LoadConst(pattern)] | [.., LoadConst(pattern), ApplyFilter("string", ..)],
        ) => other(name, filters::regex(pattern.as_str()?).err()?.detail()?.to_owned()),
        (ApplyFilter(name, ..), _) => unknown("filter", name, FILTERS),
        (PerformTest(name, ..), _) => unknown("test", name, TESTS),
        (Include(_) | LoadBlocks | CallBlock(_), _) => {
            other("{%", "a template stands alone: it cannot include, import or extend, or have blocks".into())
        }
        _ => None,
    }
}

/// Replaces instructions by jumps to longer ones at the end, so that no other jump has to move.
fn edit(instructions: &mut Instructions) {
    use Instruction::*;
    let original: Vec<_> = all(instructions).cloned().collect();
    // What a macro or a `{% set %}` block writes becomes a value, and is set aside when that is written.
    let mut captures = vec![0; original.len()];
    for (at, instruction) in original.iter().enumerate() {
        match instruction {
            BeginCapture(_) => captures[at] += 1,
            EndCapture => captures[at] -= 1,
            BuildMacro(_, body, _) => {
                (captures[*body as usize], captures[at]) = (captures[*body as usize] + 1, -1)
            }
            _ => {}
        }
    }

    let exit = instructions.add(Jump(0));
    let (mut end, mut depth) = (exit + 1, 0);
    for (at, instruction) in original.iter().enumerate() {
        depth += captures[at];
        let detour = match instruction {
            Emit if depth == 0 => {
                let last_filter = match original[..at].last() {
                    Some(ApplyFilter(name, ..)) => Value::from(*name),
                    _ => Value::from(()),
                };
                vec![LoadConst(last_filter), ApplyFilter(INSERT, Some(2), UNCACHED), Emit]
            }
            Lt => vec![PerformTest("<", Some(2), UNCACHED)],
            Lte => vec![PerformTest("<=", Some(2), UNCACHED)],
            Gt => vec![PerformTest(">", Some(2), UNCACHED)],
            Gte => vec![PerformTest(">=", Some(2), UNCACHED)],
            // MiniJinja does not export the type of the operator, so only its name can be asked for.
            CompareAndPreserve(operator) if format!("{operator:?}").starts_with(['L', 'G']) => {
                vec![ApplyFilter(order::CHECK_PAIR, Some(2), UNCACHED), UnpackList(2), instruction.clone()]
            }
            _ => continue,
        };
        *instructions.get_mut(at as u32).expect("it was there") = Jump(end);
        for step in detour.into_iter().chain([Jump(at as u32 + 1)]) {
            end = instructions.add(step) + 1;
        }
    }
    *instructions.get_mut(exit).expect("it was added") = Jump(end);
}
