//! Launch contexts and submissions.

use bytes::Bytes;
use howdah_security::TokenFile;

use super::basics::refuse_labels;
use super::{
    ANY_PLACE, ApplicationAccessTypeProto as Access, ApplicationAclMapProto,
    ApplicationSubmissionContextProto, ContainerLaunchContextProto, LocalResourceProto,
    LocalResourceTypeProto, LocalResourceVisibilityProto, StringBytesMapProto,
    StringLocalResourceMapProto, StringStringMapProto, TokenProto, UrlProto, signed,
};
use crate::{Acl, HadoopLaunch, Invalid, Launch, LocalFile, Resources, Submission, Unpack};

/// The auxiliary service that serves map output. Its data is a token whose password is the job's key.
pub const SHUFFLE_SERVICE: &str = "mapreduce_shuffle";

/// Hadoop gives a launch context's command and environment to a shell. This key among its service
/// data says that they are a native [`Launch`] instead, to be passed on untouched.
const NATIVE_LAUNCH: &str = "howdah_native_launch";

impl UrlProto {
    /// The text of Hadoop's `Path`, which escapes nothing.
    fn into_path(self) -> String {
        let file = self.file();
        match (self.scheme(), self.host(), self.port()) {
            ("", ..) => file.into(),
            (scheme, "", _) => format!("{scheme}:{file}"),
            (scheme, host, ..=0) => format!("{scheme}://{host}{file}"),
            (scheme, host, port) => format!("{scheme}://{host}:{port}{file}"),
        }
    }
}

impl From<LocalFile> for StringLocalResourceMapProto {
    fn from(file: LocalFile) -> Self {
        let kind = match file.unpack() {
            Unpack::Nothing => LocalResourceTypeProto::File,
            Unpack::All => LocalResourceTypeProto::Archive,
            Unpack::Matching => LocalResourceTypeProto::Pattern,
        };
        let visibility = match file.public {
            true => LocalResourceVisibilityProto::Public,
            false => LocalResourceVisibilityProto::Application,
        };
        let resource = LocalResourceProto {
            resource: Some(UrlProto { file: Some(file.path), ..UrlProto::default() }),
            timestamp: file.modified_ms.map(u64::cast_signed),
            r#type: Some(kind.into()),
            visibility: Some(visibility.into()),
            pattern: file.pattern,
        };
        Self { key: Some(file.name), value: Some(resource) }
    }
}

impl From<StringLocalResourceMapProto> for LocalFile {
    fn from(entry: StringLocalResourceMapProto) -> Self {
        let resource = entry.value.unwrap_or_default();
        // The accessors would take an absent type for an archive, and an absent visibility for public.
        let unpack = match resource.r#type.map(|_| resource.r#type()) {
            None | Some(LocalResourceTypeProto::File) => Unpack::Nothing,
            Some(LocalResourceTypeProto::Archive) => Unpack::All,
            Some(LocalResourceTypeProto::Pattern) => Unpack::Matching,
        };
        Self {
            name: entry.key.unwrap_or_default(),
            public: resource.visibility == Some(LocalResourceVisibilityProto::Public.into()),
            path: resource.resource.unwrap_or_default().into_path(),
            modified_ms: resource.timestamp.map(i64::cast_unsigned),
            unpack: unpack.into(),
            pattern: resource.pattern,
        }
    }
}

impl From<Launch> for ContainerLaunchContextProto {
    fn from(launch: Launch) -> Self {
        let service = |key: &str, value| StringBytesMapProto { key: Some(key.into()), value };
        let shuffle = |password| {
            let token = TokenProto { password, ..TokenProto::default() };
            service(SHUFFLE_SERVICE, Some(token.to_writable()))
        };
        let (tokens, service) = match launch.hadoop {
            Some(hadoop) => (Some(hadoop.credentials), hadoop.shuffle_key.map(shuffle)),
            None => (None, Some(service(NATIVE_LAUNCH, None))),
        };
        let variable = |(key, value)| StringStringMapProto { key: Some(key), value: Some(value) };
        Self {
            local_resources: launch.files.into_iter().map(Into::into).collect(),
            tokens,
            service_data: Vec::from_iter(service),
            environment: launch.environment.into_iter().map(variable).collect(),
            command: launch.command,
            application_ac_ls: Vec::new(),
        }
    }
}

