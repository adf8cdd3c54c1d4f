//! Where a bucket is, and who we are to it.

use std::time::Duration;

use howdah_config::Configuration;
use http::Uri;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use crate::url::is_plain_name;
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "fs.s3a.";
const ACCESS_KEY: &str = "access.key";
const SECRET_KEY: &str = "secret.key";
const SESSION_TOKEN: &str = "session.token";
const ENDPOINT: &str = "endpoint";
const REGION: &str = "endpoint.region";
const PROVIDER: &str = "aws.credentials.provider";

/// Whether a setting must be kept from logs, records and a job's own programs. That includes those
/// that only Java reads, such as encryption keys.
pub fn is_secret(key: &str) -> bool {
    key.starts_with(PREFIX) && [".key", ".token", ".password"].iter().any(|end| key.ends_with(end))
}

/// Copies the `AWS_*` variables to the settings that are not given, so that they reach a job's tasks.
pub fn adopt_environment(conf: &mut Configuration) {
    adopt(conf, variable);
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn adopt(conf: &mut Configuration, variable: impl Fn(&str) -> Option<String>) {
    let groups: [&[(&str, &[&str])]; 3] = [
        // One identity's token must not be mixed with another's keys.
        &[
            (ACCESS_KEY, &["AWS_ACCESS_KEY_ID"]),
            (SECRET_KEY, &["AWS_SECRET_ACCESS_KEY"]),
            (SESSION_TOKEN, &["AWS_SESSION_TOKEN"]),
        ],
        &[(ENDPOINT, &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])],
        &[(REGION, &["AWS_REGION", "AWS_DEFAULT_REGION"])],
    ];
    for group in groups {
        if group.iter().any(|(name, _)| conf.trimmed(&format!("{PREFIX}{name}")).is_some()) {
            continue;
        }
        for (name, variables) in group {
            if let Some(value) = variables.iter().find_map(|name| variable(name)) {
                conf.set(format!("{PREFIX}{name}"), value);
            }
        }
    }
}

pub(crate) struct Settings {
    /// The bucket's URL, with no slash at the end.
    pub address: String,
    pub region: String,
    pub identity: Identity,
    pub retries: usize,
    /// How long a connection may be silent.
    pub timeout: Duration,
}

/// There is no default: above all, nothing asks the machine's metadata service.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) enum Identity {
    Keys { access: String, secret: String, session: Option<String> },
    Web { token_file: String, role: String },
    Anonymous,
}

impl Settings {
    pub fn read(conf: &Configuration, bucket: &str) -> Result<Self> {
        let scope = Scope { conf, bucket };
        if scope
            .get("encryption.algorithm")
            .or(scope.get("server-side-encryption-algorithm"))
            .is_some()
        {
            return Err(Error::invalid(
                "fs.s3a.encryption.algorithm is unsupported: unset it, and give the bucket a default encryption",
            ));
        }
        let region = scope.get(REGION).unwrap_or_else(|| "us-east-1".to_owned());
        if !is_plain_name(&region) {
            return Err(Error::invalid(format!("{} is not a region's name", scope.key(REGION))));
        }
        let (timeout, millisecond) = (scope.key("connection.timeout"), Duration::from_millis(1));
        Ok(Self {
            address: scope.address(&region)?,
            identity: scope.identity()?,
            retries: conf.parse_or(&scope.key("retry.limit"), 7)?,
            timeout: conf.duration_or(&timeout, Duration::from_secs(200), millisecond)?,
            region,
        })
    }
}

impl Identity {
    pub fn apply(&self, builder: AmazonS3Builder) -> AmazonS3Builder {
        match self {
            Self::Keys { access, secret, session } => {
                let builder = builder.with_access_key_id(access).with_secret_access_key(secret);
                session.iter().fold(builder, AmazonS3Builder::with_token)
            }
            Self::Web { token_file, role } => builder
                .with_config(AmazonS3ConfigKey::WebIdentityTokenFile, token_file)
                .with_config(AmazonS3ConfigKey::RoleArn, role),
            // Without keys, even unused ones, the builder would set up the metadata service.
            Self::Anonymous => {
                builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
            }
        }
    }
}

/// The settings as one bucket sees them.
struct Scope<'a> {
    conf: &'a Configuration,
    bucket: &'a str,
}

