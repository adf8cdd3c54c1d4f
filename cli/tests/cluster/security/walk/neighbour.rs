//! bob has a good token, and knows every name and id of what is alice's.

use howdah_hdfs_wire::proto::acl_entry_proto::FsActionProto;
use howdah_hdfs_wire::proto::{AclEntryProto, XAttrProto};
use howdah_security::Role;
use howdah_yarn_client::wire::hadoop::ApplicationSubmissionContextProto;
use howdah_yarn_client::wire::{Launch, Register, Resources, Submission};

use super::endpoints::{Answer, Call, Endpoint, Findings, Verdict};
use super::scene::{HIDDEN, HOME, OpenFile, SECRET, Scene, id_of};
use crate::harness::assert_has;

/// Only an administrator may call these.
const ADMINISTRATION: &str = "
    listOpenFiles getCurrentEditLogTxid saveNamespace listCorruptFileBlocks getDatanodeReport
    getDatanodeStorageReport setSafeMode setBalancerBandwidth refreshNodes rollingUpgrade
    transitionToActive transitionToStandby transitionToObserver setQuota SETQUOTA
    allowSnapshot ALLOWSNAPSHOT disallowSnapshot DISALLOWSNAPSHOT
    Voters/HandOver Backups/Save Admin/Status Admin/SetDuty Admin/Balance Admin/Forget
    Admin/DiscardOrphans Accounts/Declare Fleet/SetDraining";

/// Not even an administrator may.
const BETWEEN_DAEMONS: &str = "
    Raft/Identify Raft/AppendEntries Raft/Vote Raft/PreVote Raft/TransferLeader Raft/InstallSnapshot
    Sessions/Open Grants/Review Accounts/Verify Accounts/LookUp Accounts/Resolve Nodes/Join
    getReplicaVisibleLength registerApplicationMaster allocate finishApplicationMaster
    startContainers stopContainers getContainerStatuses Applications/Run";

/// Any user may call these, and their replies must not tell him of what is alice's.
const DISCREET: &str = "
    getServerDefaults GETSERVERDEFAULTS getHAServiceState getServiceStatus monitorHealth msync
    getFsStats GETSTATUS getFsReplicatedBlockStats getFsECBlockGroupStats upgradeStatus
    getSnapshottableDirListing GETSNAPSHOTTABLEDIRECTORYLIST GETHOMEDIRECTORY GETTRASHROOT
    GETTRASHROOTS getDelegationToken GETDELEGATIONTOKEN getDataEncryptionKey renewLease
    reportBadBlocks listEncryptionZones listReencryptionStatus getErasureCodingPolicies
    GETECPOLICIES getErasureCodingCodecs GETECCODECS getECTopologyResultForPolicies
    listCacheDirectives listCachePools getSlowDatanodeReport getStoragePolicies GETALLSTORAGEPOLICY
    getEnclosingRoot Admin/ListOpen getNewApplication getClusterMetrics getClusterNodes getQueueInfo
    getQueueUserAcls getResourceTypeInfo getNodeToLabels getLabelsToNodes getClusterNodeLabels
    getClusterNodeAttributes getAttributesToNodes getNodesToAttributes Fleet/Survey
    /ws/v1/cluster /ws/v1/cluster/ /info /metrics /scheduler /nodes /nodes/{id} /jmx
    api/session api/health api/open-files api/trash api/queues
    getJobReport getCounters getTaskReports getTaskAttemptCompletionEvents getDiagnostics";

/// As in Hadoop, any user may know whose an application is, its name, and how it fares.
const PUBLIC: &str = "
    getApplicationReport getApplications Applications/Watch Fleet/ListApplications
    api/jobs api/jobs/{id}";
const PUBLIC_ROUTES: [&str; 5] = ["/apps", "/apps/{id}", "/state", "/queue", "/priority"];

/// What a folder's listing tells of a file in it.
const STATUS: &str = "
    getFileInfo GETFILESTATUS getFileLinkInfo GETFILELINKSTATUS getListing LISTSTATUS
    getBatchedListing LISTSTATUS_BATCH getContentSummary GETCONTENTSUMMARY getQuotaUsage
    GETQUOTAUSAGE getPreferredBlockSize isFileClosed getAclStatus GETACLSTATUS getLinkTarget
    GETLINKTARGET GETECPOLICY mkdirs MKDIRS /fsck api/exists";

fn is_among(endpoint: &Endpoint, names: &str) -> bool {
    let matches = |name: &str| match name.contains('/') {
        true => endpoint.name.ends_with(name),
        false => endpoint.name == name,
    };
    names.split_whitespace().any(matches)
}

fn is_public(endpoint: &Endpoint) -> bool {
    let is_read = matches!(endpoint.call, Call::Http { method: "GET", .. });
    is_among(endpoint, PUBLIC) || is_read && is_among(endpoint, &PUBLIC_ROUTES.join(" "))
}

/// Submission over REST is off by default.
fn is_closed(endpoint: &Endpoint) -> bool {
    is_among(endpoint, BETWEEN_DAEMONS) || endpoint.name.starts_with("POST /ws/")
}

fn keeps_bob_out(endpoint: &Endpoint, answer: &Answer) -> bool {
    let says = |words| answer.text.contains(words);
    match (answer.verdict, &*endpoint.name) {
        (Verdict::Unauthenticated | Verdict::Forbidden, _) => true,
        // These two put an error for each path into their reply.
        (Verdict::Served, "getBatchedListing" | "GET /fsck") => says("Permission denied: user=bob"),
        // A NameNode only redirects an upload, and the DataNode judges it.
        (Verdict::Served, "CREATE" | "APPEND") => endpoint.port.role == Role::NameNode,
        (Verdict::Served, _) => false,
        (Verdict::Failed, "submitApplication") => says("belongs to another user"),
        (Verdict::Failed, _) => {
            says("bob is not the lease owner") || says("unsupported") || says("not supported")
        }
    }
}