impl ContainerLaunchContextProto {
    fn hadoop_launch(&self) -> Result<Option<HadoopLaunch>, Invalid> {
        let mut shuffle_key = None;
        for service in &self.service_data {
            match service.key() {
                NATIVE_LAUNCH => return Ok(None),
                SHUFFLE_SERVICE => {
                    shuffle_key = Some(TokenProto::from_writable(service.value())?.password)
                }
                other => {
                    return Err(Invalid::new(format!(
                        "the auxiliary service {other:?} is unsupported; there is only {SHUFFLE_SERVICE}"
                    )));
                }
            }
        }
        let credentials: Bytes = TokenFile::decode(self.tokens())?.encode();
        Ok(Some(HadoopLaunch { credentials, shuffle_key }))
    }
}

impl TryFrom<ContainerLaunchContextProto> for Launch {
    type Error = Invalid;

    fn try_from(context: ContainerLaunchContextProto) -> Result<Self, Invalid> {
        let variable = |entry: StringStringMapProto| {
            (entry.key.unwrap_or_default(), entry.value.unwrap_or_default())
        };
        Ok(Self {
            hadoop: context.hadoop_launch()?,
            command: context.command,
            environment: context.environment.into_iter().map(variable).collect(),
            files: context.local_resources.into_iter().map(Into::into).collect(),
        })
    }
}

impl From<Submission> for ApplicationSubmissionContextProto {
    fn from(submission: Submission) -> Self {
        let entry = |(access, acl): (Access, Acl)| ApplicationAclMapProto {
            access_type: Some(access.into()),
            acl: Some(acl.to_string()),
        };
        let acls = [
            (Access::AppaccessViewApp, submission.viewers),
            (Access::AppaccessModifyApp, submission.modifiers),
        ];
        let master = ContainerLaunchContextProto {
            application_ac_ls: acls.map(entry).into(),
            ..submission.master.into()
        };
        Self {
            application_id: Some(submission.id.into()),
            application_name: Some(submission.name),
            queue: Some(submission.queue),
            priority: Some(submission.priority.into()),
            am_container_spec: Some(master),
            max_app_attempts: Some(signed(submission.max_attempts)),
            resource: Some(submission.master_resources.into()),
            application_type: Some(submission.kind),
            application_tags: submission.tags,
            ..Self::default()
        }
    }
}

impl ApplicationSubmissionContextProto {
    fn refuse_unsupported(&self) -> Result<(), Invalid> {
        refuse_labels(self.node_label_expression())?;
        let master_requests = &self.am_container_resource_request;
        let features = [
            (self.unmanaged_am(), "unmanaged application masters"),
            (self.reservation_id.is_some(), "reservations"),
            (self.application_timeouts.iter().any(|limit| limit.timeout() > 0), "lifetime limits"),
            (master_requests.iter().any(|row| !row.relax_locality()), "masters tied to a place"),
        ];
        match features.iter().find(|(wanted, _)| *wanted) {
            Some((_, feature)) => Err(Invalid::new(format!("{feature} are unsupported"))),
            None => Ok(()),
        }
    }

    fn acl(&self, access: Access) -> Acl {
        let mut entries = self.am_container_spec.iter().flat_map(|spec| &spec.application_ac_ls);
        let entry = entries.find(|entry| entry.access_type == Some(access.into()));
        entry.map(|entry| Acl::parse(entry.acl())).unwrap_or_default()
    }

    fn master_size(&self) -> Result<Resources, Invalid> {
        let requests = &self.am_container_resource_request;
        match requests.iter().find(|row| row.resource_name() == ANY_PLACE) {
            Some(request) => request.size(),
            None => self.resource.clone().unwrap_or_default().try_into(),
        }
    }
}

impl TryFrom<ApplicationSubmissionContextProto> for Submission {
    type Error = Invalid;

