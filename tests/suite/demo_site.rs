//! The demo forum, seen over plain HTTP: other tests trust it to misbehave and to count.

use rutter::demo::{Fault, Faults, Forum};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const EXPENSE: &str = "reference=R-1&description=Ferry&category=Travel&amount=18.50";

struct Visitor {
    forum: Forum,
    cookie: String,
}

impl Visitor {
    async fn new(faults: Faults) -> Self {
        Self { forum: Forum::start(faults).await.unwrap(), cookie: String::new() }
    }

    /// The answer as it came over the wire, so that a dropped connection shows as an empty one.
    async fn send(&mut self, request: &str, form: &str) -> String {
        let mut stream = TcpStream::connect(self.forum.url().trim_start_matches("http://")).await.unwrap();
        let request = format!(
            "{request} HTTP/1.1\r\nHost: forum\r\nConnection: close\r\nCookie: {}\r\n\
             Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n{form}",
            self.cookie,
            form.len()
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        if let Some(cookie) = answer.lines().find_map(|line| line.strip_prefix("set-cookie: ")) {
            self.cookie = cookie.into();
        }
        answer
    }

    async fn expect(&mut self, request: &str, form: &str, words: &str) -> String {
        let answer = self.send(request, form).await;
        assert!(answer.contains(words), "{request}: no {words:?} in {answer}");
        answer
    }

    async fn sign_in(&mut self, words: &str) {
        self.expect("POST /login", "username=pilot&password=long+enough", words).await;
    }
}

#[tokio::test]
async fn an_account_works_only_between_activation_and_signing_out() {
    let mut visitor = Visitor::new(Faults::Off).await;
    let form = "username=pilot&email=pilot@example.com&password=long+enough";
    visitor.expect("POST /register", form, "Check your mail").await;
    visitor.expect("POST /register", form, "already taken").await;
    visitor.sign_in("not activated").await;

    visitor.expect("GET /mail", "", "To pilot@example.com").await;
    visitor.expect("GET /mail.json?to=other@example.com", "", "\r\n[]").await;
    let inbox = visitor.send("GET /mail.json?to=pilot@example.com", "").await;
    let inbox: serde_json::Value = serde_json::from_str(inbox.lines().last().unwrap()).unwrap();
    let link = inbox[0]["link"].as_str().unwrap().replace(visitor.forum.url(), "GET ");
    visitor.expect(&link, "", "Account active").await;

    visitor.expect("POST /login", "username=pilot&password=wrong", "Wrong username").await;
    visitor.sign_in("set-cookie").await;
    visitor.expect("GET /my/topics", "", "<h1>My topics</h1>").await;
    visitor.send("POST /logout", "").await;
    visitor.expect("POST /topics/new", "title=Hello", "location: /login").await;
    assert_eq!(visitor.forum.stored().topics, []);
}

#[tokio::test]
async fn stores_duplicates_and_shows_markup_as_text() {
    let mut visitor = Visitor::new(Faults::Off).await;
    visitor.forum.add_account("pilot", "long enough");
    visitor.sign_in("set-cookie").await;
    for _ in 0..2 {
        visitor.expect("POST /topics/new", "title=<b>%26&body=Hi", "303").await;
        visitor.expect("POST /topics/1/replies/new", "body=<b>", "303").await;
        visitor.expect("POST /expenses/new", EXPENSE, "303").await;
    }
    visitor.expect("POST /expenses/new", &EXPENSE.replace("18.50", "much"), "must be a number").await;
    for page in ["GET /", "GET /topics/1", "GET /topics/1/replies/new"] {
        assert!(!visitor.expect(page, "", "&lt;b&gt;&amp;").await.contains("<b>"));
    }
    assert_eq!(visitor.send("GET /expenses", "").await.matches("R-1").count(), 2);
    insta::assert_snapshot!(visitor.forum.stored(), @r#"
    account  pilot <pilot@example.com>, active
    topic    #1 "<b>&" by pilot: "Hi"
    topic    #2 "<b>&" by pilot: "Hi"
    reply    to #1 by pilot: "<b>"
    reply    to #1 by pilot: "<b>"
    expense  R-1 by pilot: "Ferry", Travel, 18.50
    expense  R-1 by pilot: "Ferry", Travel, 18.50
    "#);
}

#[tokio::test]
async fn springs_each_fault_once() {
    let mut visitor = Visitor::new(Faults::Once).await;
    visitor.forum.add_account("pilot", "long enough");
    visitor.sign_in("set-cookie").await;
    visitor.expect("GET /expenses/new", "", "retry-after: 1").await;
    visitor.expect("GET /expenses/new", "", "location: /login").await;
    visitor.expect("GET /expenses", "", "location: /login").await;
    visitor.sign_in("set-cookie").await;
    for markup in ["<dialog", "id=\"decoy\"", "class=\"tall\""] {
        visitor.expect("GET /expenses/new", "", markup).await;
    }
    for (status, stored) in [(Some("502"), 0), (Some("502"), 1), (None, 2), (Some("303"), 3)] {
        assert_eq!(visitor.send("POST /expenses/new", EXPENSE).await.split(' ').nth(1), status);
        assert_eq!(visitor.forum.stored().expenses.len(), stored);
    }
    assert_eq!(visitor.forum.sprung(), Fault::ALL);
}
