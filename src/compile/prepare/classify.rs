//! What a declaration is and what it names, by tree-sitter's CUDA grammar.

use tree_sitter::{Node, Parser, Tree};

use super::lexer::{Class, Token, after_group, mentions, spell, words};
use super::macros::{HOST_CALL, Macros};
use super::split::{ATTRIBUTES, Item, is_macro_like};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Kernel,
    DeviceFunction,
    DeviceVariable,
    /// A type, a constant or a `constexpr` function, which either side may use.
    Shared,
    Host,
    /// Not understood, so it stays.
    Unknown,
}

pub struct Classifier<'a> {
    parser: Parser,
    pub macros: &'a Macros,
}

impl<'a> Classifier<'a> {
    pub fn new(macros: &'a Macros) -> Self {
        let mut parser = Parser::new();
        let language = tree_sitter_cuda::LANGUAGE.into();
        parser.set_language(&language).expect("the grammar and the parser are locked together");
        Self { parser, macros }
    }

    /// The item's role, and the unqualified names that it declares.
    pub fn classify(&mut self, item: &Item<'_>) -> (Role, Vec<String>) {
        let specifiers = self.macros.signs(words(item.head()));
        let has = |word| specifiers.contains(word);
        if has("__global__") {
            return match self.kernel_name(item) {
                Some((name, _)) => (Role::Kernel, vec![name]),
                None => (Role::Unknown, Vec::new()),
            };
        }
        if repeats_a_builtin_type(item) || opens_a_host_namespace(item) {
            return (Role::Host, Vec::new());
        }
        let text = self.skeleton(item);
        let tree = self.parse(&text);
        let root = tree.as_ref().map(Tree::root_node).filter(|root| !root.has_error());
        let Some(declared) = root.and_then(|root| declared(root.named_child(0)?, &text)) else {
            return (self.role_of_unparsed(item), Vec::new());
        };
        let on_device = ["__device__", "__constant__", "__managed__", "__shared__"].map(has);
        let is_constexpr = has("constexpr") || has("consteval");
        let role = match declared.form {
            Form::Function if on_device[0] => Role::DeviceFunction,
            Form::Function if is_constexpr => Role::Shared,
            Form::Function if self.may_hide_device_code(item) => Role::Unknown,
            Form::Function => Role::Host,
            Form::Variable if has("__shared__") => Role::Shared,
            Form::Variable if on_device.contains(&true) => Role::DeviceVariable,
            Form::Variable if !is_constexpr && !has("const") && !item.is_template() => Role::Host,
            Form::Variable if !is_constexpr && has_a_host_type(item) => Role::Host,
            Form::Variable | Form::Type => Role::Shared,
        };
        (role, declared.names)
    }

    /// Whether `member`, in a class, is a function that device code cannot call.
    pub fn is_host_member(&mut self, member: &Item<'_>) -> bool {
        let specifiers = self.macros.signs(words(member.head()));
        let stays = specifiers.iter().any(|sign| !matches!(*sign, "const" | HOST_CALL));
        if stays || self.may_hide_device_code(member) {
            return false;
        }
        let text = format!("struct S {{ {} }};", self.skeleton(member));
        let Some(tree) = self.parse(&text) else { return false };
        let root = tree.root_node();
        let first = || root.named_child(0)?.child_by_field_name("body")?.named_child(0);
        let declarator = first().and_then(|node| match node.kind() {
            "function_definition" | "field_declaration" | "declaration" => {
                node.child_by_field_name("declarator")
            }
            _ => None,
        });
        !root.has_error() && declarator.is_some_and(|node| declarator_name(node, &text).1)
    }

