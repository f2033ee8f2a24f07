//! What a declaration is and what it names, by tree-sitter's CUDA grammar.

use tree_sitter::{Node, Parser, Tree};

use super::lexer::{self, ATTRIBUTES, Class, Token, after_group, mentions, spell, words};
use super::macros::{COUNTER, HOST_CALL, LASTING, Macros, QUESTION, TYPE};
use super::split::{Item, is_macro_like};

/// The language and its library use these without the code naming them.
pub const IMPLIED: [&str; 6] = ["begin", "end", "get", "swap", "tuple_size", "tuple_element"];

const ON_DEVICE: [&str; 5] =
    ["__device__", "__global__", "__constant__", "__managed__", "__shared__"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Kernel,
    DeviceFunction,
    DeviceVariable,
    /// A type, a constant or a `constexpr` function, which either side may use.
    Shared,
    HostFunction,
    HostVariable,
    /// Not understood, but it declares no type, no constant and nothing for the device.
    Stray,
    /// A stray that calls the CUDA runtime, which the compiler need not be asked about.
    Launcher,
    /// Not understood, so it stays.
    Unknown,
}

impl Role {
    pub fn is_host(self) -> bool {
        matches!(self, Self::HostFunction | Self::HostVariable | Self::Stray | Self::Launcher)
    }
}

/// Whether a declaration holds a value on the device from one launch to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    None,
    /// Only the host can change it.
    Constant,
    Writable,
}

pub struct Classified {
    pub role: Role,
    /// The unqualified names. A declaration with none may be used without being named.
    pub names: Vec<String>,
    /// If the declaration goes, whatever uses it is an error.
    pub is_dispensable: bool,
    pub uses_counter: bool,
}

impl From<Role> for Classified {
    fn from(role: Role) -> Self {
        Self { role, names: Vec::new(), is_dispensable: role == Role::Stray, uses_counter: false }
    }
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

    pub fn classify(&mut self, item: &Item<'_>) -> Classified {
        let mut class = self.classify_by_head(item);
        let all = self.macros.signs(mentions(&item.tokens).iter().map(String::as_str));
        let has_pragma = self.macros.signs(words(item.head())).contains("_Pragma");
        if all.contains("_Pragma") && (has_pragma || all.contains(LASTING)) {
            class = if class.role == Role::Kernel { class } else { Role::Unknown.into() };
        } else if all.contains(COUNTER) && class.role.is_host() {
            class = Classified { names: vec![COUNTER.into()], ..Role::Shared.into() };
        }
        class.uses_counter = all.contains(COUNTER);
        class
    }

    fn classify_by_head(&mut self, item: &Item<'_>) -> Classified {
        let mut specifiers = self.macros.signs(words(item.head()));
        if item.defines_type() {
            // As in `struct { int n; } __constant__ settings;`.
            specifiers
                .extend(self.macros.signs(lexer::outer_words(&item.tokens, "{}").into_iter()));
        }
        let has = |word| specifiers.contains(word);
        if has("__global__") {
            return match self.kernel_name(item) {
                Some((name, _)) => Classified { names: vec![name], ..Role::Kernel.into() },
                None => Role::Unknown.into(),
            };
        }
        if let [Token { text: "using", .. }, Token { text: "namespace", .. }, ..] = item.tokens[..]
        {
            return Classified { is_dispensable: true, ..Role::Shared.into() };
        }
        let text = self.skeleton(item);
        let tree = self.parse(&text);
        let root = tree.as_ref().map(Tree::root_node).filter(|root| !root.has_error());
        let declared = root.and_then(|root| declared(root.named_child(0)?, &text));
        // What a macro makes of a name, and what else it makes, cannot be seen here.
        let is_plain = |it: &Declared| !it.names.iter().any(|name| self.macros.get(name).renames);
        let Some(Declared { form, mut names }) = declared.filter(is_plain) else {
            return self.role_of_unparsed(item).into();
        };
        let is_constexpr = has("constexpr") || has("consteval");
        let role = match form {
            Form::Function if has("__device__") => Role::DeviceFunction,
            Form::Function if is_constexpr => Role::Shared,
            Form::Function if self.may_hide_device_code(item) => return Role::Unknown.into(),
            Form::Function => Role::HostFunction,
            Form::Type => Role::Shared,
            _ if has("__shared__") => Role::Shared,
            _ if ON_DEVICE.into_iter().any(has) => Role::DeviceVariable,
            Form::Variable if !is_constexpr && !has("const") && !item.is_template() => {
                Role::HostVariable
            }
            Form::Variable | Form::TypeAndVariable => Role::Shared,
        };
        if role == Role::Shared && item.has("enum") {
            let parts = item.inside().split(|token| token.text == ",").filter_map(<[_]>::first);
            names.extend(parts.map(|token| token.text.to_owned()));
            if names.iter().any(|name| self.macros.is_defined(name)) {
                return Role::Unknown.into();
            }
        }
        let is_of_std = matches!(item.head(), [_, Token { text: "std", .. }, ..]);
        if form == Form::Type && item.is_template() && (item.scope == "std::" || is_of_std) {
            // The library's other names for a trait, and the traits that are made of it, use it too.
            let is_trait = names.iter().any(|name| name.starts_with("is_"));
            let others = names.iter().flat_map(|name| [format!("{name}_v"), format!("{name}_t")]);
            let others = Vec::from_iter(others.chain(is_trait.then(|| lexer::ANY_TRAIT.into())));
            names.extend(others);
        }
        let is_implied =
            item.has("using") && !item.has("=") && names.iter().all(|it| IMPLIED.contains(&&**it));
        let is_plain_variable = form == Form::Variable && !is_constexpr && !item.is_template();
        let is_dispensable = is_implied || is_plain_variable && !has("__shared__");
        Classified { names, is_dispensable, ..role.into() }
    }

