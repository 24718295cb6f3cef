//! A planner behind any endpoint that speaks OpenAI's chat completions.

use std::error::Error;
use std::time::Duration;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::{BoxFuture, Failure, Planner, Prompt, Reply, Tokens};

const DEFAULT_BASE_URL: &str = "https://api.openai.com/v1";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Leaves a reasoning model room to think, and still ends one that rambles.
const MOST_OUTPUT_TOKENS: u32 = 8192;
const LARGEST_REPLY: usize = 1 << 20;
/// How much of an error's body is quoted, in characters.
const QUOTED: usize = 300;

/// OpenAI, Ollama, llama.cpp, vLLM and their like.
pub struct OpenAi {
    base_url: String,
    key: SecretString,
    model: String,
    timeout: Result<Duration, Failure>,
    /// Made at the first call, since most runs have none.
    client: OnceCell<Client<OpenAIConfig>>,
}

/// An answer that is no completion. The library would retry some without end, and take others for bad JSON.
#[derive(Debug, thiserror::Error)]
#[error("{status}")]
struct Refusal {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: String,
}

impl OpenAi {
    /// `base_url` is all that comes before `/chat/completions`. The key may be empty.
    pub fn new(base_url: &str, key: &str, model: &str) -> Self {
        Self {
            base_url: base_url.trim().trim_end_matches('/').into(),
            key: key.trim().into(),
            model: model.trim().into(),
            timeout: Ok(DEFAULT_TIMEOUT),
            client: OnceCell::new(),
        }
    }

