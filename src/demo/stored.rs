//! What the forum holds: the evidence by which a run is judged.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Everything that the forum was sent and kept, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stored {
    pub accounts: Vec<Account>,
    pub topics: Vec<Topic>,
    pub replies: Vec<Reply>,
    pub expenses: Vec<Expense>,
    pub orders: Vec<Order>,
    /// The latest list that the API was sent.
    pub prices: Vec<Price>,
    /// Presses of the "Subscribe" buttons that faults put in the way. No workflow means to press one.
    pub misclicks: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Account {
    pub name: String,
    pub email: String,
    pub active: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Topic {
    pub id: usize,
    pub author: String,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reply {
    /// The id of its topic.
    pub topic: usize,
    pub author: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Expense {
    pub id: usize,
    pub owner: String,
    pub reference: String,
    pub description: String,
    pub category: String,
    /// As it was typed.
    pub amount: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Order {
    pub reference: String,
    pub code: String,
    /// As the payment frame showed it.
    pub total: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Price {
    pub code: String,
    pub name: String,
    pub price: f64,
}

/// One line for each thing.
impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Account { name, email, active } in &self.accounts {
            writeln!(f, "account  {name} <{email}>, {}", if *active { "active" } else { "not activated" })?;
        }
        for Topic { id, author, title, body } in &self.topics {
            writeln!(f, "topic    #{id} {title:?} by {author}: {body:?}")?;
        }
        for Reply { topic, author, body } in &self.replies {
            writeln!(f, "reply    to #{topic} by {author}: {body:?}")?;
        }
        for Expense { owner, reference, description, category, amount, .. } in &self.expenses {
            writeln!(f, "expense  {reference} by {owner}: {description:?}, {category}, {amount}")?;
        }
        for Order { reference, code, total } in &self.orders {
            writeln!(f, "order    {reference}: {code}, {total}")?;
        }
        for Price { code, name, price } in &self.prices {
            writeln!(f, "price    {code} {name:?}: {price:.2}")?;
        }
        if self.misclicks > 0 {
            writeln!(f, "clicks on the wrong button: {}", self.misclicks)?;
        }
        Ok(())
    }
}
