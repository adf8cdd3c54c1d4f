//! The REST API on real daemons. `e2e/compat` and `e2e/clients` try it with outside clients.

use bytes::Bytes;
use howdah_hdfs_client::{ChecksumKind, CreateOptions, FileSystem, Path};
use howdah_security::Credential;
use http::{HeaderName, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::{Cluster, wait_until};

pub const GATEWAY: &str = "howdah.webhdfs.gateway";
pub const NAMENODES: [&str; 2] =
    ["dfs.namenode.http-address.howdah.nn0", "dfs.namenode.http-address.howdah.nn1"];

pub struct Endpoint {
    pub address: String,
    /// The parameter that says who the caller is.
    pub identity: String,
}

impl Endpoint {
    /// Acts as the superuser.
    pub fn at(cluster: &Cluster, key: &str) -> Self {
        Self::acting_as(cluster, key, client(cluster).credential())
    }

    pub fn acting_as(cluster: &Cluster, key: &str, caller: &Credential) -> Self {
        let identity = match caller.token() {
            Some(token) => format!("delegation={}", token.to_url()),
            None => format!("user.name={}", caller.user()),
        };
        Self { address: cluster.conf().require(key).expect("an address"), identity }
    }

    /// Sends `METHOD /path?query`.
    pub async fn once(
        &self,
        request: &str,
        headers: &[(HeaderName, &str)],
        body: &[u8],
    ) -> Response<Bytes> {
        let (method, target) = request.split_once(' ').expect("a method and a target");
        let url = format!("http://{}/webhdfs/v1{target}&{}", self.address, self.identity);
        send(method, &url, headers, body).await
    }

    /// Asks without data, and sends `body` to wherever it is redirected, as Hadoop's clients do.
    pub async fn follow(&self, request: &str, body: &[u8]) -> Response<Bytes> {
        let first = self.once(request, &[], b"").await;
        if first.status() != 307 {
            return first;
        }
        send(request.split(' ').next().expect("a method"), location(&first), &[], body).await
    }

    /// The reply to a request that must succeed; null if it has none.
    pub async fn ok(&self, request: &str) -> Value {
        let response = self.follow(request, b"").await;
        assert!(response.status().is_success(), "{request}: {:?}", response.body());
        if response.body().is_empty() { Value::Null } else { parse(&response) }
    }
}

pub async fn send(
    method: &str,
    url: &str,
    headers: &[(HeaderName, &str)],
    body: &[u8],
) -> Response<Bytes> {
    let request = headers
        .iter()
        .fold(Request::builder(), |request, (name, value)| request.header(name, *value));
    let request = request.method(method).uri(url).body(Full::new(Bytes::copy_from_slice(body)));
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) =
        client.request(request.expect("a request")).await.expect("a reply").into_parts();
    Response::from_parts(head, body.collect().await.expect("a whole reply").to_bytes())
}

pub fn location(response: &Response<Bytes>) -> &str {
    response.headers()[header::LOCATION].to_str().expect("a URL")
}

fn parse(response: &Response<Bytes>) -> Value {
    serde_json::from_slice(response.body()).expect("JSON")
}

pub fn refusal(response: &Response<Bytes>) -> String {
    let exception = &parse(response)["RemoteException"]["exception"];
    format!("{} {}", response.status().as_u16(), exception.as_str().expect("an exception"))
}

fn client(cluster: &Cluster) -> FileSystem {
    FileSystem::new(&cluster.conf()).expect("valid settings")
}