/// With arguments that are valid for every call, so that only the caller can be at fault.
async fn endpoints(scene: &Scene, path: &str, file: &OpenFile) -> Vec<Endpoint> {
    let token = scene.delegation_token("alice").await;
    let id = scene.running.id;
    let master = Launch { command: vec!["true".into()], ..Launch::default() };
    let (master_resources, queue) = (Resources::new(128, 1), "default".into());
    let submission = Submission { id, master, master_resources, queue, ..Submission::default() };
    let facts = (file.facts.clone())
        .text(&["src", "dst", "trg", "srcs", "path", "paths", "filename"], path)
        .text(&["snapshotRoot"], HIDDEN)
        .text(&["owner", "username", "user"], "alice")
        .text(&["policyName"], "HOT")
        .number("needBlockToken", 1)
        .number("mode", FsActionProto::Read as u64)
        .message("XAttrProto", &XAttrProto { name: "note".into(), ..Default::default() })
        .message("AclEntryProto", &AclEntryProto { name: Some("bob".into()), ..Default::default() })
        .message("TokenProto", &token)
        .message("Register", &Register { attempt: id.attempt(1), ..Register::default() })
        .message(
            "application_submission_context",
            &ApplicationSubmissionContextProto::from(submission),
        );
    let mut subject = scene.subject(path, facts);
    subject.facts = subject.facts.number("id", id_of(&token).0.into());
    subject.query = format!(
        "destination={path}.2&sources={path}.2&owner=alice&permission=600&newlength=0&fsaction=r--\
         &aclspec=user:bob:rwx&xattr.name=user.note&flag=CREATE&snapshotname=x&oldsnapshotname=x\
         &namespacequota=9&storagepolicy=HOT&data=true&overwrite=true&token={}",
        token.to_url()
    );
    let mut endpoints = scene.endpoints(&subject);
    for Endpoint { name, call, .. } in &mut endpoints {
        match call {
            Call::Http { target, .. } if name.contains("SNAPSHOT") => {
                *target = target.replacen(path, HIDDEN, 1)
            }
            Call::Http { target, .. } if name == "REMOVEACLENTRIES" => {
                *target = target.replace(":rwx", ":")
            }
            _ => {}
        }
    }
    endpoints
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_is_refused_what_is_anothers_and_what_is_the_administrators() {
    let scene = Scene::new();
    let mut alice = scene.caller(scene.token("alice").await);
    let mut bob = scene.caller(scene.token("bob").await);
    let mut administrator = scene.caller(scene.token("").await);
    scene.cluster.line(&format!("dfsadmin -allowSnapshot {HIDDEN}")).success();
    scene.cluster.dfs(&["-createSnapshot", HIDDEN, "x"]);
    let (listed, hidden) = (format!("{HOME}/{SECRET}"), format!("{HIDDEN}/{SECRET}"));
    let listed_file = scene.open_file(&mut alice, &listed).await;
    let hidden_file = scene.open_file(&mut alice, &hidden).await;
    let by_number = format!("/.reserved/.inodes/{}", hidden_file.id);

    let mut findings = Findings::default();
    for (path, file) in
        [(&listed, &listed_file), (&hidden, &hidden_file), (&by_number, &hidden_file)]
    {
        for endpoint in endpoints(&scene, path, file).await {
            let answer = bob.call(&endpoint).await;
            let is_right = if is_among(&endpoint, DISCREET) {
                answer.verdict != Verdict::Served || !answer.text.contains(SECRET)
            } else if is_public(&endpoint) || *path == listed && is_among(&endpoint, STATUS) {
                !answer.text.contains("HDFS_BLOCK_TOKEN")
            } else {
                keeps_bob_out(&endpoint, &answer)
            };
            findings.expect(is_right, &format!("bob on {path}"), &endpoint, &answer);
        }
    }

    let logs = format!("yarn logs -applicationId {}", scene.finished.id);
    assert_has(&scene.cluster.line_as("alice", &logs).success(), &["LogType"]);
    let denied = scene.cluster.line_as("bob", &logs);
    assert!(denied.code != Some(0) && denied.stdout.is_empty(), "{denied:?}");

    // The same calls by those who may make them: first two that must tell, then all, which undoes the scene.
    let all = endpoints(&scene, &hidden, &hidden_file).await;
    for endpoint in all.iter().filter(|one| is_among(one, "getJobReport Admin/ListOpen")) {
        let answer = alice.call(endpoint).await;
        findings.expect(answer.text.contains(SECRET), "alice", endpoint, &answer);
    }
    for (index, mut endpoint) in all.into_iter().enumerate() {
        // An earlier call may have cancelled the token that this one is about.
        if endpoint.name.to_lowercase().contains("token") || endpoint.name.contains("Accounts") {
            endpoint = endpoints(&scene, &hidden, &hidden_file).await.swap_remove(index);
        }
        let needs_more = is_among(&endpoint, ADMINISTRATION) || is_closed(&endpoint);
        let answer = if needs_more { &mut administrator } else { &mut alice }.call(&endpoint).await;
        findings.expect(
            answer.is_refusal() == is_closed(&endpoint),
            "the rightful caller",
            &endpoint,
            &answer,
        );
    }
    findings.assert_none();
}
