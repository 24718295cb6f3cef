//! Fits texts into the boxes and onto the arrows of a diagram.

/// The characters of a line in a box, and on an arrow.
pub(crate) const BOX_WIDTH: usize = 60;
pub(crate) const ARROW_WIDTH: usize = 44;
/// The lines that one text may be wrapped into, and the texts of one list.
const MOST_WRAPS: usize = 3;
const MOST_TEXTS: usize = 12;

/// Stands for a space that no line may break at, while the text is wrapped.
const TIE: char = '\u{a0}';

/// Wraps each text, and leaves out what is too much. No line is blank.
pub(crate) fn lines(texts: &[impl AsRef<str>], width: usize) -> Vec<String> {
    let mut lines: Vec<_> =
        texts.iter().take(MOST_TEXTS).flat_map(|text| wrap(text.as_ref(), width)).collect();
    if texts.len() > MOST_TEXTS {
        lines.push(format!("… and {} more", texts.len() - MOST_TEXTS));
    }
    lines
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    // XML, and so Graphviz, has no way to write these characters.
    let printable = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    let text: String = text.trim().chars().take(2 * MOST_WRAPS * width).map(printable).collect();
    let text = text.replace("{{ ", &format!("{{{{{TIE}")).replace(" }}", &format!("{TIE}}}}}"));
    let options = textwrap::Options::new(width)
        .subsequent_indent("    ")
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    let lines = textwrap::wrap(text.trim(), options).into_iter().filter(|line| !line.is_empty());
    let mut lines: Vec<_> = lines.map(|line| line.replace(TIE, " ")).collect();
    if lines.len() > MOST_WRAPS {
        lines.truncate(MOST_WRAPS);
        lines[MOST_WRAPS - 1].push('…');
    }
    lines
}
