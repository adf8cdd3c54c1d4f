//! Who may do what to which queue and application. No I/O.

use std::collections::HashMap;
use std::net::SocketAddr;

use bytes::Bytes;
use howdah_security::{Event, Principal, audit};
use howdah_yarn_wire::{Acl, Report, Submission, Usage};

use crate::record::Record;
use crate::scheduler::QueueAcls;

/// A caller whom a port has authenticated.
#[derive(Clone, Debug)]
pub struct Asker {
    pub principal: Principal,
    pub peer: SocketAddr,
}

impl Asker {
    pub fn user(&self) -> &str {
        &self.principal.user
    }

    pub fn audit(&self, action: &str, target: impl ToString, allowed: bool) {
        let (user, real_user) = (self.user(), self.principal.real_user.as_deref());
        let target = &target.to_string();
        audit(Event { user, real_user, peer: self.peer, action, target, allowed });
    }

    fn is_on(&self, acl: &Acl) -> bool {
        acl.admits(self.user(), &self.principal.groups)
    }
}

#[derive(Clone, Debug)]
pub struct Access {
    /// Of applications only, beside those of the whole cluster.
    pub administrators: Acl,
    pub queues: HashMap<String, QueueAcls>,
    /// Where any name is believed, nothing is hidden.
    pub is_enforced: bool,
}

impl Access {
    pub fn may_administer(&self, asker: &Asker, queue: &str) -> bool {
        asker.principal.is_admin
            || asker.is_on(&self.administrators)
            || self.queues.get(queue).is_some_and(|acls| asker.is_on(&acls.administrators))
    }

    pub fn may_submit(&self, asker: &Asker, queue: &str) -> bool {
        self.queues.get(queue).is_some_and(|acls| asker.is_on(&acls.submitters))
            || self.may_administer(asker, queue)
    }

    pub fn may_modify(&self, asker: &Asker, record: &Record) -> bool {
        record.report.user == asker.user()
            || asker.is_on(&record.submission.modifiers)
            || self.may_administer(asker, &record.report.queue)
    }

    pub fn may_view(&self, asker: &Asker, record: &Record) -> bool {
        !self.is_enforced
            || asker.is_on(&record.submission.viewers)
            || self.may_modify(asker, record)
    }

    /// Those whom [`Self::may_view`] admits through a list.
    pub fn viewers(&self, submission: &Submission, queue: &str) -> Acl {
        let of_queue = self.queues.get(queue).map(|acls| &acls.administrators);
        let lists = [&submission.viewers, &submission.modifiers].into_iter().chain(of_queue);
        lists.fold(self.administrators.clone(), Acl::or)
    }
}

/// What any user may know of an application: as in Hadoop, whose it is and how it fares.
pub fn public_part(report: Report) -> Report {
    Report {
        diagnostics: String::new(),
        status: Bytes::new(),
        master_node: None,
        master_address: None,
        usage: Usage::default(),
        ..report
    }
}

#[cfg(test)]
mod tests {
    use howdah_config::Configuration;

    use super::*;
    use crate::scheduler::Policy;

    fn access(settings: &[(&str, &str)]) -> Access {
        let queues = [("root.queues", "etl,web"), ("root.etl.queues", "nightly")];
        let prefixed = |(key, value): &(&str, &str)| {
            (format!("yarn.scheduler.capacity.{key}"), value.to_string())
        };
        let conf = Configuration::from_iter(queues.iter().chain(settings).map(prefixed));
        let queues = Policy::from_conf(&conf).unwrap().acls(&conf);
        Access { administrators: Acl::parse("boss"), queues, is_enforced: true }
    }

    /// Each user is in the group of the same name with an `s`.
    fn admitted(may: impl Fn(&Asker) -> bool) -> String {
        let asker = |user: &str| Asker {
            principal: Principal {
                user: user.into(),
                real_user: None,
                groups: [format!("{user}s")].into(),
                is_admin: user == "root",
                token: None,
            },
            peer: ([127, 0, 0, 1], 1).into(),
        };
        let users = ["ann", "bob", "cy", "dee", "eve", "boss", "root"].into_iter();
        users.filter(|user| may(&asker(user))).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn by_default_anyone_submits_and_only_administrators_administer() {
        let access = access(&[]);
        let submitters = admitted(|asker| access.may_submit(asker, "root.web"));
        assert_eq!(submitters, "ann bob cy dee eve boss root");
        assert_eq!(admitted(|asker| access.may_administer(asker, "root.web")), "boss root");
    }

    #[test]
    fn a_queue_adds_to_the_lists_above_it() {
        let access = access(&[
            ("root.acl_submit_applications", " "),
            ("root.etl.acl_submit_applications", "ann"),
            ("root.etl.acl_administer_queue", "cy"),
            ("root.etl.nightly.acl_submit_applications", " bobs"),
        ]);
        let submitters = |queue| admitted(|asker| access.may_submit(asker, queue));
        assert_eq!(submitters("root.etl.nightly"), "ann bob cy boss root");
        assert_eq!(submitters("root.web"), "boss root");
        let administrators = admitted(|asker| access.may_administer(asker, "root.etl.nightly"));
        assert_eq!(administrators, "cy boss root");
    }

    #[test]
    fn an_application_is_open_to_its_user_its_lists_and_its_queues_administrators() {
        let access = access(&[("root.web.acl_administer_queue", "dee")]);
        let (viewers, modifiers) = (Acl::parse(" bobs"), Acl::parse("cy"));
        let submission =
            Submission { queue: "root.web".into(), viewers, modifiers, ..Submission::default() };
        assert_eq!(access.viewers(&submission, "root.web"), Acl::parse("boss,cy,dee bobs"));
        let mut record = Record::new(submission, "ann", Bytes::new(), 0);
        record.forget_secrets();
        assert_eq!(admitted(|asker| access.may_modify(asker, &record)), "ann cy dee boss root");
        assert_eq!(admitted(|asker| access.may_view(asker, &record)), "ann bob cy dee boss root");
        let open = Access { is_enforced: false, ..access };
        assert!(admitted(|asker| open.may_view(asker, &record)).contains("eve"));
        assert!(!admitted(|asker| open.may_modify(asker, &record)).contains("eve"));
    }
}
