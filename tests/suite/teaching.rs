//! The workflows that teach, run as the docs say and judged by what the demo site stored.

use rutter::demo::{API_TOKEN, Faults, Forum, TEST_CARD, TOTP_KEY};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::command::{Project, Ran};

const WORKFLOWS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workflows");

async fn run(project: &Project, workflow: &str, arguments: &str) -> Ran {
    project.command(&format!("run {WORKFLOWS}/{workflow}.ron --json {arguments}")).await
}

#[tokio::test]
async fn every_page_of_prices_reaches_the_file_and_the_api() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    let project = Project::empty("").env("RUTTER_INPUT_TOKEN", API_TOKEN);
    let ran = run(&project, "prices", &format!("-i site={}", forum.url())).await.done();
    assert_eq!(ran.result["outputs"]["count"], 12);

    let prices = forum.stored().prices;
    let codes: Vec<_> = prices.iter().map(|price| price.code.clone()).collect();
    assert_eq!(codes, (101..=112).map(|number| format!("H-{number}")).collect::<Vec<_>>());
    assert_eq!((prices[4].price, prices[5].name.as_str()), (1249.0, "Cleat, 6\""));
    let mut file = csv::Reader::from_path(project.path("prices.csv")).unwrap();
    assert_eq!(file.deserialize().collect::<Result<Vec<rutter::demo::Price>, _>>().unwrap(), prices);
    assert!(project.files_with(API_TOKEN).is_empty());
}

#[tokio::test]
async fn only_the_right_key_passes_the_second_factor() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    ["pilot", "mate"].into_iter().for_each(|name| forum.add_account(name, "fair winds"));
    forum.require_code("pilot");
    let project = Project::empty("").env("RUTTER_INPUT_PASSWORD", "fair winds");
    let sign_in = async |user: &str, key: &str| {
        run(&project, "totp", &format!("-i site={} -i user={user} -i key={key}", forum.url())).await
    };
    sign_in("pilot", "JBSWY3DPEHPK3PXP").await.failed("That code is wrong");
    assert!(forum.signed_in().is_empty());
    sign_in("pilot", TOTP_KEY).await.done();
    sign_in("mate", TOTP_KEY).await.done();
    assert_eq!(forum.signed_in(), ["mate", "pilot"]);
    assert!(project.files_with(TOTP_KEY).is_empty());
}

#[tokio::test]
async fn the_checkout_pays_once_and_only_within_its_limit() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    let project = Project::empty("");
    let origins = format!("-i site={} -i payments={}", forum.url(), forum.payments_url());
    let buy = async |limit: u32, card: &str| {
        let order = format!("-i code=H-110 -i reference=PO-1 -i limit={limit} -i card={card} --approve pay");
        run(&project, "checkout", &format!("{origins} {order}")).await
    };
    // The rope costs $35.00, and $41.50 with delivery.
    buy(40, TEST_CARD).await.failed("its guard does not hold");
    buy(50, "4000000000000002").await.failed("The card was declined");
    assert_eq!(forum.stored().orders, []);
    assert_eq!(buy(50, TEST_CARD).await.done().result["outputs"]["total"], "$41.50");
    buy(50, TEST_CARD).await.done();
    assert_eq!(forum.stored().to_string(), "order    PO-1: H-110, $41.50\n");
    assert!(project.files_with(TEST_CARD).is_empty());
}

#[tokio::test]
async fn files_are_added_up_with_no_browser() {
    let project = Project::empty("").env("RUTTER_BROWSER", "/no/browser");
    std::fs::create_dir(project.path("receipts")).unwrap();
    run(&project, "totals", "-i folder=receipts").await.failed("no CSV file in receipts");
    for file in ["receipts/april.csv", "receipts/may.csv"] {
        std::fs::copy(format!("{WORKFLOWS}/{file}"), project.path(file)).unwrap();
    }
    run(&project, "totals", "-i folder=receipts").await.done();
    let mut file = csv::Reader::from_path(project.path("totals.csv")).unwrap();
    let totals: Vec<(String, f64)> = file.deserialize().map(Result::unwrap).collect();
    assert_eq!(totals, [("Lodging".into(), 1092.0), ("Meals".into(), 55.9), ("Travel".into(), 25.75)]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_served_site_prints_the_inputs_that_its_workflows_need() {
    let mut project = Project::empty("");
    let mut server = project.spawn("demo --serve");
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
        project = project.env(name, value);
    }
    run(&project, "totp", "-i user=mate").await.done();
    run(&project, "checkout", "-i code=H-107 -i reference=PO-2 -i limit=30 --approve pay").await.done();
    crate::command::signal(server.id().unwrap(), rustix::process::Signal::INT);
    let served = Ran::of(server).await;
    assert!(served.stdout.contains("order    PO-2: H-107, $26.49"), "{served:?}");
}

#[tokio::test]
async fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Project::empty("").command(&format!("completions {shell}")).await.stdout;
        assert!(script.contains("not-happened") && script.contains("rutter"), "{shell}: {script}");
    }
}