    pub fn storage(&self, item: &Item<'_>, role: Role) -> Storage {
        let outside = |brackets| {
            self.macros.outer_signs(lexer::outer_words(&item.tokens, brackets).into_iter())
        };
        let (signs, own) = (outside("{}"), outside("{}<>[]()"));
        let is_fixed = (own.contains("const") || own.contains("constexpr")) && !item.has("*");
        let is_on_device =
            ["__device__", "__constant__", "__managed__"].iter().any(|it| signs.contains(it));
        let is_function = item.body().is_some() && !item.has("=");
        match role {
            Role::DeviceVariable if is_fixed => Storage::None,
            Role::DeviceVariable if signs.contains("__constant__") => Storage::Constant,
            Role::DeviceVariable => Storage::Writable,
            Role::Unknown if is_on_device && !is_fixed && !is_function => Storage::Writable,
            Role::DeviceFunction | Role::Shared | Role::Unknown if has_static_local(item) => {
                Storage::Writable
            }
            _ => Storage::None,
        }
    }

    /// If `member`, in a class, is a function that device code cannot call: its name, if any.
    pub fn host_member(&mut self, member: &Item<'_>) -> Option<Option<String>> {
        let specifiers = self.macros.signs(words(member.head()));
        let all = self.macros.signs(mentions(&member.tokens).iter().map(String::as_str));
        let stays =
            specifiers.iter().any(|sign| !["const", HOST_CALL, TYPE, QUESTION].contains(sign));
        let has_effects = all.contains(COUNTER) || all.contains("_Pragma") && all.contains(LASTING);
        let is_special = matches!(
            member.head(),
            [.., Token { text: "default" | "delete", .. }, Token { text: ";", .. }]
        );
        if stays || is_special || has_effects || self.may_hide_device_code(member) {
            return None;
        }
        let text = format!("struct S {{ {} }};", self.skeleton(member));
        let tree = self.parse(&text)?;
        let root = Some(tree.root_node()).filter(|root| !root.has_error())?;
        let node = root.named_child(0)?.child_by_field_name("body")?.named_child(0)?;
        let mut cursor = node.walk();
        let mut declarators = node.children_by_field_name("declarator", &mut cursor);
        let (name, is_function) = declarator_name(declarators.next()?, &text);
        let is_macro = name.as_deref().is_some_and(|name| self.macros.get(name).renames);
        let is_declaration =
            matches!(node.kind(), "function_definition" | "field_declaration" | "declaration");
        (is_declaration && is_function && !is_macro && declarators.next().is_none()).then_some(name)
    }