    /// A kernel's unqualified name, and where its parameters open in its head.
    pub fn kernel_name(&self, item: &Item<'_>) -> Option<(String, usize)> {
        let head = item.head();
        let mut at = 0;
        while let Some(token) = head.get(at) {
            let next = head.get(at + 1).map(|token| token.text);
            let is_attribute = ATTRIBUTES.contains(&token.text);
            if next == Some("(") && (is_attribute || self.macros.takes_arguments(token.text)) {
                at = after_group(head, at + 1);
                continue;
            }
            let open = if next == Some("<") { after_group(head, at + 1) } else { at + 1 };
            if token.class == Class::Word && head.get(open).is_some_and(|next| next.text == "(") {
                let is_last = head.get(after_group(head, open)).is_none_or(|t| t.text != "(");
                return is_last.then(|| (token.text.into(), open));
            }
            at = open;
        }
        None
    }

    /// The names of the parameters in `list`, which starts with its parenthesis.
    pub fn parameter_names(&mut self, list: &[Token<'_>]) -> Vec<Option<String>> {
        let text = format!("void f{};", spell(&self.undecorated(&list[..after_group(list, 0)])));
        let tree = self.parse(&text);
        let list =
            tree.as_ref().map(Tree::root_node).filter(|root| !root.has_error()).and_then(|root| {
                let function = root.named_child(0)?.child_by_field_name("declarator")?;
                function.child_by_field_name("parameters")
            });
        let Some(list) = list else { return Vec::new() };
        let name = |parameter: Node<'_>| {
            declarator_name(parameter.child_by_field_name("declarator")?, &text).0
        };
        list.named_children(&mut list.walk()).map(name).collect()
    }

    fn parse(&mut self, text: &str) -> Option<Tree> {
        /// Error recovery is slow on text that is no declaration at all.
        const LONGEST_HEAD: usize = 32 << 10;
        (text.len() <= LONGEST_HEAD).then(|| self.parser.parse(text, None)).flatten()
    }

    /// The item with every pair of braces emptied, less what the grammar may not know.
    fn skeleton(&self, item: &Item<'_>) -> String {
        let start = item.body().unwrap_or(item.tokens.len()) - item.head().len();
        let mut tokens = Vec::new();
        let mut at = start;
        while let Some(token) = item.tokens.get(at) {
            tokens.push(*token);
            at += 1;
            if token.text == "{" {
                at = (after_group(&item.tokens, at - 1) - 1).max(at);
            }
        }
        let tokens = self.undecorated(&tokens);
        // What is left of an explicit instantiation reads as a declaration.
        let skipped = tokens.iter().take_while(|t| matches!(t.text, "template" | "friend")).count();
        spell(&tokens[skipped..])
    }

    fn undecorated<'t>(&self, tokens: &[Token<'t>]) -> Vec<Token<'t>> {
        let mut kept = Vec::new();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            at += 1;
            let is_decoration = self.macros.is_decoration(token.text);
            if ATTRIBUTES.contains(&token.text)
                || is_decoration && self.macros.takes_arguments(token.text)
            {
                at = after_group(tokens, at);
            } else if !is_decoration {
                kept.push(*token);
            }
        }
        kept
    }

    /// A macro from a header that was not read, such as a library's own, may mean `__device__`.
    fn may_hide_device_code(&self, item: &Item<'_>) -> bool {
        let before_name = item.head().split(|token| token.text == "(").next().unwrap_or_default();
        words(before_name).any(|word| {
            is_macro_like(word)
                && !self.macros.is_defined(word)
                && ["DEVICE", "INLINE", "KERNEL", "API", "HD"]
                    .iter()
                    .any(|hint| word.contains(hint))
        })
    }

    fn role_of_unparsed(&self, item: &Item<'_>) -> Role {
        let mentions = mentions(&item.tokens);
        let all = self.macros.signs(mentions.iter().map(String::as_str));
        let on_device =
            ["__device__", "__global__", "__constant__"].iter().any(|w| all.contains(w));
        if all.contains(HOST_CALL) && !on_device { Role::Host } else { Role::Unknown }
    }
}

/// Files written for NVRTC define these themselves, not always as the headers do.
fn repeats_a_builtin_type(item: &Item<'_>) -> bool {
    let name = match &item.tokens[..] {
        [first, .., name, _] if first.text == "typedef" => name.text,
        [first, name, equals, ..] if first.text == "using" && equals.text == "=" => name.text,
        _ => return false,
    };
    let width =
        name.trim_start_matches('u').strip_prefix("int").and_then(|rest| rest.strip_suffix("_t"));
    item.scope.is_empty()
        && (matches!(width, Some("8" | "16" | "32" | "64" | "ptr")) || name == "size_t")
}

