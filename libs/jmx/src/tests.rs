use serde_json::{Value, json};

use super::*;

fn daemon() -> Jmx {
    let jmx = Jmx::default();
    jmx.publish(|| {
        let nodes = json!({"LiveNodes": as_text([("a\"b", 1)])});
        Ok(vec![
            Bean::new("NameNode", "Status", json!({"State": "active"})).of_class("NameNode"),
            Bean::new("NameNode", "State", json!({"Used": 7})).for_administrators(nodes),
            Bean::new("Manager", "Queue,q0=root", json!({"Used": 8})),
        ])
    });
    jmx
}

fn qry(pattern: &str) -> Question {
    Question { qry: Some(pattern.into()), get: None }
}

fn get(attribute: &str) -> Question {
    Question { qry: Some("ignored".into()), get: Some(attribute.into()) }
}

fn beans(question: &Question, is_admin: bool) -> Vec<Value> {
    let page: Value = serde_json::from_str(&daemon().page(question, is_admin).unwrap()).unwrap();
    page["beans"].as_array().unwrap().clone()
}

#[test]
fn a_pattern_chooses_beans_as_in_jmx() {
    assert_eq!(beans(&Question::default(), false).len(), 3);
    for (pattern, expected) in [
        ("*:*", "Status State root"),
        ("Hadoop:*", "Status State root"),
        ("Had??p:name=State,service=NameNode", "State"),
        ("Hadoop:service=NameNode,name=Stat*", "Status State"),
        ("Hadoop:*,service=NameNode", "Status State"),
        ("Hadoop:service=NameNode", ""),
        ("Hadoop:service=Manager,name=Queue", ""),
        ("Hadoop:service=Manager,name=Queue,*", "root"),
        ("Hadoop:service=*,name=*", "Status State"),
        ("hadoop:*", ""),
        ("java.lang:type=Memory", ""),
    ] {
        let found = beans(&qry(pattern), false);
        let ends = found.iter().filter_map(|bean| bean["name"].as_str()?.rsplit('=').next());
        assert_eq!(Vec::from_iter(ends).join(" "), expected, "{pattern}");
    }
}

#[test]
fn the_page_is_spaced_as_hadoops() {
    let expected = r#"{
  "beans" : [ {
    "name" : "Hadoop:service=NameNode,name=Status",
    "modelerType" : "org.apache.hadoop.NameNode",
    "State" : "active"
  }, {
    "name" : "Hadoop:service=NameNode,name=State",
    "modelerType" : "State",
    "Used" : 7
  } ]
}"#;
    assert_eq!(daemon().page(&qry("*:service=NameNode,*"), false).unwrap(), expected);
    assert_eq!(Jmx::default().page(&qry("*:*"), true).unwrap(), "{\n  \"beans\" : [ ]\n}");
}

#[test]
fn get_gives_one_attribute_and_a_restricted_one_only_to_an_administrator() {
    let nodes = get("*:name=State,*::LiveNodes");
    let name = "Hadoop:service=NameNode,name=State";
    let expected = json!({"name": name, "modelerType": "State", "LiveNodes": r#"{"a\"b":1}"#});
    assert_eq!(beans(&nodes, true), [expected]);
    assert_eq!(daemon().page(&nodes, false).unwrap_err().0, 403);
}

#[test]
fn a_bad_question_gets_a_status_and_a_reason_in_json() {
    for (question, status) in [
        (qry(""), 400),
        (qry("Hadoop:"), 400),
        (qry("Hadoop:\"name"), 400),
        (qry("Hadoop:=a"), 400),
        (qry("Hadoop:a=b,a=c"), 400),
        (qry(&format!("{}:*", "*a".repeat(3000))), 400),
        (get("Hadoop:*"), 400),
        (get("Hadoop:*::Used"), 404),
    ] {
        let failure = daemon().page(&question, true).unwrap_err();
        assert_eq!(failure.0, status, "{}", failure.1);
        assert_eq!(serde_json::from_str::<Value>(&failure.page()).unwrap()["message"], failure.1);
    }
}
