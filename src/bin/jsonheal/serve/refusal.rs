//! The errors that the sidecar gives of its own accord.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jsonheal::Dialect;

pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub fn into_response(self, dialect: Dialect) -> Response {
        let body = dialect.error_body(self.status.as_u16(), &format!("jsonheal: {}", self.message));
        (self.status, [(CONTENT_TYPE, "application/json")], body).into_response()
    }
}
