//! Messages and progress as lines of JSON on stderr, for the R and Python packages.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use methwave::progress::{Progress, Warning};
use serde_json::{Value, json};

/// Writes a line for each message, and for each percent of a stage.
#[derive(Default)]
pub struct JsonLines(Mutex<Stage>);

#[derive(Default)]
struct Stage {
    name: String,
    steps: u64,
    done: u64,
}

impl Stage {
    fn percent(&self) -> u64 {
        (100 * self.done / self.steps.max(1)).min(100)
    }

    fn show(&self) {
        print(&json!({"stage": self.name, "percent": self.percent()}));
    }
}

fn print(line: &Value) {
    // A closed stderr is no reason to stop the work.
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

impl Progress for JsonLines {
    fn note(&self, message: &str) {
        print(&json!({"note": message}));
    }

    fn warn(&self, warning: &Warning) {
        print(&json!({"warning": warning}));
    }

    fn begin(&self, name: &str, steps: u64) {
        let mut stage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *stage = Stage { name: name.into(), steps, done: 0 };
        stage.show();
    }

    fn advance(&self, steps: u64) {
        let mut stage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = stage.percent();
        stage.done += steps;
        if stage.percent() > before {
            stage.show();
        }
    }
}
