//! Every case under Criterion, for comparing one version of the code with another.

use std::time::Duration;

use criterion::{Criterion, Throughput};

fn main() {
    let criterion = Criterion::default().warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .configure_from_args();
    for case in jsonheal_benches::cases(Vec::new()) {
        let mut group = criterion.benchmark_group(case.name);
        group.throughput(Throughput::Bytes(case.bytes as u64));
        for contender in case.contenders {
            group.bench_function(contender.name, |bencher| bencher.iter(&contender.run));
        }
    }
    criterion.final_summary();
}