    /// The longest that one call may take.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Ok(timeout), ..self }
    }

    /// From `RUTTER_MODEL`, `OPENAI_BASE_URL`, `OPENAI_API_KEY` and `RUTTER_MODEL_TIMEOUT`. `None` unless the
    /// first is set. A mistake in the others shows at the first call.
    pub fn from_env() -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let base_url = variable("OPENAI_BASE_URL").unwrap_or_else(|| DEFAULT_BASE_URL.into());
        let key = variable("OPENAI_API_KEY").unwrap_or_default();
        let timeout = variable("RUTTER_MODEL_TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |text| {
            humantime::parse_duration(text.trim()).map_err(|_| {
                Failure::Lasting(format!(
                    "RUTTER_MODEL_TIMEOUT is {text:?}, and has to be a duration such as 90s"
                ))
            })
        });
        Some(Self { timeout, ..Self::new(&base_url, &key, &variable("RUTTER_MODEL")?) })
    }

    async fn complete(&self, prompt: &Prompt) -> Result<Reply, Failure> {
        let timeout = self.timeout.clone()?;
        let chat = self.client.get_or_try_init(async || self.connect()).await?.chat();
        let completion: Value = tokio::time::timeout(timeout, chat.create_byot(self.request(prompt)))
            .await
            .map_err(|_| {
                let waited = humantime::format_duration(timeout);
                passing(format!("the model did not answer within {waited} (RUTTER_MODEL_TIMEOUT)"))
            })?
            .map_err(|error| self.explain(error))?;
        // Read loosely: servers differ in all but these few fields.
        let choice = &completion["choices"][0];
        // What is left of such an answer is no plan, and the same page would be filtered again.
        if choice["finish_reason"] == "content_filter" {
            return Err(Failure::Lasting(
                "the endpoint's content filter held the model's answer back".into(),
            ));
        }
        let text = match &choice["message"]["content"] {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            _ if choice.is_object() => choice["message"]["refusal"].as_str().unwrap_or_default().into(),
            _ => {
                return Err(passing(format!(
                    "the endpoint sent no completion: {}",
                    self.quote(&completion.to_string())
                )));
            }
        };
        let used = |name: &str| completion["usage"][name].as_u64().unwrap_or_default();
        let tokens = Tokens { input: used("prompt_tokens"), output: used("completion_tokens") };
        Ok(Reply { text, tokens, is_cut_off: choice["finish_reason"] == "length" })
    }

    fn request(&self, prompt: &Prompt) -> Value {
        let image = |png| {
            let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png));
            json!({ "type": "image_url", "image_url": { "url": url } })
        };
        let text = json!({ "type": "text", "text": prompt.question });
        let content = match prompt.images.as_slice() {
            [] => json!(prompt.question),
            images => [text].into_iter().chain(images.iter().map(image)).collect(),
        };
        json!({
            "model": self.model,
            "messages": [
                { "role": "system", "content": prompt.instructions },
                { "role": "user", "content": content },
            ],
            "max_completion_tokens": MOST_OUTPUT_TOKENS,
            "response_format": {
                "type": "json_schema",
                "json_schema": { "name": "plan", "strict": true, "schema": prompt.schema },
            },
        })
    }

    fn connect(&self) -> Result<Client<OpenAIConfig>, Failure> {
        let lasting = |why: &str| Failure::Lasting(why.into());
        let url = Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or(lasting("OPENAI_BASE_URL has to be an address such as http://localhost:11434/v1"))?;
        // The library panics at what no header can hold.
        if !self.key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(lasting("OPENAI_API_KEY has a space or another character that no key has"));
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds wherever Rust does")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let http = if is_local { http.no_proxy() } else { http };
        let http = http.build().map_err(|error| lasting(&causes(&error)))?;
        let config = OpenAIConfig::new().with_api_base(&self.base_url).with_api_key(self.key.expose_secret());
        let service = tower::service_fn({
            let http = http.clone();
            move |request| send_once(http.clone(), request)
        });
        Ok(Client::build(http, config).with_http_service(service))
    }

    fn explain(&self, error: OpenAIError) -> Failure {
        let refusal = match error {
            OpenAIError::Boxed(boxed) => match boxed.downcast::<Refusal>() {
                Ok(refusal) => refusal,
                Err(other) => return passing(other.to_string()),
            },
            OpenAIError::Reqwest(error) => {
                let origin = Url::parse(&self.base_url).map(|url| url.origin().ascii_serialization());
                let why = causes(&error.without_url());
                return passing(format!("{} could not be reached ({why})", origin.unwrap_or_default()));
            }
            OpenAIError::JSONDeserialize(_, body) => {
                return passing(format!("the endpoint's answer is not JSON: {}", self.quote(&body)));
            }
            other => return Failure::Lasting(other.to_string()),
        };
        let Refusal { status, retry_after, body } = *refusal;
        let why = format!("the endpoint answered {status}: {}", self.quote(&body));
        match status.as_u16() {
            429 if body.contains("insufficient_quota") => Failure::Lasting(why),
            408 | 409 | 429 | 500.. => Failure::Passing { why, retry_after },
            401 | 403 => Failure::Lasting(format!("{why}. Check OPENAI_API_KEY")),
            _ => Failure::Lasting(format!("{why}. Check OPENAI_BASE_URL and RUTTER_MODEL")),
        }
    }

    /// The message in an error's body. Some servers repeat the key there.
    fn quote(&self, body: &str) -> String {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let places =
            [&json["error"]["message"], &json[0]["error"]["message"], &json["error"], &json["message"]];
        let message = places.into_iter().find_map(Value::as_str).unwrap_or(body);
        let message = match self.key.expose_secret() {
            "" => message.into(),
            key => message.replace(key, "[key]"),
        };
        format!("{:?}", message.trim().chars().take(QUOTED).collect::<String>())
    }
}

impl Planner for OpenAi {
    fn answer<'a>(&'a self, prompt: &'a Prompt) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.complete(prompt))
    }
}

async fn send_once(
    http: reqwest::Client,
    request: HttpRequestFactory,
) -> Result<reqwest::Response, OpenAIError> {
    let mut response = http.execute(request.build().await?).await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > LARGEST_REPLY {
            return Err(OpenAIError::Boxed("the endpoint's answer is larger than 1 MiB".into()));
        }
    }
    if response.status().is_success() {
        return Ok(axum::http::Response::new(body).into());
    }
    let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
    // OpenAI and Azure give the wait in milliseconds, with or without the standard header.
    let exact = header("retry-after-ms")
        .and_then(|ms| Duration::try_from_secs_f64(ms.parse::<f64>().ok()? / 1e3).ok());
    let retry_after = exact.or_else(|| crate::store::retry_after(header("retry-after")?, header("date")));
    let body = String::from_utf8_lossy(&body).into_owned();
    Err(OpenAIError::Boxed(Box::new(Refusal { status: response.status(), retry_after, body })))
}

fn passing(why: String) -> Failure {
    Failure::Passing { why, retry_after: None }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