/// Such a constant must go even if a kernel uses its name, as for a parameter of its own.
fn has_a_host_type(item: &Item<'_>) -> bool {
    let declarator = item.head().split(|token| matches!(token.text, "=" | "(")).next();
    let mentions = mentions(declarator.unwrap_or_default());
    ["std::string", "std::vector", "std::map"].iter().any(|name| mentions.contains(*name))
}

fn opens_a_host_namespace(item: &Item<'_>) -> bool {
    let texts: Vec<_> = item.tokens.iter().take(4).map(|token| token.text).collect();
    matches!(
        texts[..],
        ["using", "namespace", "std", "::"]
            | ["using", "namespace", "at" | "torch" | "pybind11", _]
    )
}

pub fn is_in_device_library(qualified: &str) -> bool {
    ["cub::", "cuda::", "cute::", "cutlass::", "thrust::"]
        .iter()
        .any(|start| qualified.starts_with(start))
}

enum Form {
    Function,
    Variable,
    Type,
}

struct Declared {
    form: Form,
    /// Empty for what is used without being named, such as an operator.
    names: Vec<String>,
}

fn declared(node: Node<'_>, text: &str) -> Option<Declared> {
    let field = |node: Node<'_>, name| declarator_name(node.child_by_field_name(name)?, text).0;
    let declarators: Vec<_> = node
        .children_by_field_name("declarator", &mut node.walk())
        .map(|declarator| declarator_name(declarator, text))
        .collect();
    let is_function = declarators.first().is_some_and(|(_, is_function)| *is_function);
    let mut names: Vec<_> = declarators.into_iter().filter_map(|(name, _)| name).collect();
    let defined_type = node.child_by_field_name("type");
    let defined_type = defined_type.filter(|node| node.child_by_field_name("body").is_some());
    let form = match node.kind() {
        // With no return type it is a macro's use, or a constructor outside its class.
        "function_definition" if node.child_by_field_name("type").is_none() => {
            return text
                .split('(')
                .next()?
                .contains("::")
                .then_some(Declared { form: Form::Function, names });
        }
        "function_definition" => Form::Function,
        "declaration" if is_function => Form::Function,
        "declaration" => Form::Variable,
        "type_definition" => Form::Type,
        "alias_declaration"
        | "struct_specifier"
        | "class_specifier"
        | "union_specifier"
        | "enum_specifier"
        | "namespace_alias_definition" => {
            // A library's trait, specialised for the user's type, is used without being named.
            let name = node.child_by_field_name("name").map(|name| &text[name.byte_range()]);
            names.extend(field(node, "name").filter(|_| !name.is_some_and(is_in_device_library)));
            Form::Type
        }
        "using_declaration" if !text.starts_with("using namespace") => {
            names.extend(declarator_name(node.named_child(0)?, text).0);
            Form::Type
        }
        _ => return None,
    };
    names.extend(defined_type.and_then(|node| field(node, "name")));
    Some(Declared { form, names })
}

/// The unqualified name in a declarator, and whether it is a function's.
fn declarator_name(mut node: Node<'_>, text: &str) -> (Option<String>, bool) {
    let mut is_function = false;
    loop {
        match node.kind() {
            "identifier"
            | "type_identifier"
            | "field_identifier"
            | "namespace_identifier"
            | "primitive_type" => return (Some(text[node.byte_range()].into()), is_function),
            "operator_name" | "operator_cast" => return (None, true),
            "function_declarator" => is_function = true,
            "pointer_declarator" | "reference_declarator" => is_function = false,
            _ => {}
        }
        let inner = node.child_by_field_name("declarator").or(node.child_by_field_name("name"));
        match inner.or(node.named_child(0)) {
            Some(inner) => node = inner,
            None => return (None, is_function),
        }
    }
}
