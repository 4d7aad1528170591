//! A prompt that was given in parts, as text.

use serde_json::Value;

use super::fields::word;

/// Text stays as it is. An object's fields become sections, in the author's order; empty ones are left out.
pub fn render(prompt: &Value) -> String {
    match prompt {
        Value::Null => String::new(),
        Value::Object(parts) => {
            let sections = parts.iter().map(|(name, part)| (name, body(part))).filter(|(_, body)| !body.is_empty());
            sections.map(|(name, body)| format!("## {}\n{body}", heading(name))).collect::<Vec<_>>().join("\n\n")
        }
        Value::Array(lines) => lines.iter().filter(|line| !line.is_null()).map(render).collect::<Vec<_>>().join("\n"),
        other => word(other),
    }
}

fn body(part: &Value) -> String {
    match part {
        Value::Null => String::new(),
        Value::Object(fields) if fields.is_empty() => String::new(),
        Value::Array(items) if !items.iter().any(|item| item.is_object() || item.is_array()) => {
            // `condition && "text"` leaves false in a list.
            let items = items.iter().filter(|item| !item.is_null() && **item != false && **item != "");
            items.map(|item| format!("- {}", word(item).replace('\n', "\n  "))).collect::<Vec<_>>().join("\n")
        }
        Value::Object(_) | Value::Array(_) => format!("```json\n{part:#}\n```"),
        other => word(other).trim().into(),
    }
}

/// `outputFormat` and `output_format` both give `Output format`.
fn heading(name: &str) -> String {
    let mut heading = String::new();
    let mut after_lower_case = false;
    for letter in name.chars() {
        match letter {
            _ if heading.is_empty() => heading.extend(letter.to_uppercase()),
            '_' => heading.push(' '),
            _ if letter.is_uppercase() && after_lower_case => {
                heading.push(' ');
                heading.extend(letter.to_lowercase());
            }
            _ => heading.push(letter),
        }
        after_lower_case = letter.is_lowercase();
    }
    heading
}
