//! Java's regular expressions in the syntax of the `regex` crate, where the two differ.

use anyhow::{Context, Result, bail};

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str = r" \t\n\x0B\f\r";
const HORIZONTAL_SPACE: &str = r" \t\xA0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000";
const VERTICAL_SPACE: &str = r"\n\x0B\f\r\x85\u2028\u2029";

const POSIX_CLASSES: [&str; 13] = [
    "ASCII", "Alnum", "Alpha", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

/// What `regex` cannot do, such as looking around, is left for it to refuse.
pub fn translate(java: &str) -> Result<String> {
    let (mut rust, mut rest) = (String::new(), java);
    let (mut class_depth, mut follows_quantifier) = (0u32, false);
    while let Some(next) = take_char(&mut rest) {
        let is_in_class = class_depth > 0;
        match next {
            '\\' => translate_escape(&mut rest, &mut rust)?,
            '[' => {
                class_depth += 1;
                rust.push('[');
                // A bracket that comes first stands for itself.
                let opening = ["^]", "]"].into_iter().find(|opening| rest.starts_with(opening));
                rust.push_str(opening.unwrap_or_default());
                rest = &rest[opening.map_or(0, str::len)..];
            }
            ']' if is_in_class => {
                class_depth -= 1;
                rust.push(']');
            }
            // These would start a POSIX class or an operation on sets.
            ':' | '~' if is_in_class => push_literal(next, &mut rust),
            '+' if follows_quantifier => bail!("possessive quantifiers are unsupported"),
            other => rust.push(other),
        }
        follows_quantifier = !is_in_class && matches!(next, '*' | '+' | '?' | '}');
    }
    Ok(rust)
}

/// `rest` starts just after a backslash.
fn translate_escape(rest: &mut &str, rust: &mut String) -> Result<()> {
    let letter = take_char(rest).context("the pattern ends with a backslash")?;
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    let mut class = |members: &str| rust.extend(["[", negation, members, "]"]);
    match letter {
        'd' | 'D' => class(DIGIT),
        'w' | 'W' => class(WORD),
        's' | 'S' => class(SPACE),
        'h' | 'H' => class(HORIZONTAL_SPACE),
        'v' | 'V' => class(VERTICAL_SPACE),
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let (name, after) = rest[1..].split_once('}').context("a brace is not closed")?;
            *rest = after;
            if POSIX_CLASSES.contains(&name) {
                class(&format!("[:{}:]", name.to_ascii_lowercase()));
            } else {
                rust.push_str(&format!("\\{letter}{{{name}}}"));
            }
        }
        'Q' => {
            let quoted;
            (quoted, *rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|literal| push_literal(literal, rust));
        }
        'e' => push_literal('\x1b', rust),
        // A line has no line end in it.
        'Z' => rust.push_str(r"\z"),
        _ if letter.is_ascii_alphanumeric() => rust.extend(['\\', letter]),
        _ => push_literal(letter, rust),
    }
    Ok(())
}

fn push_literal(literal: char, rust: &mut String) {
    if literal.is_ascii_alphanumeric() {
        rust.push(literal);
    } else {
        rust.push_str(&format!("\\x{{{:x}}}", u32::from(literal)));
    }
}

fn take_char(text: &mut &str) -> Option<char> {
    let mut chars = text.chars();
    let first = chars.next()?;
    *text = chars.as_str();
    Some(first)
}
