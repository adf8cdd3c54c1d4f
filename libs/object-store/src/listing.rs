//! What is under a key. A folder exists if any key starts with its name and a slash. An empty one
//! has a *marker*: an empty object with just that key.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::Method;
use roxmltree::{Document, Node};

use crate::url::checked_key;
use crate::{Bucket, Error, ErrorKind, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The whole key, with no slash at the end.
    pub key: String,
    pub is_folder: bool,
    pub len: u64,
    pub modified_ms: u64,
    /// Changes when the content does.
    pub etag: Option<String>,
}

impl Entry {
    pub(crate) fn folder(key: &str) -> Self {
        Self { key: key.to_owned(), is_folder: true, len: 0, modified_ms: 0, etag: None }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Page {
    entries: Vec<Entry>,
    next: Option<String>,
}

impl Bucket {
    /// Every object and marker below `key`, in the store's order. Folders without a marker are left out.
    pub fn walk(&self, key: &str) -> BoxStream<'static, Result<Entry>> {
        self.entries(key, &[])
    }

    /// The files and folders directly in `key`.
    pub fn list(&self, key: &str) -> BoxStream<'static, Result<Entry>> {
        self.entries(key, &[("delimiter", "/")])
    }

    pub(crate) async fn is_folder(&self, key: &str) -> Result<bool> {
        let page = self.page(key, &[("delimiter", "/"), ("max-keys", "2")], None).await?;
        Ok(key.is_empty() || !page.entries.is_empty() || page.next.is_some())
    }

    fn entries(
        &self,
        key: &str,
        options: &'static [(&str, &str)],
    ) -> BoxStream<'static, Result<Entry>> {
        let start = Some((self.clone(), key.to_owned(), None::<String>));
        let pages = stream::try_unfold(start, move |state| async move {
            let Some((bucket, key, token)) = state else { return Ok::<_, Error>(None) };
            let Page { mut entries, next } = bucket.page(&key, options, token.as_deref()).await?;
            entries.retain(|entry| entry.key != key);
            let checked = entries.into_iter().map(|entry| checked_key(&entry.key).map(|_| entry));
            Ok(Some((stream::iter(checked), next.map(|next| (bucket, key, Some(next))))))
        });
        pages.try_flatten().boxed()
    }

    async fn page(&self, key: &str, options: &[(&str, &str)], token: Option<&str>) -> Result<Page> {
        checked_key(key)?;
        let prefix = if key.is_empty() { String::new() } else { format!("{key}/") };
        let mut query = vec![("list-type", "2"), ("prefix", prefix.as_str())];
        query.extend_from_slice(options);
        query.extend(token.map(|token| ("continuation-token", token)));
        let reply = self.requester.send(Method::GET, "", &query).await;
        let page = reply.and_then(|reply| {
            let page = std::str::from_utf8(&reply).ok().and_then(|xml| parse(xml, &prefix));
            page.filter(|page| token.is_none() || page.next.as_deref() != token)
                .ok_or_else(malformed)
        });
        page.map_err(|error| error.at(self.url(key)))
    }
}

/// Callers cut `prefix` off each key and use the rest as a path, so every key must have it.
pub(crate) fn parse(xml: &str, prefix: &str) -> Option<Page> {
    let document = Document::parse(xml).ok()?;
    let root =
        Some(document.root_element()).filter(|root| root.has_tag_name("ListBucketResult"))?;
    let mut entries = Vec::new();
    for node in root.children() {
        let key = match node.tag_name().name() {
            "Contents" => text_of(node, "Key"),
            "CommonPrefixes" => text_of(node, "Prefix"),
            _ => continue,
        };
        let key = key.filter(|key| key.starts_with(prefix))?;
        entries.push(match key.strip_suffix('/') {
            Some(folder) => Entry::folder(folder),
            None => {
                let modified: jiff::Timestamp = text_of(node, "LastModified")?.parse().ok()?;
                Entry {
                    key: key.to_owned(),
                    is_folder: false,
                    len: text_of(node, "Size")?.parse().ok()?,
                    modified_ms: modified.as_millisecond().try_into().unwrap_or(0),
                    etag: text_of(node, "ETag").map(str::to_owned),
                }
            }
        });
    }
    let next = match text_of(root, "IsTruncated") {
        Some("true") => Some(text_of(root, "NextContinuationToken")?.to_owned()),
        _ => None,
    };
    Some(Page { entries, next })
}

pub(crate) fn malformed() -> Error {
    Error::new(ErrorKind::Other, "the store sent a malformed listing")
}

pub(crate) fn text_of<'a>(parent: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    parent.children().find(|child| child.has_tag_name(tag))?.text()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(content: &str) -> Option<Page> {
        parse(&format!("<ListBucketResult xmlns='s3'>{content}</ListBucketResult>"), "in/")
    }

    #[test]
    fn a_marker_is_a_folder_and_an_empty_object_is_a_file() {
        let rest = "<Size>0</Size><LastModified>1970-01-01T00:00:01.500Z</LastModified>";
        let found = page(&format!(
            "<Contents><Key>in/a&amp;b</Key>{rest}</Contents><Contents><Key>in/c/</Key>{rest}</Contents>"
        ));
        let file = Entry { is_folder: false, modified_ms: 1500, ..Entry::folder("in/a&b") };
        assert_eq!(found.unwrap().entries, [file, Entry::folder("in/c")]);
    }

    #[test]
    fn a_listing_that_strays_or_stops_short_is_refused() {
        assert_eq!(page("<CommonPrefixes><Prefix>out/</Prefix></CommonPrefixes>"), None);
        assert_eq!(page("<IsTruncated>true</IsTruncated>"), None);
        assert_eq!(parse("<html/>", ""), None);
    }
}
