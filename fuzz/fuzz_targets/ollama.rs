#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| jsonheal_kit::properties::gate(
    jsonheal::Dialect::Ollama,
    bytes
));
