//! What every daemon shows at `/metrics` beside its own metrics. The `process_` ones come with
//! Prometheus's default registry.

use std::fmt;
use std::sync::LazyLock;

use prometheus::{
    IntCounter, IntGauge, register_int_counter, register_int_counter_vec, register_int_gauge,
    register_int_gauge_vec,
};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use crate::audit;

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("the names are valid and distinct"));

pub struct Metrics {
    pub ready: IntGauge,
    errors: IntCounter,
    warnings: IntCounter,
    refusals: IntCounter,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        register_int_gauge_vec!("howdah_build_info", "Always 1", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        let lines =
            register_int_counter_vec!("howdah_log_lines_total", "Lines logged", &["level"])?;
        Ok(Self {
            ready: register_int_gauge!("howdah_ready", "1 while /readyz answers 200")?,
            errors: lines.with_label_values(&["error"]),
            warnings: lines.with_label_values(&["warn"]),
            refusals: register_int_counter!("howdah_refusals_total", "Refusals in the audit log")?,
        })
    }
}

/// Counts the lines of the log that somebody should look at.
pub struct TallyLayer;

impl<S: Subscriber> Layer<S> for TallyLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        match *event.metadata().level() {
            Level::ERROR => METRICS.errors.inc(),
            Level::WARN => METRICS.warnings.inc(),
            _ if event.metadata().target() == audit::TARGET => event.record(&mut Refusals),
            _ => {}
        }
    }
}

struct Refusals;

impl Visit for Refusals {
    fn record_bool(&mut self, field: &Field, value: bool) {
        if field.name() == "allowed" && !value {
            METRICS.refusals.inc();
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::prelude::*;

    use super::*;

    #[test]
    fn warnings_errors_and_refusals_are_counted_and_nothing_else() {
        tracing::subscriber::with_default(tracing_subscriber::registry().with(TallyLayer), || {
            tracing::info!(allowed = false, "not of the audit log");
            tracing::info!(target: "audit", user = "ada", allowed = true);
            tracing::info!(target: "audit", user = "bob", allowed = false);
            (0..2).for_each(|_| tracing::warn!("a warning"));
            (0..3).for_each(|_| tracing::error!("an error"));
        });
        let Metrics { refusals, warnings, errors, .. } = &*METRICS;
        assert_eq!([refusals, warnings, errors].map(IntCounter::get), [1, 2, 3]);
    }
}
