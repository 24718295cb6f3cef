//! The expense form, and each member's list of what they have filed.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Expense;
use super::members::Member;
use super::site::{Shared, not_found};

const CATEGORIES: [&str; 4] = ["Travel", "Meals", "Lodging", "Supplies"];

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Claim {
    reference: String,
    description: String,
    category: String,
    amount: String,
}

pub(super) async fn list(site: Shared, member: Extension<Member>) -> Response {
    let data = site.data();
    let expenses: Vec<_> =
        data.stored.expenses.iter().filter(|expense| expense.owner == member.name).collect();
    member.page("expenses.html", json!({ "title": "My expenses", "expenses": expenses }))
}

pub(super) async fn show(site: Shared, member: Extension<Member>, Path(id): Path<usize>) -> Response {
    let data = site.data();
    match data.stored.expenses.get(id.wrapping_sub(1)).filter(|expense| expense.owner == member.name) {
        Some(expense) => {
            member.page("expenses.html", json!({ "title": "Expense filed", "expenses": [expense] }))
        }
        None => not_found(),
    }
}

pub(super) async fn form(member: Extension<Member>) -> Response {
    member.page("new-expense.html", json!({ "form": {}, "categories": CATEGORIES }))
}

pub(super) async fn file(site: Shared, member: Extension<Member>, Form(claim): Form<Claim>) -> Response {
    let error = if claim.reference.trim().is_empty() {
        "Give the receipt's reference."
    } else if !CATEGORIES.contains(&claim.category.as_str()) {
        "Choose a category."
    } else if !claim.amount.trim().parse().is_ok_and(|amount: f64| amount > 0.0 && amount.is_finite()) {
        "The amount must be a number above zero."
    } else {
        let Claim { reference, description, category, amount } = claim;
        let expenses = &mut site.data().stored.expenses;
        let id = expenses.len() + 1;
        expenses.push(Expense { id, owner: member.name.clone(), reference, description, category, amount });
        return Redirect::to(&format!("/expenses/{id}")).into_response();
    };
    member.page("new-expense.html", json!({ "form": claim, "categories": CATEGORIES, "error": error }))
}
