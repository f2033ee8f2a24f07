//! One benchmark, as `init` will write it.

use super::formula::{Formula, Point};
use crate::model::element::ElementType;

#[derive(Clone, PartialEq)]
pub struct Plan {
    pub name: String,
    pub kernel: String,
    /// `kernel` names a host function, and the geometry means nothing.
    pub is_call: bool,
    pub has_guessed_template_arguments: bool,
    pub signature: String,
    /// The values of `N` and of `Block`, in rising order. Neither is empty, even if it is unused.
    pub sizes: Vec<i64>,
    pub blocks: Vec<i64>,
    pub buffers: Vec<Buffer>,
    pub geometry: Geometry,
    pub arguments: Vec<Argument>,
    /// Whatever else the user should know.
    pub notes: Vec<String>,
    pub status: Status,
}

#[derive(Clone, PartialEq)]
pub enum Status {
    Guessed,
    Ran,
    /// The `cpu` device cannot run the kernel, for this reason.
    Untried(String),
    Fails(String),
    DoesNotCompile(String),
}

#[derive(Clone, PartialEq)]
pub struct Buffer {
    pub name: String,
    pub element: ElementType,
    pub count: Formula,
    /// Set for a buffer that may hold indices, which random values could send out of bounds.
    pub is_zeroed: bool,
}

#[derive(Clone, PartialEq)]
pub struct Geometry {
    pub grid: Extent,
    pub block: Extent,
    /// The bytes of dynamic shared memory, as one side.
    pub shared: Extent,
}

#[derive(Clone, PartialEq)]
pub struct Extent {
    pub sides: Vec<Formula>,
    /// Whether a launch in the file gave it.
    pub is_own: bool,
}

#[derive(Clone, PartialEq)]
pub enum Argument {
    Whole(Formula),
    Float(f64),
    Bool(bool),
    /// A buffer, by its position among the plan's.
    Buffer(usize),
    /// A vector of this many ones.
    Lanes(usize),
    /// A struct, by its members' names.
    Members(Vec<(String, Argument)>),
    /// A struct of this many bytes, whose members are not known.
    Zeros(usize),
}

impl Status {
    pub fn is_ready(&self) -> bool {
        !matches!(self, Self::Fails(_) | Self::DoesNotCompile(_))
    }
}

impl Extent {
    pub fn guessed(sides: impl Into<Vec<Formula>>) -> Self {
        Self { sides: sides.into(), is_own: false }
    }

    pub fn total(&self) -> Formula {
        Formula::product(self.sides.iter().cloned())
    }
}

impl Argument {
    fn add_integers<'a>(&'a mut self, all: &mut Vec<&'a mut Formula>) {
        match self {
            Self::Whole(formula) => all.push(formula),
            Self::Members(members) => members.iter_mut().for_each(|(_, it)| it.add_integers(all)),
            _ => {}
        }
    }

    fn uses(&self, axis: &Formula) -> bool {
        match self {
            Self::Whole(formula) => formula.uses(axis),
            Self::Members(members) => members.iter().any(|(_, member)| member.uses(axis)),
            _ => false,
        }
    }
}

impl Plan {
    pub fn passes(&self, axis: &Formula) -> bool {
        self.arguments.iter().any(|argument| argument.uses(axis))
    }

    /// Whether the launch depends on `axis`, its buffers' counts apart.
    pub fn launches_with(&self, axis: &Formula) -> bool {
        let Geometry { grid, block, shared } = &self.geometry;
        self.passes(axis) || [grid, block, shared].iter().any(|it| it.total().uses(axis))
    }

    pub fn uses(&self, axis: &Formula) -> bool {
        self.launches_with(axis) || self.buffers.iter().any(|buffer| buffer.count.uses(axis))
    }

    /// The integer arguments, structs' members among them.
    pub fn integers(&mut self) -> Vec<&mut Formula> {
        let mut all = Vec::new();
        self.arguments.iter_mut().for_each(|argument| argument.add_integers(&mut all));
        all
    }

    /// For each argument that is `N`, the plan that passes `value` in its place.
    pub fn with_one_size_at(&self, value: i64) -> Vec<Self> {
        let with_nth = |nth| {
            let mut plan = self.clone();
            *plan.integers().into_iter().filter(|it| **it == Formula::Size).nth(nth)? =
                Formula::Number(value);
            Some(plan)
        };
        (0..).map_while(with_nth).collect()
    }

    /// Every state, the small ones first.
    pub fn points(&self) -> Vec<Point> {
        let row = |&size| self.blocks.iter().map(move |&block| Point { size, block });
        self.sizes.iter().flat_map(row).collect()
    }

    /// The highest power of `N` in a buffer's count, or else the number of threads.
    pub fn elements(&self) -> Formula {
        let degree = |buffer: &Buffer| {
            let at = |size| buffer.count.at(Point { size, block: 1 });
            at(512)?.checked_div(at(256)?)?.checked_ilog2()
        };
        match self.buffers.iter().filter_map(degree).max() {
            Some(degree @ 1..) => Formula::power(1, degree as usize),
            _ => Formula::product([self.geometry.grid.total(), self.geometry.block.total()]),
        }
    }
}