    /// A kernel's unqualified name, and where its parameters open in its head.
    pub fn kernel_name(&self, item: &Item<'_>) -> Option<(String, usize)> {
        let head = item.head();
        let mut at = 0;
        while let Some(token) = head.get(at) {
            let next = head.get(at + 1).map(|token| token.text);
            let is_attribute = ATTRIBUTES.contains(&token.text);
            if next == Some("(") && (is_attribute || self.macros.get(token.text).takes_arguments) {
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
        let body = item.body().unwrap_or(item.tokens.len());
        let mut tokens = Vec::new();
        let mut at = body - item.head().len();
        while let Some(token) = item.tokens.get(at) {
            // The grammar does not know `= {}` as a default argument.
            let next = item.tokens.get(at + 1).map(|next| next.text);
            if token.text == "=" && next == Some("{") && at + 1 < body {
                at = after_group(&item.tokens, at + 1);
                continue;
            }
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
                || is_decoration && self.macros.get(token.text).takes_arguments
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
        let (macros, tokens) = (self.macros, &item.tokens[..]);
        let all = macros.signs(mentions(tokens).iter().map(String::as_str));
        // A macro's arguments may hold declarations, where a function's hold `const` and `struct`.
        let starts_with_macro = tokens.first().is_some_and(|first| macros.is_defined(first.text));
        let outer = lexer::outer_words(tokens, if starts_with_macro { "{}" } else { "{}()" });
        let outer = macros.outer_signs(outer.into_iter());
        let may_matter = ON_DEVICE.iter().any(|sign| all.contains(sign))
            || [TYPE, "const", "constexpr", "consteval"].iter().any(|sign| outer.contains(sign))
            || self.may_hide_device_code(item);
        // Anything else may be the start of the next declaration, or a macro that nobody defined.
        let is_whole = match tokens {
            _ if lexer::brace_balance(tokens) != 0 => false,
            _ if words(tokens).any(|word| macros.get(word).brace_balance != 0) => false,
            [.., Token { text: "}", .. }] | [.., Token { text: "}", .. }, _] => true,
            [first, .., Token { text: ";", .. }] => starts_with_macro || !is_macro_like(first.text),
            [first, ..] => macros.is_complete(first.text),
            [] => false,
        };
        match (may_matter, all.contains(HOST_CALL)) {
            (false, true) => Role::Launcher,
            (false, false) if is_whole => Role::Stray,
            _ => Role::Unknown,
        }
    }
}

/// Whether a function in `item` has a `static` variable that can change.
fn has_static_local(item: &Item<'_>) -> bool {
    const LONGEST_HEAD: usize = 32;
    let (mut depth, least) = (0, 1 + isize::from(item.defines_type()));
    item.tokens.iter().enumerate().any(|(at, token)| {
        depth += lexer::brace_balance(std::slice::from_ref(token));
        if token.text != "static" || depth < least {
            return false;
        }
        let around = item.tokens[at - 1..].iter().take(LONGEST_HEAD).map(|token| token.text);
        let head = around
            .enumerate()
            .take_while(|(at, text)| *at == 0 || !matches!(*text, ";" | "=" | "["));
        let head = Vec::from_iter(head.map(|(_, text)| text));
        let is_fixed =
            head.contains(&"constexpr") || head.contains(&"const") && !head.contains(&"*");
        !is_fixed && !head.contains(&"__shared__")
    })
}

/// The name, if `item` declares `uint64_t` or its like outside all namespaces.
pub fn builtin_type<'a>(item: &'a Item<'_>) -> Option<&'a Token<'a>> {
    let name = match &item.tokens[..] {
        [first, .., name, _] if first.text == "typedef" => name,
        [first, name, equals, ..] if first.text == "using" && equals.text == "=" => name,
        _ => return None,
    };
    let width = name.text.trim_start_matches('u').strip_prefix("int");
    let is_integer = matches!(width, Some("8_t" | "16_t" | "32_t" | "64_t" | "ptr_t"));
    (item.scope.is_empty() && (is_integer || name.text == "size_t")).then_some(name)
}

pub fn is_in_device_library(qualified: &str) -> bool {
    ["cub::", "cuda::", "cute::", "cutlass::", "thrust::"]
        .iter()
        .any(|start| qualified.starts_with(start))
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Function,
    Variable,
    TypeAndVariable,
    Type,
}

struct Declared {
    form: Form,
    /// The names, of which an operator or anything else that is used unnamed has none.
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
        "declaration" if defined_type.is_some() => Form::TypeAndVariable,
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
        "using_declaration" => {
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
