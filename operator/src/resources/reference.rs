//! Writes `docs/resources.md` from the definitions.

use std::fmt::Write as _;

use serde_json::Value;

const INTRODUCTION: &str = "\
# Resource reference

The resources of `howdah.dev/v1alpha1`, generated from the types in `operator/src/resources`.
[Kubernetes](kubernetes.md) introduces them, and [Operations](operations.md) shows each task.
";

/// These have the shape that they have everywhere in Kubernetes.
const FAMILIAR: [&str; 4] = ["conditions", "imagePullSecrets", "resources", "tolerations"];

pub fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for mut crd in super::definitions() {
        let names = crd["spec"]["names"].clone();
        let schema = &*super::root_schema(&mut crd);
        let (kind, short) = (text(&names["kind"]), text(&names["shortNames"][0]));
        let summary = text(&schema["description"]);
        write!(page, "\n## {kind}\n\n{summary} Its short name is `{short}`.\n").unwrap();
        for part in ["spec", "status"] {
            page.push_str("\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n");
            let schema = &schema["properties"][part];
            describe_fields(&mut page, part, schema, schema);
        }
    }
    page
}

fn describe_fields(page: &mut String, parent: &str, schema: &Value, top: &Value) {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{parent}.{name}");
        let default = match &field["default"] {
            _ if parent.starts_with("status") => String::new(),
            Value::String(default) => format!("`{default}`"),
            Value::Number(default) => default.to_string(),
            _ if required.contains(&name.as_str().into()) => "required".into(),
            _ => String::new(),
        };
        let is_repeated = parent == "spec.steps[]"
            && field["properties"].is_object()
            && top["properties"][name] == *field;
        let meaning = match name.as_str() {
            _ if is_repeated => format!("As `spec.{name}`."),
            "observedGeneration" => "The generation of the spec that this status describes.".into(),
            _ => text(&field["description"]),
        };
        writeln!(page, "| `{path}` | {} | {default} | {meaning} |", type_of(field)).unwrap();
        if !is_repeated && !FAMILIAR.contains(&name.as_str()) {
            describe_fields(page, &path, field, top);
            describe_fields(page, &format!("{path}[]"), &field["items"], top);
        }
    }
}

fn type_of(field: &Value) -> String {
    match (text(&field["type"]).as_str(), field["minimum"].as_f64(), field["maximum"].as_f64()) {
        ("array", ..) => format!("list of {}s", type_of(&field["items"])),
        ("object", ..) if field["additionalProperties"].is_object() => "map".into(),
        (name, Some(least), Some(most)) => format!("{name}, {least} to {most}"),
        (name, ..) => name.into(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('\n', " ")
}
