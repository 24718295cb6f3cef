//! What the compiler says about functions that cannot be guards or actions.

#[test]
fn each_mistake_is_named_where_it_stands() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