/// Three blocks of 1 MiB and a little more.
fn ramp() -> Vec<u8> {
    (0..=255).cycle().take(3_145_984).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn files_go_in_and_out_through_a_namenode_and_through_a_gateway() {
    let cluster = Cluster::start(&[]);
    let data = ramp();
    for (key, name) in [(NAMENODES[0], "a%20b+%25%C3%A9"), (GATEWAY, "c")] {
        let web = Endpoint::at(&cluster, key);
        let create = format!("PUT /d/{name}?op=CREATE&blocksize=1048576&permission=660");
        let created = web.follow(&create, &data[..1_500_001]).await;
        assert_eq!(
            (created.status().as_u16(), location(&created)),
            (201, &*format!("hdfs://howdah/d/{name}"))
        );
        assert_eq!(refusal(&web.follow(&create, &data).await), "403 FileAlreadyExistsException");
        assert_eq!(
            web.follow(&format!("POST /d/{name}?op=APPEND"), &data[1_500_001..]).await.status(),
            200
        );

        let end = data.len();
        for (query, range) in [
            ("", 0..end),
            ("&offset=1048000&length=900000", 1_048_000..1_948_000),
            ("&offset=3145984", end..end),
        ] {
            assert!(
                web.follow(&format!("GET /d/{name}?op=OPEN{query}"), b"").await.body()
                    == &data[range]
            );
        }
        let status = &web.ok(&format!("GET /d/{name}?op=GETFILESTATUS")).await["FileStatus"];
        assert_eq!((&status["length"], &status["permission"]), (&json!(end), &json!("660")));
        let told = web.ok(&format!("GET /d/{name}?op=OPEN&length=2&noredirect=true")).await;
        assert_eq!(
            send("GET", told["Location"].as_str().unwrap(), &[], b"").await.body(),
            &data[..2]
        );
    }
    let names: Vec<_> = client(&cluster).list(&Path::new("/d").unwrap()).await.unwrap();
    assert_eq!([names[0].path.name(), names[1].path.name()], ["a b+%é", "c"]);

    let gateway = Endpoint::at(&cluster, GATEWAY);
    assert_eq!(gateway.once("PUT /direct?op=CREATE", &[], b"hello").await.status(), 201);
    assert_eq!(gateway.once("GET /direct?op=OPEN", &[], b"").await.body(), "hello");
    let proxied =
        [(header::HOST, "files.example"), (HeaderName::from_static("x-forwarded-proto"), "https")];
    let redirect = gateway.once("PUT /new?op=CREATE", &proxied, b"").await;
    assert!(location(&redirect).starts_with("https://files.example/webhdfs/v1/new?op=CREATE&"));
}

/// The expected values are what Apache Hadoop 3.5.0 gives for the same bytes and block size.
#[tokio::test(flavor = "multi_thread")]
async fn checksums_equal_apaches() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let (fs, web) = (client(&cluster), Endpoint::at(&cluster, NAMENODES[0]));
    let (file, options) = (
        Path::new("/f").unwrap(),
        CreateOptions { overwrite: true, block_size: Some(1 << 20), ..Default::default() },
    );
    let cases = [
        (
            ramp(),
            "MD5-of-2048MD5-of-512CRC32C",
            "00000200000000000000080025ce13d1432d2f245ca552b3cc5316bd00000000",
        ),
        (
            b"hello".into(),
            "MD5-of-0MD5-of-512CRC32C",
            "0000020000000000000000002ebac5fafc444475c9720587791d741200000000",
        ),
        (
            vec![],
            "MD5-of-0MD5-of-0CRC32",
            "00000000000000000000000070bc8f4b72a86921468bf8e8441dce5100000000",
        ),
    ];
    for (data, algorithm, bytes) in cases {
        fs.write(&file, data, &options).await.unwrap();
        let expected =
            json!({"FileChecksum": {"algorithm": algorithm, "bytes": bytes, "length": 28}});
        assert_eq!(web.ok("GET /f?op=GETFILECHECKSUM").await, expected);
    }
    fs.write(&file, vec![0; 3_145_984], &options).await.unwrap();
    let composite = fs.checksum_as(&file, ChecksumKind::CompositeCrc).await.unwrap();
    assert_eq!([composite.hex(), composite.algorithm], ["f81c85b6", "COMPOSITE-CRC32C"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_shows_in_its_query() {
    let cluster = Cluster::start(&["--datanodes", "1", "-D", "dfs.ls.limit=2"]);
    let web = Endpoint::at(&cluster, NAMENODES[0]);
    for name in ["a", "b", "c", "e", "f", "g"] {
        web.follow(&format!("PUT /d/{name}?op=CREATE"), b"hello").await;
    }
    let (status, listing, acl) =
        ("GET /d/a?op=GETFILESTATUS", "GET /d?op=LISTSTATUS", "GET /d?op=GETACLSTATUS");
    let steps = [
        ("PUT /d/a?op=SETOWNER&owner=ada", status, "/FileStatus/owner", json!("ada")),
        (
            "PUT /d/a?op=SETPERMISSION&permission=1600",
            status,
            "/FileStatus/permission",
            json!("1600"),
        ),
        (
            "PUT /d/a?op=SETTIMES&modificationtime=5&accesstime=-1",
            status,
            "/FileStatus/modificationTime",
            json!(5),
        ),
        ("PUT /d/a?op=SETREPLICATION&replication=1", status, "/FileStatus/replication", json!(1)),
        (
            "POST /d/a?op=CONCAT&sources=/d/b,/d/c",
            "GET /d/a?op=GETFILEBLOCKLOCATIONS",
            "/BlockLocations/BlockLocation/2/offset",
            json!(10),
        ),
        (
            "POST /d/a?op=TRUNCATE&newlength=10",
            "GET /d/a?op=GET_BLOCK_LOCATIONS",
            "/LocatedBlocks/fileLength",
            json!(10),
        ),
        (
            "PUT /d/z?op=MKDIRS&permission=777",
            listing,
            "/FileStatuses/FileStatus/4/permission",
            json!("777"),
        ),
        (
            "PUT /d/e?op=RENAME&destination=/d/z",
            "GET /d/z?op=LISTSTATUS",
            "/FileStatuses/FileStatus/0/pathSuffix",
            json!("e"),
        ),
        (
            "PUT /d/f?op=RENAME&destination=/d/g&renameoptions=OVERWRITE",
            "GET /d?op=LISTSTATUS_BATCH",
            "/DirectoryListing/remainingEntries",
            json!(1),
        ),
        (
            "DELETE /d/z?op=DELETE&recursive=true",
            "GET /d?op=GETCONTENTSUMMARY",
            "/ContentSummary/fileCount",
            json!(2),
        ),
        (
            "PUT /d?op=SETQUOTA&namespacequota=9",
            "GET /d?op=GETQUOTAUSAGE",
            "/QuotaUsage/quota",
            json!(9),
        ),
        (
            "PUT /d?op=SETQUOTA&namespacequota=-1",
            "GET /d?op=GETQUOTAUSAGE",
            "/QuotaUsage/quota",
            json!(-1),
        ),
        (
            "PUT /d?op=MODIFYACLENTRIES&aclspec=user:ada:rw-",
            acl,
            "/AclStatus/entries",
            json!(["user:ada:rw-", "group::r-x"]),
        ),
        (
            "PUT /d?op=REMOVEACLENTRIES&aclspec=user:ada:",
            acl,
            "/AclStatus/entries",
            json!(["group::r-x"]),
        ),
        ("PUT /d?op=REMOVEACL", acl, "/AclStatus/entries", json!([])),
        (
            "PUT /d?op=SETXATTR&xattr.name=user.a&xattr.value=ab&flag=CREATE",
            "GET /d?op=GETXATTRS&encoding=hex",
            "/XAttrs",
            json!([{"name": "user.a", "value": "0x6162"}]),
        ),
        (
            "PUT /d?op=REMOVEXATTR&xattr.name=user.a",
            "GET /d?op=LISTXATTRS",
            "/XAttrNames",
            json!("[]"),
        ),
        (
            "PUT /d?op=ALLOWSNAPSHOT",
            "GET /?op=GETSNAPSHOTTABLEDIRECTORYLIST",
            "/SnapshottableDirectoryList/0/dirStatus/pathSuffix",
            json!("d"),
        ),
        (
            "PUT /d?op=CREATESNAPSHOT&snapshotname=s",
            "GET /d?op=GETSNAPSHOTLIST",
            "/SnapshotList/0/fullPath",
            json!("/d/.snapshot/s"),
        ),
        (
            "PUT /d/g?op=RENAME&destination=/d/h",
            "GET /d?op=GETSNAPSHOTDIFF&oldsnapshotname=s&snapshotname=",
            "/SnapshotDiffReport/diffList/1",
            json!({"sourcePath": "g", "targetPath": "h", "type": "RENAME"}),
        ),
        (
            "DELETE /d?op=DELETESNAPSHOT&snapshotname=s",
            "GET /d?op=GETSNAPSHOTLIST",
            "/SnapshotList",
            json!([]),
        ),
    ];
    for (change, query, pointer, expected) in steps {
        web.ok(change).await;
        assert_eq!(web.ok(query).await.pointer(pointer), Some(&expected), "{change}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_requests_are_refused_and_change_nothing() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let web = Endpoint::at(&cluster, NAMENODES[0]);
    web.follow("PUT /d/f?op=CREATE&permission=600", b"hello").await;
    let cases = [
        ("GET /none?op=OPEN", "404 FileNotFoundException"),
        ("POST /none?op=APPEND", "404 FileNotFoundException"),
        ("GET /d/f?op=OPEN&offset=6", "403 EOFException"),
        ("DELETE /d?op=DELETE", "403 PathIsNotEmptyDirectoryException"),
        ("GET /d?op=DELETE&recursive=true", "400 IllegalArgumentException"),
        ("DELETE /d?op=DELETE&recursive=yes", "400 IllegalArgumentException"),
        ("POST /d/f?op=TRUNCATE", "400 IllegalArgumentException"),
        ("DELETE /tmp/%2E%2E/d/f?op=DELETE", "400 InvalidPathException"),
        ("PUT /d?op=SETECPOLICY", "400 UnsupportedOperationException"),
    ];
    for (request, expected) in cases {
        assert_eq!(refusal(&web.follow(request, b"other").await), expected, "{request}");
    }
    let guest = Endpoint::acting_as(&cluster, NAMENODES[0], &cluster.credential_of("guest"));
    for request in ["GET /d/f?op=OPEN", "PUT /d/f?op=CREATE&overwrite=true"] {
        assert_eq!(refusal(&guest.follow(request, b"other").await), "403 AccessControlException");
    }
    let from_a_page = web
        .once(
            "POST /d/f?op=TRUNCATE&newlength=0",
            &[(header::ORIGIN, "https://elsewhere.example")],
            b"",
        )
        .await;
    assert_eq!(refusal(&from_a_page), "403 AccessControlException");
    assert_eq!(web.follow("GET /d/f?op=OPEN", b"").await.body(), "hello");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_that_breaks_off_leaves_its_file_closed() {
    let cluster = Cluster::start(&["--datanodes", "1", "--auth", "simple"]);
    let (web, fs, file) =
        (Endpoint::at(&cluster, GATEWAY), client(&cluster), Path::new("/tmp/f").unwrap());
    let mut socket = tokio::net::TcpStream::connect(&web.address).await.unwrap();
    socket.write_all(b"PUT /webhdfs/v1/tmp/f?op=CREATE HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\nhello").await.unwrap();
    let runtime = tokio::runtime::Handle::current();
    tokio::task::block_in_place(|| {
        wait_until("the upload starts", || runtime.block_on(fs.exists(&file)).unwrap());
        drop(socket);
        wait_until("the file is closed", || runtime.block_on(fs.is_file_closed(&file)).unwrap());
    });
    assert_eq!(fs.read(&file).await.unwrap(), "hello");
    assert_eq!(fs.status(&file).await.unwrap().owner, "dr.who");

    // A client that asks before it sends hears the refusal, and no invitation to continue.
    let mut socket = tokio::net::TcpStream::connect(&web.address).await.unwrap();
    let head = "PUT /webhdfs/v1/tmp/f?op=CREATE HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n";
    socket.write_all(format!("{head}Expect: 100-continue\r\n\r\n").as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 403");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_says_so_and_a_gateway_follows_the_active() {
    let cluster = Cluster::start(&["--ha", "--datanodes", "1"]);
    let mut answers = Vec::new();
    for key in NAMENODES {
        answers.push(Endpoint::at(&cluster, key).once("PUT /d?op=MKDIRS", &[], b"").await);
    }
    let active = answers.iter().position(|answer| answer.status() == 200).unwrap();
    assert_eq!(refusal(&answers[1 - active]), "403 StandbyException");
    cluster.kill(&format!("namenode-{active}"));
    assert_eq!(
        Endpoint::at(&cluster, GATEWAY).ok("GET /d?op=GETFILESTATUS").await["FileStatus"]["type"],
        "DIRECTORY"
    );
}

#[tokio::test]
async fn a_read_waits_for_a_file_whose_upload_was_just_redirected() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let namenode = Endpoint::at(&cluster, NAMENODES[0]);
    let redirect = namenode.once("PUT /late?op=CREATE", &[], b"").await;
    let upload = async {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        send("PUT", location(&redirect), &[], b"data").await
    };
    let (status, created) = tokio::join!(namenode.ok("GET /late?op=GETFILESTATUS"), upload);
    assert_eq!(status["FileStatus"]["type"], "FILE");
    assert_eq!(created.status(), 201);

    assert_eq!(namenode.once("PUT /never?op=CREATE", &[], b"").await.status(), 307);
    let absent = namenode.once("GET /never?op=GETFILESTATUS", &[], b"").await;
    assert_eq!(refusal(&absent), "404 FileNotFoundException");
}
