//! Writes the entry that the linker adds to rutter's table of extensions.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ReturnType};

use crate::read::{Function, Parameter, Role};

pub fn registration(Function { role, signature, parameters }: &Function) -> TokenStream {
    let (function, name) = (&signature.ident, signature.ident.unraw().to_string());
    let (kind, convert) = match role {
        Role::Guard => (quote!(Guard), "verdict"),
        Role::Action(effect) => (Ident::new(effect, Span::call_site()).into_token_stream(), "output"),
    };
    // The spans are the user's, so that a type which will not do is what the compiler underlines.
    let span = match &signature.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => function.span(),
    };
    let convert = Ident::new(convert, span);
    let convert = quote_spanned!(span=> ::rutter::__extension::#convert);
    let is_async = signature.asyncness.is_some();
    let wait = is_async.then(|| quote!(.await));

    let [given, result] =
        ["given", "result"].map(|name| Ident::new(name, Span::mixed_site().located_at(span)));
    let names: Vec<_> = parameters.iter().map(|it| it.name.unraw().to_string()).collect();
    let types: Vec<_> = parameters.iter().map(owned_type).collect();
    let borrows = parameters.iter().map(|it| it.is_borrowed.then(|| quote!(&)));
    quote! {
        ::rutter::__extension::submit! {
            ::rutter::__extension::Extension {
                name: #name,
                kind: ::rutter::__extension::Kind::#kind,
                is_async: #is_async,
                parameters: &[#(::rutter::__extension::Parameter::of::<#types>(#names)),*],
                call: |#given| ::std::boxed::Box::pin(async move {
                    let #result = #function(#(#borrows #given.take::<#types>(#names)?),*) #wait;
                    #convert(#result)
                }),
            }
        }
    }
}

fn owned_type(Parameter { ty, is_borrowed, .. }: &Parameter) -> TokenStream {
    match is_borrowed {
        true => quote_spanned!(ty.span()=> <#ty as ::std::borrow::ToOwned>::Owned),
        false => ty.to_token_stream(),
    }
}
