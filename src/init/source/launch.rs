//! Where a file launches or instantiates a kernel.

use super::code::{Code, Span};

/// A launch, an explicit instantiation, or any other use that gives template arguments.
#[derive(Clone, Default)]
pub struct LaunchSite {
    pub template_arguments: Vec<Span>,
    /// What stands between `<<<` and `>>>`. Only a real launch has any.
    pub configuration: Vec<Span>,
    /// The call's arguments, or an explicit instantiation's parameters.
    pub arguments: Vec<Span>,
}

impl Code {
    /// Every use of `kernel`, the real launches first.
    pub fn launches(&self, kernel: &str) -> Vec<LaunchSite> {
        let mut all = Vec::from_iter(self.mentions(kernel).filter_map(|at| self.launch(at)));
        all.sort_by_key(|launch| launch.configuration.is_empty());
        all
    }

    fn launch(&self, name: usize) -> Option<LaunchSite> {
        let mention = self.mention(name);
        let mut launch =
            LaunchSite { template_arguments: mention.template_arguments, ..LaunchSite::default() };
        let mut open = mention.end;
        if self.words(open..open + 2).eq(["<<", "<"]) {
            let mut statement = self.onwards(open).take_while(|&at| self.token(at) != ";");
            let close = statement.find(|&at| self.words(at..at + 4).eq([">", ">", ">", "("]))?;
            launch.configuration = self.list(open + 2..close);
            open = close + 3;
        } else if launch.template_arguments.is_empty() {
            let start = self.statement_start(name);
            if self.token(start) != "template" || self.token(start + 1) == "<" {
                return None;
            }
        }
        if self.token(open) == "(" {
            launch.arguments = self.list(self.inside(open));
        }
        Some(launch)
    }
}
