//! Where a type's members lie, and what they hold.

mod dwarf;
mod probe;
mod sections;
mod textures;

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use probe::{complete, hides_types};
pub(super) use sections::DebugSections;

use crate::model::element::ElementType;

/// Far more than a GPU takes as a parameter.
pub const MAX_STRUCT_BYTES: usize = 1 << 20;
pub const TENSOR_MAP_BYTES: usize = 128;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub size: usize,
    pub shape: Shape,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Bool,
    /// An enum counts as an integer of its size.
    Number(ElementType),
    /// `first` counts from the lowest bit of the first byte.
    BitField {
        first: u32,
        width: u32,
        is_signed: bool,
    },
    /// A pointer to this element type, or with `None` to anything.
    Pointer(Option<ElementType>),
    /// On a GPU, a texture or surface object, or a pointer to some.
    Texture,
    Array {
        element: Arc<Layout>,
        count: usize,
    },
    Record {
        name: String,
        is_union: bool,
        members: Vec<Member>,
    },
}

/// Members that hold no data, such as empty bases, are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The member's name, or a base class's own. It is empty for an anonymous struct or union.
    pub name: String,
    /// Its members count as those of the record around it: it is a base class, or anonymous.
    pub is_inline: bool,
    pub offset: usize,
    pub layout: Arc<Layout>,
}

/// A part of a type that has no parts of its own.
#[derive(Clone, Copy)]
pub struct Scalar<'a> {
    pub offset: usize,
    pub layout: &'a Layout,
    /// The offset of the outermost union around it.
    pub union: Option<usize>,
}

impl Layout {
    const TEXTURE: Self = Self { size: 8, shape: Shape::Texture };

    pub fn number(element: ElementType) -> Self {
        Self { size: element.size(), shape: Shape::Number(element) }
    }

    pub fn array(element: Arc<Self>, count: usize) -> Self {
        Self { size: element.size.saturating_mul(count), shape: Shape::Array { element, count } }
    }

    /// The layout of `float4` and its kin.
    pub fn vector(name: &str, element: ElementType, lanes: usize) -> Self {
        let lane = |(position, name): (usize, &str)| Member {
            name: name.into(),
            is_inline: false,
            offset: position * element.size(),
            layout: Self::number(element).into(),
        };
        let members = (0..lanes).zip(["x", "y", "z", "w"]).map(lane).collect();
        let shape = Shape::Record { name: name.into(), is_union: false, members };
        Self { size: lanes * element.size(), shape }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self.shape, Shape::Array { .. } | Shape::Record { .. })
    }

    pub fn has_texture(&self) -> bool {
        match &self.shape {
            Shape::Array { element, .. } => element.has_texture(),
            Shape::Record { members, .. } => members.iter().any(|it| it.layout.has_texture()),
            shape => *shape == Shape::Texture,
        }
    }

    fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Array { element, count } => *count == 0 || element.is_empty(),
            Shape::Record { members, .. } => members.is_empty(),
            _ => false,
        }
    }

    /// The type's scalars, in the order of their declarations.
    pub fn scalars(&self) -> Vec<Scalar<'_>> {
        let mut all = Vec::new();
        self.add_scalars(0, None, &mut all);
        all
    }

    fn add_scalars<'a>(&'a self, offset: usize, union: Option<usize>, all: &mut Vec<Scalar<'a>>) {
        match &self.shape {
            Shape::Array { element, count } => (0..*count)
                .for_each(|index| element.add_scalars(offset + index * element.size, union, all)),
            Shape::Record { is_union, members, .. } => {
                let union = union.or(is_union.then_some(offset));
                for member in members {
                    member.layout.add_scalars(offset + member.offset, union, all);
                }
            }
            _ => all.push(Scalar { offset, layout: self, union }),
        }
    }

    /// How C++ names one of its `scalars`, as in `lights[1].colour.x`.
    pub fn path_to(&self, scalar: &Scalar<'_>) -> String {
        let path = self.path(scalar.offset, scalar.layout).unwrap_or_default();
        path.trim_start_matches('.').into()
    }

    fn path(&self, offset: usize, scalar: &Self) -> Option<String> {
        match &self.shape {
            Shape::Array { element, count } => {
                let index = offset.checked_div(element.size).filter(|index| index < count)?;
                Some(format!("[{index}]{}", element.path(offset % element.size, scalar)?))
            }
            Shape::Record { members, .. } => members.iter().find_map(|member| {
                let rest = member.layout.path(offset.checked_sub(member.offset)?, scalar)?;
                Some(if member.is_inline { rest } else { format!(".{}{rest}", member.name) })
            }),
            _ => (offset == 0 && self == scalar).then(String::new),
        }
    }

    /// A record's members, with those of its bases and anonymous parts in their place.
    pub fn named_members(&self) -> Vec<&Member> {
        let Shape::Record { members, .. } = &self.shape else { return Vec::new() };
        let named = |member| match member {
            &Member { is_inline: true, ref layout, .. } => layout.named_members(),
            named => vec![named],
        };
        members.iter().flat_map(named).collect()
    }

    /// A record's members as text, such as `{ f32 value; i32 n; f32* y }`.
    pub fn listing(&self) -> String {
        const MAX_LISTED: usize = 24;
        let members = self.named_members();
        let listed = members.iter().take(MAX_LISTED);
        let listed = listed.map(|member| format!("{} {}", member.layout, member.name));
        let more = (members.len() > MAX_LISTED).then(|| "…".into());
        format!("{{ {} }}", Vec::from_iter(listed.chain(more)).join("; "))
    }
}

impl Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Bool => f.write_str("bool"),
            Shape::Number(element) => element.fmt(f),
            Shape::BitField { width, is_signed, .. } => {
                write!(f, "{}{width}", if *is_signed { 'i' } else { 'u' })
            }
            Shape::Pointer(Some(element)) => write!(f, "{element}*"),
            Shape::Texture => f.write_str("texture"),
            Shape::Pointer(None) => f.write_str("ptr"),
            Shape::Array { .. } => {
                let (mut inner, mut counts) = (self, String::new());
                while let Shape::Array { element, count } = &inner.shape {
                    counts += &format!("[{count}]");
                    inner = element;
                }
                write!(f, "{inner}{counts}")
            }
            Shape::Record { name, .. } if !name.is_empty() => f.write_str(name),
            Shape::Record { is_union: true, .. } => f.write_str("union"),
            Shape::Record { .. } => f.write_str("struct"),
        }
    }
}
