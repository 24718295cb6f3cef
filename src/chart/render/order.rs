//! Makes it an error to order text against a number.
//!
//! MiniJinja orders values of different kinds by their kind, so `"9.00" > 500` would hold, and a price
//! guard would let anything through.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, State, Value, filters};

use super::{quote, refusal};

/// The filter that checks the two sides of a link in `a < b < c`, and gives them back.
pub(super) const CHECK_PAIR: &str = "@comparable";

pub(super) fn add_to(engine: &mut Environment) {
    type Comparison = fn(&Value, &Value) -> bool;
    let comparisons: [(&[&str], Comparison); 4] = [
        (&["<", "lt", "lessthan"], Value::lt),
        (&["<=", "le"], Value::le),
        (&[">", "gt", "greaterthan"], Value::gt),
        (&[">=", "ge"], Value::ge),
    ];
    for (names, holds) in comparisons {
        for &name in names {
            engine.add_test(name, move |a: Value, b: Value| check_pair(&a, &b).map(|()| holds(&a, &b)));
        }
    }
    // A list is unpacked with its first item on top.
    engine.add_filter(CHECK_PAIR, |a: Value, b: Value| check_pair(&a, &b).map(|()| Value::from(vec![b, a])));

    type Sorter = fn(&State, Value, Kwargs) -> Result<Value, Error>;
    let sorters: [(&str, Sorter); 3] =
        [("min", filters::min), ("max", filters::max), ("sort", filters::sort)];
    for (name, sorter) in sorters {
        engine.add_filter(name, move |state: &State, list: Value, options: Kwargs| {
            let items = items(state, &list)?;
            check_keys(&items, options.get("attribute")?)?;
            sorter(state, items.into(), options)
        });
    }
    engine.add_filter("groupby", |state: &State, list: Value, by: Option<&str>, options: Kwargs| {
        let items = items(state, &list)?;
        check_keys(&items, by.or(options.peek("attribute")?))?;
        filters::groupby(items.into(), by, options)
    });
    engine.add_filter("dictsort", |state: &State, map: &Value, options: Kwargs| {
        let mut keys = items(state, map)?;
        if options.get::<Option<&str>>("by")? == Some("value") {
            keys = keys.iter().map(|key| map.get_item(key)).collect::<Result<_, _>>()?;
        }
        check_alike(&keys)?;
        filters::dictsort(map, options)
    });
}

/// The items of a list, each paid for, since a lazy list can be of any length.
pub(super) fn items(state: &State, list: &Value) -> Result<Vec<Value>, Error> {
    if list.is_undefined() {
        return Err(refusal("undefined value"));
    }
    list.try_iter()?.checked().map(|item| state.consume_fuel(1).and(item)).collect()
}

fn check_pair(a: &Value, b: &Value) -> Result<(), Error> {
    check_alike(&[a.clone(), b.clone()])?;
    if a.is_undefined() || b.is_undefined() {
        Err(refusal("one side of a comparison is undefined"))
    } else if a.kind() != b.kind() && !(is_list(a) && is_list(b)) {
        Err(refusal(format!("cannot order {} against {}", a.kind(), b.kind())))
    } else {
        Ok(())
    }
}

/// Checks what a list is sorted by: its items, or their attributes such as `"price, seller.name"`.
fn check_keys(items: &[Value], attributes: Option<&str>) -> Result<(), Error> {
    let Some(attributes) = attributes else { return check_alike(items) };
    attributes.split(',').try_for_each(|path| {
        let key = |item: &Value| {
            path.trim().split('.').try_fold(item.clone(), |value, step| match step.parse() {
                Ok(index) => value.get_item_by_index(index).ok(),
                Err(_) => value.get_attr(step).ok(),
            })
        };
        check_alike(&items.iter().filter_map(key).collect::<Vec<_>>())
    })
}

/// Lists are ordered item by item, so each position in them is checked too.
fn check_alike(values: &[Value]) -> Result<(), Error> {
    let text = values.iter().find_map(Value::as_str);
    if let (Some(text), Some(number)) = (text, values.iter().find(|value| value.is_number())) {
        let text = quote(text);
        return Err(refusal(format!(
            "cannot order the text {text} against the number {number} (use `| number`)"
        )));
    }
    let mut lists: Vec<_> =
        values.iter().filter(|it| is_list(it)).filter_map(|it| it.try_iter().ok()).collect();
    while lists.len() > 1 {
        let mut column = Vec::new();
        lists.retain_mut(|list| list.next().map(|item| column.push(item)).is_some());
        check_alike(&column)?;
    }
    Ok(())
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}
