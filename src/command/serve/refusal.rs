//! The responses that the sidecar gives of its own accord.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use jsonheal::Dialect;
use jsonheal::http::{ResponseBody, error_response};

pub struct Refusal {
    pub status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub fn into_response(self, dialect: Dialect) -> Response<ResponseBody> {
        let message = format!("jsonheal: {}", self.message);
        let mut response = error_response(dialect, self.status, &message);
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, 1.into());
        }
        response.map(whole)
    }
}

pub fn success(content_type: &'static str, body: impl Into<Bytes>) -> Response<ResponseBody> {
    let mut response = Response::new(whole(body.into()));
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

pub fn whole(body: Bytes) -> ResponseBody {
    Full::new(body).map_err(Into::into).boxed_unsync()
}
