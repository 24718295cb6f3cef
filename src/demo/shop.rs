//! A chandlery: a catalogue in pages, an API that takes prices, and a checkout whose payment form is in a frame
//! from another origin.

use axum::extract::{Path, Query};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Form, Json};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::site::{Shared, not_found, page};
use super::{API_TOKEN, Order, Price, TEST_CARD};

const PAGE_SIZE: usize = 5;

/// In cents. Only the payment frame tells of it.
const DELIVERY: u32 = 650;

/// Names, and prices in cents.
const WARES: [(&str, u32); 12] = [
    ("Anchor, 10 kg", 12900),
    ("Bilge pump", 4450),
    ("Boat hook", 2375),
    ("Brass compass", 8800),
    ("Chart plotter", 124900),
    ("Cleat, 6\"", 1120),
    ("Fender", 1999),
    ("Fog horn", 1640),
    ("Lead line", 2700),
    ("Mooring rope", 3500),
    ("Sextant", 61000),
    ("Storm lantern", 3125),
];

#[derive(Serialize)]
struct Ware {
    code: String,
    name: &'static str,
    price: String,
    /// With delivery.
    total: String,
}

#[derive(Deserialize)]
pub(super) struct Paging {
    page: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payment {
    reference: String,
    card: String,
}

fn wares() -> impl Iterator<Item = Ware> {
    WARES.iter().zip(101..).map(|(&(name, cents), number)| Ware {
        code: format!("H-{number}"),
        name,
        price: dollars(cents),
        total: dollars(cents + DELIVERY),
    })
}

fn dollars(cents: u32) -> String {
    match (cents / 100_000, cents / 100 % 1000, cents % 100) {
        (0, whole, part) => format!("${whole}.{part:02}"),
        (thousands, whole, part) => format!("${thousands},{whole:03}.{part:02}"),
    }
}

fn with_ware(code: &str, answer: impl FnOnce(Ware) -> Response) -> Response {
    wares().find(|ware| ware.code == code).map_or_else(not_found, answer)
}

pub(super) async fn catalogue(Query(paging): Query<Paging>) -> Response {
    let last = WARES.len().div_ceil(PAGE_SIZE);
    let number = paging.page.unwrap_or(1).clamp(1, last);
    let wares: Vec<_> = wares().skip((number - 1) * PAGE_SIZE).take(PAGE_SIZE).collect();
    page("shop.html", json!({ "title": "Chandlery", "wares": wares, "number": number, "last": last }))
}

pub(super) async fn checkout(site: Shared, Path(code): Path<String>) -> Response {
    with_ware(&code, |ware| {
        page("checkout.html", json!({ "title": "Checkout", "ware": ware, "payments": site.payments_url }))
    })
}

pub(super) async fn payment_form(Path(code): Path<String>) -> Response {
    with_ware(&code, |ware| page("payment.html", json!({ "ware": ware })))
}

pub(super) async fn pay(site: Shared, Path(code): Path<String>, Form(payment): Form<Payment>) -> Response {
    with_ware(&code, |ware| {
        if payment.card.replace(' ', "") != TEST_CARD {
            return page("payment.html", json!({ "ware": ware, "error": "The card was declined." }));
        }
        site.data().stored.orders.push(Order {
            reference: payment.reference,
            code: ware.code,
            total: ware.total,
        });
        page("payment.html", json!({ "paid": true }))
    })
}

pub(super) async fn orders(site: Shared) -> Response {
    page("orders.html", json!({ "title": "Orders", "orders": site.data().stored.orders }))
}

/// Replaces the whole list, so it does no harm to send it twice.
pub(super) async fn put_prices(site: Shared, headers: HeaderMap, Json(prices): Json<Vec<Price>>) -> Response {
    if headers.get(AUTHORIZATION).is_none_or(|given| *given != format!("Bearer {API_TOKEN}")) {
        return (StatusCode::FORBIDDEN, "The token is wrong.").into_response();
    }
    let stored = prices.len();
    site.data().stored.prices = prices;
    Json(json!({ "stored": stored })).into_response()
}
