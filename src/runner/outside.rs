//! The actions that need no page: HTTP, files, Rust functions, and questions to a person.

use std::path::Path;

use serde_json::json;

use super::work::{Work, failed};
use crate::browser::HttpRequest;
use crate::machine::{Hold, Job, Outcome};
use crate::model::{Action, Aim, Hitch, Http, Value, check_bulk};
use crate::safety::{Paths, for_display};

/// The largest file that `ReadFile` takes, in bytes.
const LARGEST_FILE: usize = 64 << 20;

/// How much of an error's body a failure quotes.
const QUOTED_BODY: usize = 300;

impl Work {
    pub async fn act_outside(&mut self, action: &Action) -> Result<Value, Outcome> {
        let paths = self.desk.setup.paths.clone();
        let value = match action.core() {
            Action::Http(http) => self.send(http).await?,
            Action::Call(name, arguments, _) => self.call_action(name, arguments).await?,
            Action::ReadFile(_, path) => {
                let path = self.render(|scope| scope.text(path))?;
                self.with_file(path, move |path| read_file(&paths, path)).await?
            }
            Action::ListFiles(_, pattern) => {
                let pattern = self.render(|scope| scope.glob(pattern))?;
                let workdir = self.desk.setup.manifest.workdir.clone();
                self.with_file(pattern, move |pattern| list_files(&paths, &workdir, pattern)).await?
            }
            Action::WriteFile(path, text) => {
                let (path, text) = self.render(|scope| Ok((scope.text(path)?, scope.text(text)?)))?;
                self.with_file(path, move |path| write_file(&paths, path, &text)).await?
            }
            Action::Ask(var, question) => {
                return self.ask(var, self.render(|scope| scope.text(question))?).await;
            }
            other => return Err(failed(format!("{other} cannot be irreversible")).into()),
        };
        Ok(Value::from(minijinja::value::Serde(value)))
    }

    async fn send(&mut self, http: &Http) -> Result<serde_json::Value, Outcome> {
        let desk = self.desk.clone();
        let request = self.render(|scope| {
            let header = |(name, value): (&String, _)| Ok((name.clone(), scope.text(value)?));
            Ok(HttpRequest {
                method: http.method.clone(),
                url: scope.url(&http.url)?,
                headers: http.headers.iter().map(header).collect::<Result<_, _>>()?,
                json: http.json.as_ref().map(|body| scope.value(body)).transpose()?.map(|body| json!(body)),
                timeout: self.task.context.timeout,
            })
        })?;
        let (vault, vars) = (&desk.setup.vault, &self.task.context.vars);
        if let Some(Ok(blind)) = vault.render_blind(vars, self.place(), |scope| scope.url(&http.url)) {
            vault.add_derived_parts(&request.url, &blind);
        }
        desk.setup.origins.admit(&request.url).map_err(failed)?;
        let blind = http
            .json
            .as_ref()
            .and_then(|body| vault.render_blind(vars, self.place(), |scope| scope.value(body)));
        let body =
            blind.map(|blind| blind.map_or("[secret]".into(), |it| json!(it))).or(request.json.clone());
        // Headers are left out: they are where tokens go, and not all tokens are declared as secrets.
        self.parameters = json!({ "method": request.method, "url": request.url, "json": body });
        let form = body.iter().map(|body| ("body".into(), body.to_string())).collect();
        let what = format!("{} {}", request.method, request.url);
        let context = desk.context_for_http().await?;
        self.pass_gate(&Aim { name: format!("as {what}"), form, ..Aim::default() }, false).await?;
        let mut sending =
            std::pin::pin!(desk.stage.http.send(context.as_ref(), self.task.context.tab, request));
        // The process may be stopped at any step on the way, and the run pass to another meanwhile.
        let reply = std::future::poll_fn(|task| match desk.store.is_ours() {
            true => sending.as_mut().poll(task),
            false => Err(Hitch::Unreachable("the run has passed to another worker".into())).into(),
        })
        .await?;
        if !http.accepts(reply.status) {
            let body: String = desk.setup.vault.mask(&reply.text).chars().take(QUOTED_BODY).collect();
            return Err(
                failed(format!("{what} was answered with {}: {:?}", reply.status, body.trim())).into()
            );
        }
        let mut headers = indexmap::IndexMap::<String, String>::new();
        for (name, value) in reply.headers {
            headers
                .entry(name.to_lowercase())
                .and_modify(|all| *all += &format!(", {value}"))
                .or_insert(value);
        }
        if http.into.is_none() {
            return Ok(serde_json::Value::Null);
        }
        if reply.text.trim_start().starts_with(['[', '{']) {
            check_bulk(&reply.text).map_err(|why| failed(format!("the answer to {what} is {why}")))?;
        }
        let json = serde_json::from_str(&reply.text).unwrap_or(serde_json::Value::Null);
        Ok(json!({ "status": reply.status, "headers": headers, "text": reply.text, "json": json }))
    }

