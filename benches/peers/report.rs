//! The results, as the rows of a Markdown table.

use std::{fmt, time::Duration};

/// The repeats of one measurement.
#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    pub fn push(&mut self, time: Duration) {
        self.0.insert(self.0.partition_point(|other| *other < time), time);
    }

    /// In seconds.
    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2].as_secs_f64()
    }

    pub fn over(&self, other: &Self) -> f64 {
        self.median() / other.median()
    }
}

impl FromIterator<Duration> for Times {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut all = Self::default();
        times.into_iter().for_each(|time| all.push(time));
        all
    }
}

/// The median, and then the range.
impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scale, digits, unit) = if self.median() < 1.0 { (1000.0, 0, "ms") } else { (1.0, 2, "s") };
        let [least, most] = [self.0[0], self.0[self.0.len() - 1]].map(|time| time.as_secs_f64() * scale);
        write!(f, "{:.digits$} {unit} ({least:.digits$} to {most:.digits$})", self.median() * scale)
    }
}

/// A figure beside its target.
pub struct Verdict(String);

pub fn at_least(figure: f64, target: f64, unit: &str) -> Verdict {
    judge(figure >= target, figure, unit, format!("at least {target}"))
}

pub fn at_most(figure: f64, target: f64, unit: &str) -> Verdict {
    judge(figure <= target, figure, unit, if target == 0.0 { "none".to_owned() } else { format!("at most {target}") })
}

fn judge(met: bool, figure: f64, unit: &str, target: String) -> Verdict {
    let digits = if figure >= 10.0 || figure.fract() == 0.0 { 0 } else { 2 };
    Verdict(format!("{figure:.digits$} {unit} ({}{target})", if met { "" } else { "**missed**: " }))
}

pub fn heading() {
    println!("| work | devapply | peers | result (target) |\n| --- | --- | --- | --- |");
}

pub fn row(work: &str, ours: impl fmt::Display, peers: impl fmt::Display, verdicts: &[Verdict]) {
    let verdicts: Vec<&str> = verdicts.iter().map(|verdict| verdict.0.as_str()).collect();
    println!("| {work} | {ours} | {peers} | {} |", verdicts.join("; "));
}
