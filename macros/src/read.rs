//! Reads an attribute and its function, and refuses what a workflow could not call.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericParam, Ident, ItemFn, Pat, Result, ReturnType, Safety, Signature, Type};

const EFFECTS: [(&str, &str); 3] =
    [("reads", "Reads"), ("writes", "Writes"), ("irreversible", "Irreversible")];

pub enum Role {
    Guard,
    /// With the name of its effect's variant.
    Action(&'static str),
}

pub struct Function {
    pub role: Role,
    pub signature: Signature,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: Ident,
    /// Without its `&`.
    pub ty: Type,
    pub is_borrowed: bool,
}

impl Role {
    pub fn guard(options: TokenStream) -> Result<Self> {
        if options.is_empty() {
            return Ok(Self::Guard);
        }
        Err(Error::new_spanned(options, "a guard takes no options: write `#[rutter::guard]`"))
    }

    /// There is no default effect: a wrong guess would let a dry run write, or a payment be repeated.
    pub fn action(options: TokenStream) -> Result<Self> {
        let written = options.to_string();
        let effect = EFFECTS.iter().find(|(word, _)| *word == written);
        effect.map(|(_, variant)| Self::Action(variant)).ok_or_else(|| {
            let message = "say what the action does to the world, with one of\n\
                `#[rutter::action(reads)]`: it changes nothing\n\
                `#[rutter::action(writes)]`: it changes something, and a dry run holds it back\n\
                `#[rutter::action(irreversible)]`: it needs approval, and never happens twice";
            Error::new_spanned(options, message)
        })
    }
}

impl Function {
    pub fn read(role: Role, item: TokenStream) -> Result<Self> {
        let no_function = |error: Error| Error::new(error.span(), "this attribute goes on a function");
        let signature = syn::parse2::<ItemFn>(item).map_err(no_function)?.sig;
        let mut errors = Vec::new();
        if let Safety::Unsafe(word) = &signature.safety {
            errors.push(Error::new(word.span(), "a workflow cannot call an unsafe function"));
        }
        let generics = signature.generics.params.iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        errors.extend(generics.map(|it| Error::new_spanned(it, "a workflow cannot call a generic function")));
        if let (Role::Guard, ReturnType::Default) = (&role, &signature.output) {
            let message = "a guard has to answer: add `-> bool` or `-> Result<bool, E>`";
            errors.push(Error::new(signature.ident.span(), message));
        }
        let read = signature.inputs.iter().map(Parameter::read);
        let parameters = read.filter_map(|it| it.map_err(|error| errors.push(error)).ok()).collect();
        let all = errors.into_iter().reduce(|mut all, error| {
            all.combine(error);
            all
        });
        all.map_or(Ok(Self { role, signature, parameters }), Err)
    }
}

impl Parameter {
    fn read(argument: &FnArg) -> Result<Self> {
        let FnArg::Typed(typed) = argument else {
            return Err(Error::new_spanned(argument, "a workflow cannot call a method: use a free function"));
        };
        let Pat::Ident(pattern) = &*typed.pat else {
            return Err(Error::new_spanned(
                &typed.pat,
                "a workflow passes arguments by name: give this one a name",
            ));
        };
        let (ty, is_borrowed) = match &*typed.ty {
            Type::Reference(it) if it.mutability.is_some() => {
                return Err(Error::new_spanned(
                    it,
                    "an argument is a copy: take it by value, and return the result",
                ));
            }
            Type::ImplTrait(it) => {
                return Err(Error::new_spanned(it, "name the argument's type, such as `String`"));
            }
            Type::Reference(it) => (&*it.elem, true),
            owned => (owned, false),
        };
        Ok(Self { name: pattern.ident.clone(), ty: ty.clone(), is_borrowed })
    }
}
