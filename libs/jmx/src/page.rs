//! From a question to its page. The spacing is Hadoop's, since shell scripts grep for `"State" : `.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::bean::{Bean, DOMAIN};
use crate::pattern::Pattern;

#[derive(Default, Deserialize)]
pub struct Question {
    /// A pattern of names.
    pub qry: Option<String>,
    /// A pattern, `::` and one attribute.
    pub get: Option<String>,
}

#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn page(&self) -> String {
        let message = Value::from(self.1.as_str());
        format!("{{\n  \"result\" : \"ERROR\",\n  \"message\" : {message}\n}}")
    }
}

pub fn answer(
    question: &Question,
    beans: impl Iterator<Item = Bean>,
    is_admin: bool,
) -> Result<String, Failure> {
    let malformed = |reason| Failure(StatusCode::BAD_REQUEST, reason);
    let (pattern, attribute) = match &question.get {
        None => (question.qry.as_deref().unwrap_or("*:*"), None),
        Some(get) => get
            .split_once("::")
            .map(|(pattern, attribute)| (pattern, Some(attribute)))
            .ok_or_else(|| malformed("get takes the form BEAN::ATTRIBUTE".into()))?,
    };
    let pattern = Pattern::parse(pattern).map_err(malformed)?;
    let mut shown = Vec::new();
    for mut bean in beans.filter(|bean| pattern.matches(DOMAIN, &bean.properties)) {
        if is_admin {
            bean.attributes.append(&mut bean.restricted);
        }
        if let Some(attribute) = attribute {
            keep_only(&mut bean, attribute)?;
        }
        shown.push(lay_out(bean));
    }
    Ok(format!("{{\n  \"beans\" : [{} ]\n}}", shown.join(",")))
}

fn keep_only(bean: &mut Bean, attribute: &str) -> Result<(), Failure> {
    if bean.restricted.contains_key(attribute) {
        let reason = format!("Only an administrator may read {attribute}");
        return Err(Failure(StatusCode::FORBIDDEN, reason));
    }
    bean.attributes.retain(|name, _| name == attribute);
    if bean.attributes.is_empty() {
        let reason = format!("The attribute {attribute} of {} is unsupported", bean.properties);
        return Err(Failure(StatusCode::NOT_FOUND, reason));
    }
    Ok(())
}

fn lay_out(bean: Bean) -> String {
    let head =
        [("name", format!("{DOMAIN}:{}", bean.properties)), ("modelerType", bean.modeler_type)];
    let members = head.into_iter().map(|(name, text)| (name.to_owned(), Value::from(text)));
    let lines =
        members.chain(bean.attributes).map(|(name, value)| format!("    \"{name}\" : {value}"));
    format!(" {{\n{}\n  }}", Vec::from_iter(lines).join(",\n"))
}
