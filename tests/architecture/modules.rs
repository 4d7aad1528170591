//! Reads a crate's modules: what each defines, imports and mentions.
//!
//! It reads tokens and no syntax tree, which would leave out the paths in a macro's arguments.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. A module's own starts below the crate's root.
pub type Segments = Vec<String>;

const DEFINING: [&str; 9] = ["struct", "enum", "union", "trait", "type", "fn", "const", "static", "mod"];

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub defined: BTreeSet<String>,
    /// What `use` brings in, by the name that it gets.
    pub imported: BTreeMap<String, Segments>,
    /// What stands before each `::*`.
    pub globs: Vec<Segments>,
    /// Every path in it, as written.
    pub mentioned: BTreeSet<Segments>,
}

/// The modules that are not only for tests.
pub struct Crate(pub BTreeMap<Segments, Module>);

/// A module that is being read.
struct Reader<'a> {
    all: &'a mut Crate,
    root: &'a Path,
    path: Segments,
    /// Where the files of its children are.
    folder: PathBuf,
    module: Module,
}

impl Crate {
    /// Files are named from `root`.
    pub fn read(root: &Path, file: &Path) -> Self {
        let mut all = Self(BTreeMap::new());
        let module = Module { file: file.strip_prefix(root).unwrap().into(), ..Module::default() };
        Reader { all: &mut all, root, path: vec![], folder: file.parent().unwrap().into(), module }.finish(lex(file));
        all
    }
}

impl Reader<'_> {
    fn finish(mut self, tokens: TokenStream) {
        self.scan(tokens, true);
        self.all.0.insert(self.path, self.module);
    }

    fn scan(&mut self, tokens: TokenStream, is_top: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (mut rest, mut is_for_tests) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            rest = after;
            match (first, after) {
                (_, [TokenTree::Group(attribute), after @ ..]) if is(first, '#') => {
                    let words = attribute.stream();
                    let is_cfg = matches!(words.clone().into_iter().next(), Some(TokenTree::Ident(it)) if it == "cfg");
                    is_for_tests |= is_cfg && words.to_string().replace(' ', "") == "cfg(test)";
                    rest = after;
                }
                (TokenTree::Ident(word), [TokenTree::Ident(name), body, after @ ..]) if word == "mod" => {
                    if !std::mem::take(&mut is_for_tests) {
                        self.child(name.to_string(), body);
                    }
                    rest = after;
                }
                // `use<>` is a bound.
                (TokenTree::Ident(word), [next, ..]) if word == "use" && !is(next, '<') => {
                    let end = after.iter().position(|token| is(token, ';')).unwrap();
                    self.import(&[], &after[..end], is_top);
                    rest = &after[end..];
                }
                (TokenTree::Ident(word), _) => {
                    let mut path = vec![word.to_string()];
                    if let Some(TokenTree::Ident(name)) = after.first().filter(|_| is_top)
                        && DEFINING.contains(&&*path[0])
                    {
                        self.module.defined.insert(name.to_string());
                    }
                    while let [one, two, TokenTree::Ident(next), after @ ..] = rest
                        && is(one, ':')
                        && is(two, ':')
                    {
                        path.push(next.to_string());
                        rest = after;
                    }
                    // A lone word in lower case may be a variable or a field.
                    let is_called =
                        matches!(rest, [TokenTree::Group(it), ..] if it.delimiter() == Delimiter::Parenthesis);
                    if path.len() > 1 || is_called || path[0].starts_with(char::is_uppercase) {
                        self.module.mentioned.insert(path);
                    }
                }
                // A field or a method.
                (TokenTree::Punct(dot), [TokenTree::Ident(_), after @ ..])
                    if dot.as_char() == '.' && !after.first().is_some_and(|next| is(next, ':')) =>
                {
                    rest = after;
                }
                (TokenTree::Group(group), _) => {
                    is_for_tests &= group.delimiter() != Delimiter::Brace;
                    self.scan(group.stream(), false);
                }
                _ => is_for_tests &= !is(first, ';'),
            }
        }
    }

    fn child(&mut self, name: String, body: &TokenTree) {
        let folder = self.folder.join(&name);
        let (file, tokens) = match body {
            TokenTree::Group(inline) => (self.module.file.clone(), inline.stream()),
            _ => {
                let file = Some(folder.with_extension("rs")).filter(|it| it.exists()).unwrap_or(folder.join("mod.rs"));
                (file.strip_prefix(self.root).unwrap().into(), lex(&file))
            }
        };
        let (path, module) = ([&self.path[..], &[name]].concat(), Module { file, ..Module::default() });
        Reader { all: self.all, root: self.root, path, folder, module }.finish(tokens);
    }

    /// `trees` is what follows `use`, or stands in its braces.
    fn import(&mut self, prefix: &[String], trees: &[TokenTree], is_top: bool) {
        for tree in trees.split(|token| is(token, ',')) {
            let words = tree.iter().filter(|token| matches!(token, TokenTree::Ident(_))).map(ToString::to_string);
            let mut path: Segments = prefix.iter().cloned().chain(words.take_while(|word| word != "as")).collect();
            match tree {
                [] => {}
                [.., TokenTree::Group(inner)] => self.import(&path, &Vec::from_iter(inner.stream()), is_top),
                [.., last] if is(last, '*') => {
                    self.module.globs.push(path.clone());
                    self.module.mentioned.insert(path);
                }
                [.., last] => {
                    path.pop_if(|last| last == "self");
                    let name = Some(last.to_string()).filter(|name| name != "self").or(path.last().cloned());
                    self.module.imported.extend(name.filter(|_| is_top).map(|name| (name, path.clone())));
                    self.module.mentioned.insert(path);
                }
            }
        }
    }
}

fn lex(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display())).parse().unwrap()
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