impl Scope<'_> {
    fn own_key(&self, name: &str) -> String {
        format!("{PREFIX}bucket.{}.{name}", self.bucket)
    }

    fn key(&self, name: &str) -> String {
        let own = self.own_key(name);
        if self.conf.get(&own).is_some() { own } else { format!("{PREFIX}{name}") }
    }

    fn get(&self, name: &str) -> Option<String> {
        self.conf.trimmed(&self.key(name))
    }

    fn address(&self, region: &str) -> Result<String> {
        let mut endpoint =
            self.get(ENDPOINT).unwrap_or_else(|| format!("s3.{region}.amazonaws.com"));
        if !endpoint.contains("://") {
            let is_secure = self.conf.bool_or(&self.key("connection.ssl.enabled"), true)?;
            endpoint.insert_str(0, if is_secure { "https://" } else { "http://" });
        }
        let invalid =
            || Error::invalid(format!("{} must be [http[s]://]HOST[:PORT]", self.key(ENDPOINT)));
        let uri: Uri = endpoint.parse().map_err(|_| invalid())?;
        let (Some(scheme @ ("http" | "https")), Some(authority), "/", None) =
            (uri.scheme_str(), uri.authority(), uri.path(), uri.query())
        else {
            return Err(invalid());
        };
        if authority.as_str().contains('@') {
            return Err(invalid());
        }
        let (host, bucket) = (authority.host(), self.bucket);
        let is_address = host.starts_with('[') || host.parse::<std::net::IpAddr>().is_ok();
        // A certificate for *.HOST does not cover a name with a dot.
        let fits_host = bucket.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        Ok(
            if self.conf.bool_or(&self.key("path.style.access"), false)? || is_address || !fits_host
            {
                format!("{scheme}://{authority}/{bucket}")
            } else {
                format!("{scheme}://{bucket}.{authority}")
            },
        )
    }

    fn identity(&self) -> Result<Identity> {
        let providers = self.conf.list(&self.key(PROVIDER));
        let is_listed = |class| providers.iter().any(|name| name.rsplit('.').next() == Some(class));
        let is_anonymous = is_listed("AnonymousAWSCredentialsProvider");
        let is_web = is_listed("WebIdentityTokenFileCredentialsProvider");
        let is_only_choice = providers.len() == 1 && (is_anonymous || is_web);
        if !is_only_choice && let Some(keys) = self.keys()? {
            return Ok(keys);
        }
        let missing = |advice| {
            let message = format!("no credentials for s3a://{}: {advice}", self.bucket);
            Err(Error::new(ErrorKind::Denied, message))
        };
        match variable("AWS_WEB_IDENTITY_TOKEN_FILE").zip(variable("AWS_ROLE_ARN")) {
            Some((token_file, role)) if is_web => Ok(Identity::Web { token_file, role }),
            _ if is_anonymous => Ok(Identity::Anonymous),
            _ if is_web => {
                missing("web identity needs AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN")
            }
            _ => missing(
                "set fs.s3a.access.key and fs.s3a.secret.key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ),
        }
    }

    fn keys(&self) -> Result<Option<Identity>> {
        let session = match self.conf.get(&self.own_key(ACCESS_KEY)) {
            Some(_) => self.conf.trimmed(&self.own_key(SESSION_TOKEN)),
            None => self.get(SESSION_TOKEN),
        };
        match (self.get(ACCESS_KEY), self.get(SECRET_KEY)) {
            (Some(access), Some(secret)) => Ok(Some(Identity::Keys { access, secret, session })),
            (None, None) => Ok(None),
            _ => {
                Err(Error::invalid("give both fs.s3a.access.key and fs.s3a.secret.key, or neither"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [(&str, &str); 2] = [("fs.s3a.access.key", "id"), ("fs.s3a.secret.key", "hush")];

    fn read(bucket: &str, more: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&KEYS.iter().chain(more).copied().collect(), bucket)
    }

    #[test]
    fn the_bucket_goes_in_the_host_only_where_it_can() {
        let address = |bucket, more: &[_]| read(bucket, more).unwrap().address;
        let (endpoint, plain) = ("fs.s3a.endpoint", ("fs.s3a.connection.ssl.enabled", "false"));
        assert_eq!(address("b", &[]), "https://b.s3.us-east-1.amazonaws.com");
        assert_eq!(address("a.b", &[(endpoint, "store")]), "https://store/a.b");
        assert_eq!(address("b", &[(endpoint, "127.0.0.1:9"), plain]), "http://127.0.0.1:9/b");
        let own = [(endpoint, "http://store/"), ("fs.s3a.bucket.b.path.style.access", "true")];
        assert_eq!(address("b", &own), "http://store/b");
        assert_eq!(address("c", &own), "http://c.store");
        for bad in ["ftp://store", "http://id:hush@store", "store/path", "a b"] {
            assert!(!read("b", &[(endpoint, bad)]).err().unwrap().to_string().contains("hush"));
        }
    }

    #[test]
    fn without_credentials_the_error_names_the_settings() {
        let error = Settings::read(&Configuration::new(), "b").err().unwrap();
        assert!(error.to_string().contains("fs.s3a.access.key"), "{error}");
        let class = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider";
        let public = [("fs.s3a.bucket.b.aws.credentials.provider", class)];
        assert_eq!(read("b", &public).unwrap().identity, Identity::Anonymous);
        assert_ne!(read("c", &public).unwrap().identity, Identity::Anonymous);
    }

    #[test]
    fn a_session_token_stays_with_its_own_keys() {
        let own = [("fs.s3a.session.token", "other"), ("fs.s3a.bucket.b.access.key", "own")];
        assert!(matches!(read("b", &own).unwrap().identity, Identity::Keys { session: None, .. }));
        let mut conf: Configuration = KEYS.into_iter().collect();
        adopt(&mut conf, |name| Some(name.to_owned()));
        assert_eq!(conf.get("fs.s3a.session.token"), None);
        assert_eq!(conf.get("fs.s3a.secret.key").unwrap(), "hush");
        assert_eq!(conf.get("fs.s3a.endpoint.region").unwrap(), "AWS_REGION");
    }
}