    fn try_from(context: ApplicationSubmissionContextProto) -> Result<Self, Invalid> {
        context.refuse_unsupported()?;
        Ok(Self {
            id: context.application_id.try_into()?,
            name: context.application_name().into(),
            kind: context.application_type().into(),
            queue: context.queue().into(),
            priority: context.priority.unwrap_or_default().priority(),
            max_attempts: context.max_app_attempts().try_into().unwrap_or(0),
            master_resources: context.master_size()?,
            viewers: context.acl(Access::AppaccessViewApp),
            modifiers: context.acl(Access::AppaccessModifyApp),
            master: context.am_container_spec.unwrap_or_default().try_into()?,
            tags: context.application_tags,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ApplicationTimeoutMapProto, ReservationIdProto, ResourceRequestProto};
    use super::*;
    use crate::ApplicationId;

    type Context = ApplicationSubmissionContextProto;

    fn submission() -> Submission {
        Submission {
            id: ApplicationId { cluster_timestamp: 17, sequence: 3 },
            name: "count".into(),
            kind: "MAPREDUCE".into(),
            queue: "default".into(),
            priority: 4,
            max_attempts: 2,
            master_resources: Resources::new(256, 0),
            master: Launch {
                command: vec!["echo".into(), "$HOME 'and' more".into()],
                environment: [("A".into(), "b c".into())].into(),
                files: vec![LocalFile {
                    name: "job.jar".into(),
                    path: "hdfs://lake/tmp/a b".into(),
                    modified_ms: Some(9),
                    unpack: Unpack::Matching.into(),
                    pattern: Some("lib/.*".into()),
                    public: true,
                }],
                hadoop: None,
            },
            tags: vec!["nightly".into()],
            viewers: Acl::parse("*"),
            modifiers: Acl::parse("ann,bob staff"),
        }
    }

    #[test]
    fn a_submission_survives_hadoops_messages() {
        let mut submission = submission();
        assert_eq!(Context::from(submission.clone()).try_into(), Ok(submission.clone()));
        submission.master.hadoop = Some(HadoopLaunch {
            credentials: TokenFile::default().encode(),
            shuffle_key: Some("secret".into()),
        });
        assert_eq!(Context::from(submission.clone()).try_into(), Ok(submission));
    }

    #[test]
    fn a_context_from_java_is_for_a_shell_and_always_has_a_token_file() {
        let hadoop = Launch::try_from(ContainerLaunchContextProto::default()).unwrap().hadoop;
        assert_eq!(hadoop.unwrap().credentials, &b"HDTS\0\0\0"[..]);
    }

    #[test]
    fn urls_become_hadoops_paths() {
        let path = |scheme: &str, host: &str, port| {
            let (scheme, host) = (Some(scheme.into()), Some(host.into()));
            UrlProto { scheme, host, port: Some(port), file: Some("/a b%".into()) }.into_path()
        };
        assert_eq!(path("hdfs", "lake", -1), "hdfs://lake/a b%");
        assert_eq!(path("hdfs", "nn", 8020), "hdfs://nn:8020/a b%");
        assert_eq!(path("file", "", -1), "file:/a b%");
        assert_eq!(path("", "", 0), "/a b%");
    }

    #[test]
    fn a_request_gives_the_masters_size() {
        let request = ResourceRequestProto {
            resource_name: Some(ANY_PLACE.into()),
            capability: Some(Resources::new(1536, 1).into()),
            ..Default::default()
        };
        let context =
            Context { am_container_resource_request: vec![request], ..submission().into() };
        let size = Submission::try_from(context).unwrap().master_resources;
        assert_eq!(size, Resources::new(1536, 1));
    }

    #[test]
    fn what_is_unsupported_is_refused() {
        let changes: [fn(&mut Context); 5] = [
            |context| context.unmanaged_am = Some(true),
            |context| context.node_label_expression = Some("gpu".into()),
            |context| context.reservation_id = Some(ReservationIdProto {}),
            |context| {
                context.application_timeouts = vec![ApplicationTimeoutMapProto { timeout: Some(5) }]
            },
            |context| {
                let launch = context.am_container_spec.as_mut().unwrap();
                launch.service_data[0].key = Some("spark_shuffle".into());
            },
        ];
        for change in changes {
            let mut context = submission().into();
            change(&mut context);
            let refusal = Submission::try_from(context).unwrap_err().to_string();
            assert!(refusal.contains("unsupported"), "{refusal}");
        }
    }
}
