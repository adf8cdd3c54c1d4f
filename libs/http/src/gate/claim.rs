//! What a request says about who sends it.

use std::borrow::Cow;

use axum::http::{HeaderMap, Method, Request, header};

const TOKEN_HEADER: &str = "x-hadoop-delegation-token";

/// It has no `Debug`, to keep tokens out of logs.
#[derive(Default)]
pub struct Claim<'a> {
    /// In Hadoop's URL form.
    pub token: Option<Cow<'a, str>>,
    /// SPNEGO's message, in base64.
    pub ticket: Option<&'a str>,
    pub user_name: Option<Cow<'a, str>>,
    pub do_as: Option<Cow<'a, str>>,
}

impl<'a> Claim<'a> {
    /// As elsewhere in WebHDFS, a parameter's name has any case, and its first value that is not empty counts.
    pub fn of<B>(request: &'a Request<B>) -> Self {
        let mut claim = Self::default();
        let query = request.uri().query().unwrap_or_default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let slot = match name {
                _ if value.is_empty() => continue,
                _ if name.eq_ignore_ascii_case("delegation") => &mut claim.token,
                _ if name.eq_ignore_ascii_case("user.name") => &mut claim.user_name,
                _ if name.eq_ignore_ascii_case("doas") => &mut claim.do_as,
                _ => continue,
            };
            slot.get_or_insert(value);
        }
        let headers = request.headers();
        let authorization = |scheme: &str| {
            let (given, value) = text(headers, header::AUTHORIZATION.as_str())?.split_once(' ')?;
            given.eq_ignore_ascii_case(scheme).then(|| value.trim())
        };
        let in_header = || authorization("Bearer").or_else(|| text(headers, TOKEN_HEADER));
        claim.token = claim.token.or_else(|| in_header().map(Cow::from));
        claim.ticket = authorization("Negotiate");
        claim
    }

    /// Whether a page from another site has made a browser send a request that we must not carry out.
    ///
    /// A browser sends a POST from any page without asking. And it adds a Kerberos ticket by itself,
    /// so with one even a GET, which may issue a token or start a check, must come from the user.
    pub fn is_forged<B>(&self, request: &Request<B>) -> bool {
        let is_harmless = matches!(*request.method(), Method::GET | Method::HEAD);
        if is_harmless && self.ticket.is_none() {
            return false;
        }
        let text = |name| text(request.headers(), name);
        let is_foreign = |origin: &str| origin.split_once("://").map(|url| url.1) != text("host");
        text("origin").is_some_and(is_foreign)
            || matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(method: &str, uri: &str, headers: &[(&str, &str)]) -> Request<()> {
        let start = Request::builder().method(method).uri(uri).header("host", "lake:9870");
        let add =
            |request: axum::http::request::Builder, &(name, value)| request.header(name, value);
        headers.iter().fold(start, add).body(()).unwrap()
    }

    #[test]
    fn a_token_comes_in_the_query_or_in_either_header() {
        let token = |uri, headers| Claim::of(&request("GET", uri, headers)).token.map(String::from);
        let bearer = [("authorization", "bearer b")];
        assert_eq!(token("/?delegation=&Delegation=q&delegation=r", &bearer).unwrap(), "q");
        assert_eq!(token("/?delegation=", &bearer).unwrap(), "b");
        assert_eq!(token("/", &[("X-Hadoop-Delegation-Token", "h")]).unwrap(), "h");
        assert_eq!(token("/?token=t", &[("authorization", "Basic b"), ("cookie", "c=d")]), None);
    }

    #[test]
    fn another_site_may_only_read_and_never_with_a_ticket() {
        let is_forged = |method, headers: &[_]| {
            let request = request(method, "/", headers);
            Claim::of(&request).is_forged(&request)
        };
        let ticket = ("authorization", "Negotiate YQ==");
        for foreign in
            [("origin", "http://evil"), ("origin", "null"), ("sec-fetch-site", "same-site")]
        {
            assert!(is_forged("POST", &[foreign]) && is_forged("GET", &[foreign, ticket]));
            assert!(!is_forged("GET", &[foreign]));
        }
        assert!(!is_forged("POST", &[("origin", "https://lake:9870"), ticket]));
        assert!(!is_forged("GET", &[("sec-fetch-site", "none"), ticket]));
    }
}
