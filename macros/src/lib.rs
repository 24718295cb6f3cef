//! The attributes `#[rutter::guard]` and `#[rutter::action]`. They are documented in `rutter`, which exports them.

mod expand;
mod read;

use proc_macro::TokenStream;

use read::{Function, Role};

#[proc_macro_attribute]
pub fn guard(options: TokenStream, item: TokenStream) -> TokenStream {
    register(Role::guard(options.into()), item)
}

#[proc_macro_attribute]
pub fn action(options: TokenStream, item: TokenStream) -> TokenStream {
    register(Role::action(options.into()), item)
}

/// The item stays as it is even after a mistake, so that its callers get no errors of their own.
fn register(role: syn::Result<Role>, mut item: TokenStream) -> TokenStream {
    let function = role.and_then(|role| Function::read(role, item.clone().into()));
    let added = function.map_or_else(syn::Error::into_compile_error, |it| expand::registration(&it));
    item.extend(TokenStream::from(added));
    item
}
