//! `jsonheal._native`: the library's types as Python sees them. The package around it has the public interface.

use std::ffi::OsString;
use std::process::ExitCode;

use jiter::{PythonParse, StringCacheMode};
use jsonheal::{Finish, Level, Limits, Schema};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::marker::Ungil;
use pyo3::prelude::*;

pyo3::import_exception!(jsonheal._types, Rejection);
pyo3::import_exception!(jsonheal._types, SchemaError);

/// As deep as `jiter` builds values.
const MAX_DEPTH: usize = 200;
/// Shorter texts are healed in less time than it can take to get the GIL back.
const LONG_TEXT: usize = 64 << 10;

#[pyclass(frozen, module = "jsonheal._native")]
struct Policy(jsonheal::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(schema: Option<&str>, level: &str) -> PyResult<Self> {
        let level = level
            .parse::<Level>()
            .map_err(|error| PyValueError::new_err(error.to_string()))?;
        let mut policy = jsonheal::Policy::default()
            .with_level(level)
            .with_limits(Limits::default().depth(MAX_DEPTH));
        if let Some(schema) = schema {
            policy = policy.with_schema(compile(schema).map_err(SchemaError::new_err)?);
        }
        Ok(Self(policy))
    }

    /// The value alone, which spares a copy of the JSON and the report.
    fn loads<'py>(
        &self,
        py: Python<'py>,
        text: &str,
        finish: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let healed = run(py, text.len(), || self.0.heal(text, read_finish(finish)));
        parse(py, healed.map_err(raise)?.as_str())
    }

    fn heal(&self, py: Python<'_>, text: &str, finish: Option<&str>) -> PyResult<Healed> {
        let healed = run(py, text.len(), || self.0.heal(text, read_finish(finish)));
        Ok(Healed::new(healed.map_err(raise)?, text))
    }
}

#[pyclass(module = "jsonheal._native")]
struct Healer {
    /// `None` once it has finished.
    healer: Option<jsonheal::Healer>,
    /// What was pushed, to count offsets in characters.
    text: String,
}

#[pymethods]
impl Healer {
    #[new]
    fn new(policy: &Policy) -> Self {
        Self {
            healer: Some(jsonheal::Healer::new(&policy.0)),
            text: String::new(),
        }
    }

    fn push(&mut self, py: Python<'_>, delta: &str) -> PyResult<()> {
        let healer = self.healer.as_mut().ok_or_else(finished)?;
        if !healer.has_failed() {
            self.text.push_str(delta);
            run(py, delta.len(), || healer.push(delta));
        }
        Ok(())
    }

    fn has_failed(&self) -> PyResult<bool> {
        Ok(self.healer.as_ref().ok_or_else(finished)?.has_failed())
    }

    fn preview<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let preview = self.healer.as_mut().ok_or_else(finished)?.preview();
        preview
            .map(|preview| parse(py, preview.unverified()))
            .transpose()
    }

    /// Each one's path and value.
    fn take_items<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let items = self.healer.as_mut().ok_or_else(finished)?.take_items();
        items
            .iter()
            .map(|item| Ok((item.path().to_owned(), parse(py, item.json())?)))
            .collect()
    }

    fn finish(&mut self, py: Python<'_>, reason: Option<&str>) -> PyResult<Healed> {
        let healer = self.healer.take().ok_or_else(finished)?;
        let text = std::mem::take(&mut self.text);
        let healed = run(py, text.len(), || healer.finish(read_finish(reason)));
        Ok(Healed::new(healed.map_err(raise)?, &text))
    }
}

#[pyclass(frozen, get_all, module = "jsonheal._native")]
struct Healed {
    json: String,
    verdict: &'static str,
    /// Each one's kind and offset.
    fixes: Vec<(&'static str, usize)>,
}

impl Healed {
    fn new(healed: jsonheal::Healed<'_>, text: &str) -> Self {
        let report = healed.report();
        let mut offsets = CharOffsets::new(text);
        let fixes = report.fixes.iter();
        Self {
            verdict: report.verdict.into(),
            fixes: fixes
                .map(|fix| (fix.kind.into(), offsets.of_byte(fix.offset)))
                .collect(),
            json: healed.into_json().into_owned(),
        }
    }
}

/// Turns byte offsets into indexes of a `str`, counting on from the last one.
struct CharOffsets<'a> {
    text: &'a [u8],
    byte: usize,
    chars: usize,
}

impl<'a> CharOffsets<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text: text.as_bytes(),
            byte: 0,
            chars: 0,
        }
    }

    fn of_byte(&mut self, byte: usize) -> usize {
        let count = |bytes: &[u8]| bytes.iter().filter(|&byte| byte & 0xC0 != 0x80).count();
        let byte = byte.min(self.text.len());
        if byte >= self.byte {
            self.chars += count(&self.text[self.byte..byte]);
        } else {
            self.chars -= count(&self.text[byte..self.byte]);
        }
        self.byte = byte;
        self.chars
    }
}

/// Builds the Python value of valid JSON.
#[pyfunction]
fn parse<'py>(py: Python<'py>, json: &str) -> PyResult<Bound<'py, PyAny>> {
    let parser = PythonParse {
        cache_mode: StringCacheMode::Keys,
        ..PythonParse::default()
    };
    // Only an integer beyond Python's own limit of 4,300 digits fails here.
    parser
        .python_parse(py, json.as_bytes())
        .map_err(|error| jiter::map_json_error(json.as_bytes(), &error))
}

/// Runs the `jsonheal` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| jsonheal::command::main(arguments));
    // An `ExitCode` can be compared, but not read.
    (0..u8::MAX)
        .find(|&status| ExitCode::from(status) == code)
        .unwrap_or(u8::MAX)
}

/// Does `work` on a text of `bytes` bytes, without the GIL if that is long.
fn run<T: Ungil>(py: Python<'_>, bytes: usize, work: impl Ungil + FnOnce() -> T) -> T {
    if bytes < LONG_TEXT {
        work()
    } else {
        py.detach(work)
    }
}

fn compile(schema: &str) -> Result<Schema, String> {
    let schema = serde_json::from_str(schema)
        .map_err(|error| format!("the schema cannot be read: {error}"))?;
    Schema::new(&schema).map_err(|error| error.to_string())
}

fn read_finish(reason: Option<&str>) -> Finish {
    reason.map_or(Finish::Unknown, Finish::from_reason)
}

fn raise(rejection: jsonheal::Rejection) -> PyErr {
    let raw = rejection.raw();
    Rejection::new_err((
        rejection.to_string(),
        rejection.reason().to_string(),
        rejection
            .offset()
            .map(|byte| CharOffsets::new(raw).of_byte(byte)),
        rejection
            .mismatch()
            .map(|mismatch| mismatch.value_path.clone()),
        rejection.feedback(),
    ))
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("this healer has finished; each reply needs a new one")
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Healed, Healer, Policy, command, parse};
}
