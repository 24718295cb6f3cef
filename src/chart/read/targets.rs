//! Reads targets, and the parts of them that can be read.

use indexmap::IndexMap;

use super::syntax::Form;
use super::{Node, Reader};
use crate::model::{Part, Target, Template};

const TARGETS: &[Form] = &[
    "Button(name)",
    "Link(name)",
    "Heading(name)",
    "Role(role, name?)",
    "Field(label)",
    "Text(words)",
    "TestId(id)",
    "Css(selector)",
    "Within(outer, inner)",
    "Having(target, words)",
    "Nth(target, n)",
];

const PARTS: &[Form] = &["Content", "Value", "Href", "Attr(name)", "Optional(part)"];

/// The roles of WAI-ARIA 1.3 that an element can have.
const ROLES: &str = "alert alertdialog application article banner blockquote button caption cell checkbox \
    code columnheader combobox comment complementary contentinfo definition deletion dialog directory \
    document emphasis feed figure form generic grid gridcell group heading image img insertion link list \
    listbox listitem log main mark marquee math menu menubar menuitem menuitemcheckbox menuitemradio meter \
    navigation none note option paragraph presentation progressbar radio radiogroup region row rowgroup \
    rowheader scrollbar search searchbox sectionfooter sectionheader separator slider spinbutton status \
    strong subscript suggestion superscript switch tab table tablist tabpanel term textbox time timer \
    toolbar tooltip tree treegrid treeitem";

impl<'a> Reader<'a> {
    pub(super) fn target(&mut self, node: Node<'a>) -> Target {
        use Target::*;
        let Some((word, args)) = self.call(node, "target", TARGETS) else {
            return Css(Template("".into()));
        };
        match word {
            "Button" => Button(self.template(args[0])),
            "Link" => Link(self.template(args[0])),
            "Heading" => Heading(self.template(args[0])),
            "Role" => Role(self.role(args[0]), args.get(1).map(|&name| self.template(name))),
            "Field" => Field(self.template(args[0])),
            "Text" => Text(self.template(args[0])),
            "TestId" => TestId(self.template(args[0])),
            "Css" => Css(self.template(args[0])),
            "Within" => Within(self.target(args[0]).into(), self.target(args[1]).into()),
            "Having" => Having(self.target(args[0]).into(), self.template(args[1])),
            _ => Nth(self.target(args[0]).into(), self.position(args[1])),
        }
    }

    /// What to read of an element: its content, unless something else is named.
    pub(super) fn part(&mut self, node: Option<&Node<'a>>) -> Part {
        match node.and_then(|&node| self.call(node, "part", PARTS)) {
            Some(("Value", _)) => Part::Value,
            Some(("Href", _)) => Part::Href,
            Some(("Attr", args)) => {
                Part::Attr(self.literal(args[0], "an attribute's name").unwrap_or_default())
            }
            Some(("Optional", args)) => Part::Optional(self.part(args.first()).into()),
            _ => Part::Content,
        }
    }

    /// The columns of a `ReadAll`: each `(target, part)`, or only a target.
    pub(super) fn columns(&mut self, node: Node<'a>) -> IndexMap<String, (Target, Part)> {
        let mut columns = IndexMap::new();
        for (name, (_, column)) in self.map(Some(node)) {
            let pair = column.0.starts_with('(').then(|| column.arguments()).flatten();
            let pair = pair.filter(|pair| matches!(pair.len(), 1 | 2)).unwrap_or_else(|| vec![column]);
            columns.insert(name, (self.target(pair[0]), self.part(pair.get(1))));
        }
        columns
    }

    fn role(&mut self, node: Node) -> Template {
        let template = self.template(node);
        if let Some(role) = template.as_literal().map(str::to_lowercase)
            && !ROLES.split(' ').any(|known| known == role)
            && !role.starts_with("doc-")
            && !role.starts_with("graphics-")
        {
            let near = self.findings.nearest(&role, ROLES.split(' '));
            self.error(node, format!("unknown role: `{role}`"))
                .help("a role is one of ARIA's, such as row, listitem, dialog or checkbox; for a tag, use `Css`")
                .suggest(near);
        }
        template
    }

    fn position(&mut self, node: Node) -> i64 {
        let n = node.parse().filter(|&n| n != 0);
        n.or_else(|| self.mismatch(node, "a position: 1 for the first, -1 for the last")).unwrap_or(1)
    }
}