    async fn with_file(
        &mut self,
        path: String,
        work: impl FnOnce(&str) -> Result<serde_json::Value, String> + Send + 'static,
    ) -> Result<serde_json::Value, Outcome> {
        self.parameters = json!({ "path": path });
        if matches!(self.task.job, Job::Act { deed: Some(_), .. }) {
            self.pass_gate(&Aim { name: format!("on {path}"), ..Aim::default() }, false).await?;
        }
        let done = tokio::task::spawn_blocking(move || work(&path).map_err(|why| format!("{path}: {why}")));
        Ok(done.await.map_err(failed)?.map_err(Hitch::Failed)?)
    }

    async fn ask(&mut self, var: &str, question: String) -> Result<Value, Outcome> {
        if let Some(answer) = self.desk.setup.answers.lock().remove(var) {
            return Ok(answer);
        }
        let question = self.desk.setup.vault.mask(&question);
        let shown = for_display(&question).into_owned();
        let answer = self.ask_person(move |person| person.answers(&shown)).await?.flatten();
        answer.map(Value::from).ok_or(Outcome::Held(Hold::Question { var: var.into(), question }))
    }
}

fn words(error: impl ToString) -> String {
    error.to_string()
}

fn read_file(paths: &Paths, path: &str) -> Result<serde_json::Value, String> {
    let path = paths.admit(Path::new(path)).map_err(words)?;
    if !path.metadata().map_err(words)?.is_file() {
        return Err("it is not a file".into());
    }
    Ok(crate::load::read_text(&path, LARGEST_FILE)?.replace("\r\n", "\n").into())
}

/// What the pattern finds outside the working directory, or in the home folder, is left out.
fn list_files(paths: &Paths, workdir: &Path, pattern: &str) -> Result<serde_json::Value, String> {
    let fixed: std::path::PathBuf = Path::new(pattern)
        .iter()
        .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']))
        .collect();
    paths.admit(&workdir.join(fixed)).map_err(words)?;
    let pattern = Path::new(&glob::Pattern::escape(&workdir.to_string_lossy())).join(pattern);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for found in glob::glob_with(&pattern.to_string_lossy(), options).map_err(words)? {
        let found = found.map_err(words)?;
        let Some(metadata) =
            paths.admit(&found).ok().and_then(|path| path.metadata().ok()).filter(|it| it.is_file())
        else {
            continue;
        };
        let modified = humantime::format_rfc3339_seconds(metadata.modified().map_err(words)?).to_string();
        let path = found.strip_prefix(workdir).unwrap_or(&found).to_string_lossy().into_owned();
        files.push((path, metadata.len(), modified));
    }
    files.sort();
    Ok(files
        .into_iter()
        .map(|(path, size, modified)| json!({ "path": path, "size": size, "modified": modified }))
        .collect())
}

fn write_file(paths: &Paths, path: &str, text: &str) -> Result<serde_json::Value, String> {
    let path = paths.admit(Path::new(path)).map_err(words)?;
    crate::load::replace(&path, text).map_err(words)?;
    Ok(serde_json::Value::Null)
}
